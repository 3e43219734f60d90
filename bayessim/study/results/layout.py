"""The groups of each sweep cell, stacked along the sweep's axes and taken apart again."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayessim.study.execution.tasks import Groups

type Axes = Mapping[str, Sequence[Any]]

METHODS = ("analytic", "simulate", "learned", "count")  # the most accurate first


def stack(cells: Sequence[Groups], axes: Axes) -> Groups:
    """Every variable gains the axes as its last dims. What a cell lacks is NaN, or "" for text."""
    if not axes:
        return cells[0]
    names, empty = dict.fromkeys(name for groups in cells for name in groups), xr.Dataset()
    return {
        name: joined([groups.get(name, empty) for groups in cells], axes).assign_attrs(swept=1)
        for name in names
    }


def joined(parts: Sequence[xr.Dataset], axes: Axes) -> xr.Dataset:
    """One part for each combination of the axes, the last varying fastest.

    It is `xarray.combine_nested` with an outer join, but quick for thousands of parts.
    """

    def free_name(name: Any) -> str:
        return f"{name}_" if name in axes else name  # an axis may be called `prior` or `cost`

    dims = dict.fromkeys(dim for part in parts for dim in part.dims)
    labels = {dim: _union([part[dim].values for part in parts if dim in part.dims]) for dim in dims}
    places = [{dim: labels[dim].get_indexer(p[dim].values) for dim in p.dims} for p in parts]
    dims_of = {name: part.variables[name].dims for part in parts for name in part.data_vars}
    variables = {}
    for name, own_dims in dims_of.items():
        present = {
            i: part.variables[name] for i, part in enumerate(parts) if name in part.variables
        }
        own_shape = [len(labels[dim]) for dim in own_dims]
        values = _blank((*own_shape, len(parts)), list(present.values()))
        for i, variable in present.items():
            values[np.ix_(*(places[i][dim] for dim in own_dims), [i])] = variable.values[..., None]
        values = values.reshape(*own_shape, *map(len, axes.values()))
        variables[free_name(name)] = ((*map(free_name, own_dims), *axes), values)
    indexed = {dim for part in parts for dim in part.xindexes}
    coords = {free_name(dim): labels[dim].to_numpy() for dim in dims if dim in indexed}
    return xr.Dataset(variables, coords | {axis: list(values) for axis, values in axes.items()})


def _union(labels: Sequence[np.ndarray]) -> pd.Index:
    """The labels of all parts, in order of first appearance."""
    return pd.Index(pd.unique(np.concatenate(labels)))


def _blank(shape: tuple[int, ...], variables: Sequence[xr.Variable]) -> np.ndarray:
    """An array for these variables. Whole numbers stay whole if they fill it."""
    if variables[0].dtype.kind in "UO":
        return np.full(shape, "", dtype=object)
    if sum(variable.size for variable in variables) == math.prod(shape):
        return np.empty(shape, np.result_type(*{variable.dtype for variable in variables}))
    return np.full(shape, np.nan)


def axes_of(tree: xr.DataTree) -> dict[str, list[Any]]:
    return json.loads(tree.attrs["sweep"])


def cell_count(tree: xr.DataTree) -> int:
    return math.prod(map(len, axes_of(tree).values()))


def cells(
    tree: xr.DataTree, only: Collection[str] | None = None
) -> Iterator[tuple[dict[str, Any], Groups]]:
    """The sweep values and the groups of each cell, as a run without a sweep would give them.

    Naming the groups that are needed saves time in a large sweep.
    """
    axes, groups = axes_of(tree), _groups(tree, only)
    for indices in np.ndindex(*map(len, axes.values())):
        position = dict(zip(axes, indices, strict=True))
        values = {axis: axes[axis][index] for axis, index in position.items()}
        yield values, _at(groups, position)


def cell_at(
    tree: xr.DataTree, position: Mapping[str, int], only: Collection[str] | None = None
) -> Groups:
    """The groups of the cell at these indices, which are 0 for any axis left out."""
    return _at(_groups(tree, only), dict.fromkeys(axes_of(tree), 0) | dict(position))


def _groups(tree: xr.DataTree, only: Collection[str] | None) -> Groups:
    return {
        name: node.to_dataset()
        for name, node in tree.children.items()
        if only is None or name in only
    }


def _at(groups: Groups, position: dict[str, int]) -> Groups:
    """Groups that are not swept are the pictures of the first cell, and belong to it alone."""
    is_first, cell = not any(position.values()), {}
    for name, group in groups.items():
        if group.attrs.get("swept"):
            selected = group.isel(position, drop=True)
            taken = {*selected.variables, *selected.dims}
            renamed = {f"{axis}_": axis for axis in position if f"{axis}_" in taken}
            cell[name] = selected.rename(renamed) if renamed else selected
        elif is_first:
            cell[name] = group
    return cell


def records(group: xr.Dataset | None, *names: str) -> Iterator[dict[str, Any]]:
    """A mapping for each entry of the first variable: its labels, and these variables there.

    Variables that the group lacks are left out; without the first, there are no records.
    """
    if group is None or names[0] not in group:
        return
    first = group.variables[names[0]]
    columns = {}
    for name in (*first.dims, *names):
        if name in group.variables:
            broadcast = group.variables[name].set_dims(first.sizes).transpose(*first.dims)
            columns[str(name)] = broadcast.values.ravel().tolist()
    for values in zip(*columns.values(), strict=True):
        yield dict(zip(columns, values, strict=True))


def best_method(values: xr.DataArray) -> str:
    """The most accurate method that has values here."""
    present = values.dropna("by", how="all")["by"].values
    return next(method for method in METHODS if method in present)


def best_confusion(confusion: xr.Dataset) -> xr.Dataset:
    """By the most accurate method, without the classes and actions that only other cells have."""
    known = ~np.isnan(confusion["value"].transpose("by", "true", "action").values)
    present = confusion["by"].values[known.any(axis=(1, 2))].tolist()
    method = confusion["by"].values.tolist().index(min(present, key=METHODS.index))
    return confusion.isel(by=method, true=known[method].any(1), action=known[method].any(0))


def oracle_kind(groups: Groups) -> str:
    """The name of an `OracleKind`. Results of format 1 do not say, and count as exact."""
    problem = groups["problem"]
    return problem["oracle"].item() if "oracle" in problem else "exact"
