"""Figures for models that predict a risk: their net benefit, and how stable their risks are."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayessim.core import InputError
from bayessim.core.confidence import critical_value
from bayessim.core.errors import suggest
from bayessim.plots import style
from bayessim.plots.classifiers import FAILURE_ENTRY, rule_looks
from bayessim.plots.sources import At, Results, cell, chosen_size, group, oracle_label
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.curves import net_benefit_thresholds


def decision_curve(
    results: Results, n_train: int | None = None, *, at: At = None, ax: Axes | None = None
) -> Axes:
    """Net benefit against the risk at which one would treat (Vickers and Elkin).

    Each classifier's mean, with its 95% interval, and each stated rule stand beside the oracle and
    the two rules that need no model: treat all, and treat none.

    Parameters
    ----------
    results : xarray.DataTree
        A run whose measures include "net_benefit@T" at some thresholds T.
    n_train : int, optional
        The classifiers' training size; by default the largest.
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
    >>> measures = ["net_benefit@0.3", "net_benefit@0.6"]
    >>> training = {"sizes": [40], "replications": 3, "measures": measures}
    >>> study = bs.Study(bs.load_problem("configs/two_normals.yaml"), ["lda"], training)
    >>> bs.plots.decision_curve(bs.run(study, report=False)).get_ylabel()
    'net benefit'
    """
    groups = cell(results, at)
    thresholds = net_benefit_thresholds(groups)
    if not thresholds:
        raise InputError("These results hold no net benefit; add net_benefit@0.2 to the measures.")
    x, quantities = list(thresholds.values()), list(thresholds)
    ax = style.axes(ax)
    legend = _draw_means(ax, x, groups, quantities, n_train) if "performance" in groups else []
    if "rules" in groups:
        legend += _draw_stated_rules(ax, x, groups, quantities)
    oracle = groups["oracle_measures"].sel(quantity=quantities)
    (best,) = ax.plot(x, oracle["value"].values, color=style.INK, linestyle="--", marker=".")
    (treat_all,) = ax.plot(x, oracle["treat_all"].values, color=style.MUTED, marker=".")
    treat_none = ax.axhline(0, color=style.MUTED, linewidth=1, linestyle=":")
    legend += [(oracle_label(groups), best), ("treat all", treat_all), ("treat none", treat_none)]
    top = np.nanmax(oracle["value"].values)
    if top > 0:  # treating all soon falls far below zero
        ax.set_ylim(max(ax.get_ylim()[0], -0.3 * top), 1.1 * top)
    ax.locator_params(axis="x", nbins=5)
    return style.finish(ax, "threshold of risk", "net benefit", legend)


def _draw_means(
    ax: Axes, x: list[float], groups: Groups, quantities: list[str], n_train: int | None
) -> style.Legend:
    at_size = groups["performance"].sel(n_train=chosen_size(groups, n_train))
    means = at_size.reindex(quantity=quantities)  # which it lacks if every fit failed
    legend: style.Legend = []
    for index, name in enumerate(means["classifier"].values):
        curve = means.sel(classifier=name)
        values, margins = curve["value"].values, critical_value() * curve["error"].values
        if np.isfinite(values).any():
            bars = ax.errorbar(x, values, margins, linewidth=1.4, **style.rule_look(index))
            legend.append((name, bars.lines[0]))
            if curve["failed"].item():
                ax.plot(x, values, **style.FAILURE_MARK)
    if ((means["failed"] > 0) & means["value"].notnull()).any():
        legend.append(FAILURE_ENTRY)
    return legend


def _draw_stated_rules(
    ax: Axes, x: list[float], groups: Groups, quantities: list[str]
) -> style.Legend:
    benefits = groups["rules"]["value"].sel(quantity=quantities)
    legend: style.Legend = []
    for name, look in rule_looks(groups, benefits["rule"].values).items():
        (line,) = ax.plot(x, benefits.sel(rule=name).values, linewidth=1.4, **look)
        legend.append((name, line))
    return legend


def instability(
    results: Results,
    classifier: str | None = None,
    n_train: int | None = None,
    *,
    at: At = None,
    ax: Axes | None = None,
) -> Axes:
    """How a case's predicted risk varies with the training set, against its true risk.

    Each case has a line over the middle 95% of the training sets, and a point at their median.

    Parameters
    ----------
    results : xarray.DataTree
        A run whose measures include "instability".
    classifier : str, optional
        Its name in the study; by default the first.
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
    >>> training = {"sizes": [40], "replications": 5, "measures": ["instability"]}
    >>> study = bs.Study(bs.load_problem("configs/two_normals.yaml"), ["lda"], training)
    >>> bs.plots.instability(bs.run(study, report=False)).get_xlabel()
    'true risk'
    """
    groups = cell(results, at)
    bands = group(groups, "instability")
    names = bands["classifier"].values.tolist()
    name = names[0] if classifier is None else classifier
    if name not in names:
        raise InputError(f"The study has no classifier {name!r}. {suggest(name, names)}")
    band: xr.Dataset = bands.sel(classifier=name, n_train=chosen_size(groups, n_train))
    true, lower, median, upper = (band[f].values for f in ("true_risk", "lower", "median", "upper"))
    ax, colour = style.axes(ax), style.rule_look(names.index(name))["color"]
    ax.plot([0, 1], [0, 1], color=style.INK, linewidth=1, linestyle="--")
    ranges = ax.vlines(true, lower, upper, color=colour, alpha=0.3, linewidth=1.2)
    (medians,) = ax.plot(true, median, ".", color=colour, markersize=3)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    legend: style.Legend = [("median", medians), ("95% of training sets", ranges)]
    return style.finish(ax, "true risk", "predicted risk", legend)
