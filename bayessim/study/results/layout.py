"""The groups of each sweep cell, stacked along the sweep's axes and taken apart again."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayessim.study.execution.tasks import Groups

type Axes = Mapping[str, Sequence[Any]]


def stack(cells: Sequence[Groups], axes: Axes) -> Groups:
    """Every variable gains the axes as its last dims. What a cell lacks is NaN, or "" for text."""
    if not axes:
        return cells[0]
    names, empty = dict.fromkeys(name for groups in cells for name in groups), xr.Dataset()
    stacked = {name: joined([c.get(name, empty) for c in cells], axes) for name in names}
    return {name: group.assign_attrs(swept=1) for name, group in stacked.items()}


def axes_of(tree: xr.DataTree) -> dict[str, list[Any]]:
    return json.loads(tree.attrs["sweep"])


def cells(tree: xr.DataTree, *only: str) -> Iterator[tuple[dict[str, Any], Groups]]:
    """The sweep values and the groups of each cell, as a run without a sweep would give them.

    Naming the groups that are needed saves time in a large sweep.
    """
    axes = axes_of(tree)
    groups = {node.relative_to(tree): node.to_dataset() for node in tree.leaves}
    groups = {name: group for name, group in groups.items() if name in only or not only}
    for position in np.ndindex(*map(len, axes.values())):
        at = dict(zip(axes, position, strict=True))
        values = {axis: axes[axis][index] for axis, index in at.items()}
        yield values, {name: _one_cell(group, at) for name, group in groups.items()}


def best_method(values: xr.DataArray) -> str:
    """The most accurate method that has values here."""
    present = values.dropna("by", how="all")["by"].values
    return next(method for method in ("analytic", "simulate", "count") if method in present)


def _one_cell(group: xr.Dataset, at: dict[str, int]) -> xr.Dataset:
    if not group.attrs.get("swept"):
        return group
    cell = group.isel(at, drop=True)
    moved = {f"{a}_": a for a in at if f"{a}_" in cell.variables or f"{a}_" in cell.dims}
    return cell.rename(moved) if moved else cell


def joined(parts: Sequence[xr.Dataset], axes: Axes) -> xr.Dataset:
    """One part for each combination of the axes, the last varying fastest."""

    def own(name: Any) -> str:
        return f"{name}_" if name in axes else name  # an axis may be called `prior` or `cost`

    dims = dict.fromkeys(dim for part in parts for dim in part.dims)
    labels = {dim: _union([part[dim].values for part in parts if dim in part.dims]) for dim in dims}
    places = [{dim: labels[dim].get_indexer(p[dim].values) for dim in p.dims} for p in parts]
    variables = {}
    for name, first in {name: p.variables[name] for p in parts for name in p.data_vars}.items():
        present = [i for i, part in enumerate(parts) if name in part.variables]
        shape = (*(len(labels[dim]) for dim in first.dims), len(parts))
        values = _blank(shape, [parts[i].variables[name] for i in present])
        for i in present:
            at = np.ix_(*(places[i][dim] for dim in first.dims), [i])
            values[at] = parts[i].variables[name].values[..., None]
        values = values.reshape(*shape[:-1], *map(len, axes.values()))
        variables[own(name)] = ((*map(own, first.dims), *axes), values)
    indexed = {dim for part in parts for dim in part.xindexes}
    coords = {own(dim): found.to_numpy() for dim, found in labels.items() if dim in indexed}
    return xr.Dataset(variables, coords | {a: list(v) for a, v in axes.items()})


def _union(labels: Sequence[np.ndarray]) -> pd.Index:
    """The labels of all parts, in order of first appearance."""
    return pd.Index(pd.unique(np.concatenate(labels)))


def _blank(shape: tuple[int, ...], variables: Sequence[xr.Variable]) -> np.ndarray:
    if variables[0].dtype.kind in "UO":
        return np.full(shape, "", dtype=object)
    if sum(variable.size for variable in variables) == np.prod(shape):
        return np.empty(shape, np.result_type(*{variable.dtype for variable in variables}))
    return np.full(shape, np.nan)
