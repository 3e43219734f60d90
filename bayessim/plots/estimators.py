"""Estimators of a fit's error, such as cross-validation, side by side."""

import numpy as np
from matplotlib.axes import Axes

from bayessim.core import InputError
from bayessim.core.confidence import LEVEL, critical_value
from bayessim.core.errors import suggest
from bayessim.plots import style
from bayessim.plots.classifiers import FAILURE_ENTRY
from bayessim.plots.sources import At, Results, cell, chosen_size, group
from bayessim.study.results.names import ESTIMATOR_STATISTICS, error_estimators_in

_IDEALS = {"bias": 0.0, "rmse": 0.0, "coverage": LEVEL}
_ROW_HEIGHT = 0.5  # over which one estimator's classifiers are spread


def error_estimators(
    results: Results,
    statistic: str = "rmse",
    n_train: int | None = None,
    *,
    at: At = None,
    ax: Axes | None = None,
) -> Axes:
    """How near each error estimator comes to a fit's true error, for each classifier.

    Points are means with 95% intervals, and the dashed line is the ideal. A cross marks a mean
    that leaves out training sets on which a fit failed.

    Parameters
    ----------
    results : xarray.DataTree
        A run whose measures include error estimators, such as "cv_error" or "loo_error".
    statistic : {"rmse", "bias", "coverage"}, default "rmse"
        What to judge them by.
    n_train : int, optional
        The training size; by default the largest.
    at : mapping, optional
        The cell of a sweep, as {axis: value}. An axis left out is at its first value.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayessim as bs
    >>> training = {"sizes": [40], "replications": 5, "measures": ["apparent_error", "cv_error@2"]}
    >>> study = bs.Study(bs.load_problem("configs/two_normals.yaml"), ["lda"], training)
    >>> bs.plots.error_estimators(bs.run(study, report=False), "bias").get_xlabel()
    'bias, n = 40'
    """
    if statistic not in _IDEALS:
        raise InputError(f"statistic is {statistic!r}. {suggest(statistic, _IDEALS)}")
    groups = cell(results, at)
    quantities = group(groups, "performance")["quantity"].values.tolist()
    names = [e for e in error_estimators_in(quantities) if f"{e}_{statistic}" in quantities]
    if not names:
        raise InputError(f"These results hold no estimator's {statistic}; ask for cv_error.")
    size = chosen_size(groups, n_train)
    means = groups["performance"].sel(quantity=[f"{e}_{statistic}" for e in names], n_train=size)
    classifiers = means["classifier"].values

    ax = style.axes(ax)
    legend: style.Legend = []
    for index, classifier in enumerate(classifiers):
        own = means.sel(classifier=classifier)
        values, margins = own["value"].values, critical_value() * own["error"].values
        if not np.isfinite(values).any():
            continue
        rows = np.arange(len(names)) + _ROW_HEIGHT * ((index + 0.5) / len(classifiers) - 0.5)
        bars = ax.errorbar(values, rows, xerr=margins, linestyle="none", **style.rule_look(index))
        legend.append((classifier, bars.lines[0]))
        partial = own["unscored"].values > 0
        ax.plot(values[partial], rows[partial], zorder=3, **style.FAILURE_MARK)
    if ((means["unscored"] > 0) & means["value"].notnull()).any():
        legend.append(FAILURE_ENTRY)
    ax.axvline(_IDEALS[statistic], color=style.INK, linewidth=1, linestyle="--")
    style.name_ticks(ax, "y", names, width=22)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    return style.finish(ax, f"{ESTIMATOR_STATISTICS[statistic]}, n = {size:,}", "", legend, "x")
