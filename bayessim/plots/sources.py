"""What a plot is given, turned into the data that it draws."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from bayessim.analysis import Finding
from bayessim.core import InputError, Population, Problem
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.layout import axes_of, cell_at
from bayessim.study.sweep import position_of

type Results = xr.DataTree | Groups  # a run, or one cell of it
type Source = Problem | Population | Finding | xr.Dataset | Results
type At = Mapping[str, Any] | None  # values of a sweep's axes


def cell(results: Results, at: At = None) -> Groups:
    if isinstance(results, dict):
        return results
    return cell_at(whole_run(results), position_of(axes_of(results), at or {}))


def whole_run(results: Any) -> xr.DataTree:
    if not isinstance(results, xr.DataTree):
        raise InputError(f"Expected the results of run(), not a {type(results).__name__}.")
    return results


def group(groups: Groups, name: str) -> xr.Dataset:
    if name not in groups:
        raise InputError(f"These results hold no {name!r}; ask for it in the study and run again.")
    return groups[name]


def oracle_label(results: Results) -> str:
    """A legend says when the oracle is learned, since the true one may do better."""
    is_learned = np.asarray(results["problem"].get("oracle")) == "learned"
    if is_learned.all():
        return "learned oracle"
    return "oracle, partly learned" if is_learned.any() else "oracle"


def check_size(n_train: int | None, sizes: list[int]) -> None:
    if n_train is not None and n_train not in sizes:
        raise InputError(f"n_train is {n_train}; these results have {sizes}.")


def chosen_size(groups: Groups, n_train: int | None) -> int:
    """`n_train`, or else the largest training size of this cell."""
    tried = groups["performance"]["replications"].dropna("n_train", how="all")
    sizes = sorted(tried["n_train"].values.tolist())
    check_size(n_train, sizes)
    return n_train or sizes[-1]


def data_of(
    source: Source,
    name: str,
    compute: Callable[[Problem], Finding | xr.Dataset],
    at: At = None,
) -> xr.Dataset:
    """What `compute` gives for a problem, the data of a finding, or the group `name` of a run."""
    if isinstance(source, Population):
        source = Problem(source)
    if isinstance(source, Problem):
        source = compute(source)
    if isinstance(source, Finding):
        return source.data
    if isinstance(source, xr.Dataset):
        return source
    return group(cell(source, at), name)
