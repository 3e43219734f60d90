"""Classifiers against the oracle."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayessim import analysis
from bayessim.analysis.fitted import Rules
from bayessim.core import InputError, Problem, Seed
from bayessim.core.confidence import critical_value
from bayessim.core.errors import suggest
from bayessim.plots import style
from bayessim.plots.sources import At, Results, Source, cell, data_of, group, oracle_label
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.layout import best_method
from bayessim.study.results.names import title_of

FAILURE_ENTRY = ("some fits failed", Line2D([], [], **style.FAILURE_MARK))
_MIDDLE_80_PERCENT = (0.1, 0.9)
_MOST_SIZE_TICKS = 6


def means_of(performance: xr.Dataset, quantity: str) -> xr.Dataset:
    """The mean of one quantity, its error and the count of fits, by classifier and size."""
    known = performance["quantity"].values
    if quantity not in known:
        raise InputError(f"quantity is {quantity!r}. {suggest(quantity, known)}")
    means = performance.sel(quantity=quantity).sortby("n_train")
    # A mean also leaves out the fits for which the quantity is undefined.
    left_out = means["unscored"].where(means["value"].notnull(), means["failed"])
    return means[["value", "error", "replications"]].assign(failed=left_out)


def why_undrawn(means: xr.Dataset) -> str:
    """For the legend, where a rule has no finite mean: "infinite", "no fit", or else nothing."""
    if np.isfinite(means["value"]).any():
        return ""
    if np.isinf(means["value"]).any():
        return "infinite"
    never_fitted = means["failed"] == means["replications"]
    return "no fit" if never_fitted.any() else ""


def learning_curves(
    results: Results, quantity: str = "ecm", *, at: At = None, ax: Axes | None = None
) -> Axes:
    """The mean over training sets against their size, beside the Bayes rule's value.

    Each band holds the middle 80% of the training sets, and each bar is the mean's 95% interval.
    A cross marks a mean that leaves out failed fits.

    Parameters
    ----------
    results : xarray.DataTree
        What `run` or `load_results` gives.
    quantity : str, default "ecm"
        Any quantity of the classifiers, such as "regret" or a measure that the study asked for.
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
    >>> problem = bs.load_problem("configs/two_normals.yaml")
    >>> training = {"sizes": [20, 80], "replications": 5}
    >>> study = bs.Study(problem, ["lda", "qda"], training, simulation={"draws": 4000})
    >>> bs.plots.learning_curves(bs.run(study, report=False)).get_xlabel()
    'training cases'
    """
    groups = cell(results, at)
    means = means_of(group(groups, "performance"), quantity)
    ax = style.axes(ax)
    legend: style.Legend = []
    any_crossed = False
    for index, name in enumerate(means["classifier"].values):
        curve, look = means.sel(classifier=name), style.rule_look(index)
        known = np.isfinite(curve["value"].values)
        if not known.any():
            if why_undrawn(curve):
                legend.append((f"{name}: {why_undrawn(curve)}", Line2D([], [], alpha=0.35, **look)))
            continue
        sizes, values, errors, failed = (
            curve[field].values[known] for field in ("n_train", "value", "error", "failed")
        )
        if quantity in groups["classifiers"]:
            low, high = _middle_of_fits(groups, quantity, name, sizes)
            ax.fill_between(sizes, low, high, color=look["color"], alpha=0.13, linewidth=0)
        bars = ax.errorbar(sizes, values, critical_value() * errors, linewidth=1.4, **look)
        legend.append((name, bars.lines[0]))
        if failed.any():
            ax.plot(sizes[failed > 0], values[failed > 0], zorder=3, **style.FAILURE_MARK)
            any_crossed = True
    best = _oracle_value(groups, quantity)
    if best is not None:
        line = ax.axhline(best, color=style.INK, linewidth=1, linestyle="--")
        legend.append((oracle_label(groups), line))
    if any_crossed:
        legend.append(FAILURE_ENTRY)
    style.log_scale(ax, "x")
    tried = means["n_train"].values[means["replications"].notnull().any("classifier").values]
    if len(tried) <= _MOST_SIZE_TICKS:
        ax.set_xticks(tried)
    return style.finish(ax, "training cases", title_of(quantity), legend)


def _middle_of_fits(groups: Groups, quantity: str, name: str, sizes: Any) -> np.ndarray:
    """The two ends of the middle 80% of the training sets, at each size."""
    fits = groups["classifiers"][quantity].sel(classifier=name, n_train=sizes)
    by_size = fits.transpose(..., "n_train").values.reshape(-1, len(sizes))
    return np.nanquantile(by_size, _MIDDLE_80_PERCENT, axis=0)


def _oracle_value(groups: Groups, quantity: str) -> float | None:
    if "oracle" in groups and quantity in groups["oracle"]["quantity"].values:
        values = groups["oracle"]["value"].sel(quantity=quantity)
        return values.sel(by=best_method(values)).item()
    if "oracle_measures" in groups and quantity in groups["oracle_measures"]["quantity"].values:
        return groups["oracle_measures"]["value"].sel(quantity=quantity).item()
    return None


def regret(
    results: Results, n_train: int | None = None, *, at: At = None, ax: Axes | None = None
) -> Axes:
    """Each classifier's regret at one training size, best first.

    The point is the mean with its 95% interval, and the band the middle 80% of training sets.
    A classifier with failed fits says how many, and comes after the others if most failed.

    Parameters
    ----------
    results : xarray.DataTree
        What `run` or `load_results` gives.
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
    >>> problem = bs.load_problem("configs/two_normals.yaml")
    >>> training = {"sizes": [20, 80], "replications": 5}
    >>> study = bs.Study(problem, ["lda", "qda"], training, simulation={"draws": 4000})
    >>> bs.plots.regret(bs.run(study, report=False), 20).get_xlabel()
    'regret with 20 training cases'
    """
    groups = cell(results, at)
    means = means_of(group(groups, "performance"), "regret")
    sizes = means["n_train"][means["value"].notnull().any("classifier")].values.tolist()
    if not sizes or n_train not in (None, *sizes):
        raise InputError(f"There is no regret at n_train = {n_train}; it was measured at {sizes}.")
    size = n_train or sizes[-1]
    ax, means = style.axes(ax), means.sel(n_train=size)
    names, values, errors, failed, replications = (
        means[field].values for field in ("classifier", "value", "error", "failed", "replications")
    )
    mostly_fails = failed > replications / 2  # so its mean is over a lucky few
    order = [index for index in np.lexsort([values, mostly_fails]) if replications[index] > 0]
    for row, index in enumerate(order):
        if failed[index]:
            note = f"{failed[index]:,.0f} of {replications[index]:,.0f} fits failed"
            place: style.Look = {
                "ha": "right",
                "va": "center",
                "transform": ax.get_yaxis_transform(),
            }
            height = row if np.isnan(values[index]) else row - 0.37  # clear of the band
            ax.text(1, height, note, color=style.ALARM, size=style.TEXT_SIZE, **place)
        if np.isnan(values[index]):
            continue
        look: style.Look = style.rule_look(index) | {"markersize": 7}
        low, high = _middle_of_fits(groups, "regret", names[index], [size]).ravel()
        ax.barh(row, high - low, height=0.4, left=low, color=look["color"], alpha=0.2)
        ax.errorbar(values[index], row, xerr=critical_value() * errors[index], **look)
    style.name_ticks(ax, "y", names[order].tolist(), width=20)
    ax.use_sticky_edges = False
    ax.set(ylim=(len(order) - 0.5, -0.7))
    least, most = np.nanmin(values), np.nanmax(values)
    if most > 30 * least and least > 1e-7 * most:  # far apart, yet none is zero
        style.log_scale(ax, "x")
    else:
        ax.set_xlim(left=0)
        ax.locator_params(axis="x", nbins=4)
    return style.finish(ax, f"regret with {size:,} training cases", "", grid="x")


def calibration(
    source: Source, rules: Rules | None = None, *, rng: Seed = 0, ax: Axes | None = None
) -> Axes:
    """The true posterior against the probabilities of fitted rules; the diagonal is perfect.

    Parameters
    ----------
    source : Problem, Population, Finding or xarray.DataTree
        A problem, the finding of `analysis.calibration`, or the results of a run.
    rules : Rule or mapping of str to Rule, optional
        The fitted rules, where `source` is a problem.
    rng : int or numpy.random.Generator, default 0
        The seed for the cases that the picture is drawn from.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayessim as bs
    >>> problem = bs.load_problem("configs/two_normals_costs.yaml")
    >>> rule = bs.fit(bs.LDA(), *problem.population.sample(50, rng=1), problem)
    >>> bs.plots.calibration(problem, {"LDA": rule}).get_ylabel()
    'true probability'
    """

    def compute(problem: Problem) -> analysis.Finding:
        return analysis.calibration(problem, rules or {}, rng=rng)

    data = data_of(source, "calibration", compute)
    ax, names = style.axes(ax), data["classifier"].values
    ax.plot([0, 1], [0, 1], color=style.INK, linewidth=1, linestyle="--")
    legend: style.Legend = []
    for name, look in rule_looks(source, names).items():
        x, y, error = (data[f].values[names == name] for f in ("predicted", "true", "true_error"))
        bars = ax.errorbar(x, y, critical_value() * error, linewidth=1.2, **look)
        legend.append((name, bars.lines[0]))
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return style.finish(ax, "predicted probability", "true probability", legend)


def rule_looks(source: Source, names: np.ndarray) -> dict[str, style.Look]:
    """A classifier keeps its look across a run's figures, even where another is left out."""
    classifiers = []
    if isinstance(source, dict | xr.DataTree) and "performance" in source:
        classifiers = np.asarray(source["performance"]["classifier"]).tolist()
    order = dict.fromkeys([*classifiers, *names.tolist()])
    return {name: style.rule_look(index) for index, name in enumerate(order) if name in names}
