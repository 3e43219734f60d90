"""What a plot is given, turned into the data that it draws."""

from collections.abc import Callable, Mapping
from typing import Any

import xarray as xr

from bayessim.analysis import Finding
from bayessim.core import InputError, Population, Problem
from bayessim.core.errors import suggest
from bayessim.evaluation.risks import as_problem
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.layout import axes_of, cells

type Results = xr.DataTree | Groups  # a run, or one cell of it
type Source = Problem | Population | Finding | xr.Dataset | Results
type At = Mapping[str, Any] | None


def positions(tree: xr.DataTree, at: At) -> dict[str, int]:
    """Where the values `at` stand on the sweep's axes; an axis left out is at its first value."""
    axes = axes_of(tree)
    for axis, value in (at or {}).items():
        if axis not in axes:
            raise InputError(f"{axis!r} is not an axis of the sweep; its axes are {list(axes)}.")
        if value not in axes[axis]:
            raise InputError(f"The sweep has no {axis} = {value!r}. {suggest(value, axes[axis])}")
    return {axis: values.index((at or {}).get(axis, values[0])) for axis, values in axes.items()}


def cell(results: Results, at: At = None) -> Groups:
    if isinstance(results, dict):
        return results
    if not isinstance(results, xr.DataTree):
        raise InputError(f"Expected the results of run(), not a {type(results).__name__}.")
    wanted = {axis: axes_of(results)[axis][i] for axis, i in positions(results, at).items()}
    return next(groups for values, groups in cells(results) if values == wanted)


def group(groups: Groups, name: str) -> xr.Dataset:
    if name not in groups:
        raise InputError(f"These results hold no {name!r}; ask for it in the study and run again.")
    return groups[name]


def data_of(source: Source, name: str, compute: Callable[[Problem], Any], at: At = None) -> Any:
    """The group `name` of some results, the data of a finding, or else what `compute` gives."""
    if isinstance(source, Problem | Population):
        source = compute(as_problem(source))
    if isinstance(source, Finding | xr.Dataset):
        return source.data if isinstance(source, Finding) else source
    return group(cell(source, at), name)
