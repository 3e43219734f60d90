"""Which classifiers cannot be told apart from the best, at each training size of one cell.

Every pair of classifiers gets a two-sided paired t test of its difference in ECM. Holm's step-down
method holds the chance of any false win, over all pairs and sizes, at 5% divided by the number of
cells in the study. A classifier is among the best unless another one beats it.
"""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from scipy.special import stdtr

from bayessim.core.confidence import LEVEL
from bayessim.numerics.arrays import Bools, Floats

_ROUNDING = 1e-9  # ECMs this close, relatively, are one number reached in two ways
_PAIRS = ("classifier", "against", "n_train")


def among_best(groups: Mapping[str, xr.Dataset], cells: int = 1) -> xr.DataArray:
    """1 or 0 for each (classifier, n_train); NaN where the cell does not have that pair.

    `groups` holds the `performance` and `differences` of one cell, and `cells` is the number of
    cells in the study. A classifier that failed on most training sets has a mean over a lucky few,
    so it is out of the running, unless all the others failed on most too.
    """
    ecm = groups["performance"].sel(quantity="ecm", drop=True).transpose("classifier", "n_train")
    names, sizes = ecm["classifier"].values, ecm["n_train"].values
    differences = groups["differences"].reindex(classifier=names, against=names, n_train=sizes)
    differences = differences.transpose(*_PAIRS)
    replications = ecm["replications"].values

    contenders = _in_the_running(replications - ecm["unscored"].values, replications)
    gaps = differences["value"].values
    p_values = _p_values(
        gaps, differences["error"].values, replications - differences["failed"].values
    )
    p_values[np.abs(gaps) <= _ROUNDING * np.abs(ecm["value"].values)] = 1.0

    # Each pair stands twice in the table; it is tested once, as the loser against the winner.
    tested = contenders[:, None] & contenders[None] & (gaps > 0)
    loses = np.zeros(gaps.shape, dtype=bool)
    loses[tested] = _holm(p_values[tested], (1 - LEVEL) / cells)
    unbeaten = contenders & ~loses.any(axis=1)
    # Pairs rest on different training sets where fits fail, so wins can run in a circle.
    best = np.where(unbeaten.any(axis=0), unbeaten, contenders)
    flags = np.where(np.isnan(replications), np.nan, best)
    return xr.DataArray(flags, {"classifier": names, "n_train": sizes}, name="among_best")


def _in_the_running(fitted: Floats, replications: Floats) -> Bools:
    dependable = fitted >= replications / 2
    return np.where(dependable.any(axis=0), dependable, fitted > 0)


def _p_values(gaps: Floats, errors: Floats, pairs: Floats) -> Floats:
    """1 where there is no error to judge by, as with a single replication."""
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = 2 * stdtr(pairs - 1, -np.abs(gaps / errors))
    return np.nan_to_num(p_values, nan=1.0)


def _holm(p_values: Floats, false_alarm_rate: float) -> Bools:
    """Which hypotheses are rejected."""
    order = np.argsort(p_values)
    limits = false_alarm_rate / np.arange(len(order), 0, -1)
    rejected = np.empty(len(order), dtype=bool)
    rejected[order] = np.logical_and.accumulate(p_values[order] <= limits)
    return rejected
