"""The findings of `analysis`, drawn. Each takes a finding, a problem, or the results of a run."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayessim import analysis
from bayessim.analysis import Finding
from bayessim.analysis.fitted import Rules
from bayessim.analysis.positive_classes import Positive
from bayessim.core import InputError, Population, Problem
from bayessim.core.confidence import critical_value
from bayessim.core.costs import reject_rate_title
from bayessim.plots import style
from bayessim.plots.classifiers import rule_looks
from bayessim.plots.sources import At, Source, cell, data_of

_ORACLE_MARK: style.Look = {"color": style.INK, "marker": "*", "markersize": 11, "ls": "none"}
_FIRST_COLOUR, _SECOND_COLOUR = style.rule_look(0)["color"], style.rule_look(1)["color"]
_MOST_FEATURES, _MOST_NUMBERED_BARS = 12, 12
_RARE_FALSE_ALARMS, _RARE_CLASS = 0.03, 0.1  # below these, the axis is in logs


def roc(
    source: Source,
    rules: Rules | Finding | None = None,
    *,
    positive: Positive = None,
    at: At = None,
    ax: Axes | None = None,
) -> Axes:
    """The best ROC curve, with the Bayes rule and fitted rules as points.

    Parameters
    ----------
    source : Problem, Population, Finding or xarray.DataTree
        A problem, the finding of this analysis, or the results of a run that asked for it.
    rules : Rule, mapping of str to Rule, or Finding, optional
        Fitted rules beside a problem, or else the finding of `analysis.operating_points`.
    positive : str or sequence of str, optional
        The classes to detect, where `source` is a problem; by default as in `analysis`.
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
    >>> problem = bs.load_problem("configs/two_normals_costs.yaml")
    >>> bs.plots.roc(problem).get_ylabel()
    'power'
    """
    data = _finding(source, "roc", "auc", partial(analysis.roc, positive=positive), at)
    ax, x = style.axes(ax), data["false_alarm"].values
    curve = _draw_curve(ax, x, data, "power", {"color": style.MUTED})
    rates = [data["oracle_false_alarm"].item()]
    (oracle,) = ax.plot(rates, data["oracle_power"].item(), **_ORACLE_MARK)
    legend: style.Legend = [(f"best: area {data['auc'].item():.4g}", curve), ("oracle", oracle)]
    fitted = _operating_points(source, rules, positive, at)
    if fitted is not None:
        names, false_alarms, powers = (
            fitted[field].values for field in ("classifier", "false_alarm", "power")
        )
        rates.extend(false_alarms)
        for name, look in rule_looks(source, names).items():
            (point,) = ax.plot(false_alarms[names == name], powers[names == name], ls="", **look)
            legend.append((name, point))
    if np.nanmin(rates) > 0 and np.nanmedian(rates) < _RARE_FALSE_ALARMS:
        ax.set_xlim(np.nanmin(rates) / 10, 1)
        style.log_scale(ax, "x")
        dense = np.union1d(np.geomspace(*ax.get_xlim(), 200), x[x > 0])  # chords bend on this scale
        curve.set_data(dense, np.interp(dense, x, data["power"].values))
    else:
        ax.plot([0, 1], [0, 1], color=style.MUTED, linewidth=0.7, linestyle=":")
    return style.finish(ax, "false-alarm rate", "power", legend)


def _operating_points(
    source: Source, rules: Rules | Finding | None, positive: Positive, at: At
) -> xr.Dataset | None:
    if isinstance(rules, Finding):
        return rules.data
    if rules is None:
        if isinstance(source, dict | xr.DataTree):
            return cell(source, at).get("operating_points")
        return None
    if not isinstance(source, Problem | Population):
        raise InputError("Rules need their problem; pass it, or their analysis.operating_points().")
    return analysis.operating_points(source, rules, positive, rng=0).data


def prevalence(
    source: Source, *, positive: Positive = None, at: At = None, ax: Axes | None = None
) -> Axes:
    """The least ECM against the true prevalence, and the ECM of the rule for the stated one.

    Parameters
    ----------
    source : Problem, Population, Finding or xarray.DataTree
        A problem, the finding of this analysis, or the results of a run that asked for it.
    positive : str or sequence of str, optional
        The classes to detect, where `source` is a problem; by default as in `analysis`.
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
    >>> problem = bs.load_problem("configs/two_normals_costs.yaml")
    >>> bs.plots.prevalence(problem).get_xlabel()
    'true prevalence'
    """
    compute = partial(analysis.prevalence, positive=positive)
    data = _finding(source, "prevalence", "prevalence", compute, at)
    ax, logged = style.axes(ax), data["stated"].item() < _RARE_CLASS
    legend = _draw_kept_against_best(ax, data["prevalence"].values, data, logged)
    return style.finish(ax, "true prevalence", "ECM", legend)


def cost_ratio(
    source: Source, *, positive: Positive = None, at: At = None, ax: Axes | None = None
) -> Axes:
    """The least ECM against the true cost ratio, and the ECM of the rule for the stated one.

    Parameters
    ----------
    source : Problem, Population, Finding or xarray.DataTree
        A problem, the finding of this analysis, or the results of a run that asked for it.
    positive : str or sequence of str, optional
        The classes to detect, where `source` is a problem; by default as in `analysis`.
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
    >>> problem = bs.load_problem("configs/two_normals_costs.yaml")
    >>> bs.plots.cost_ratio(problem).get_xscale()
    'log'
    """
    compute = partial(analysis.cost_ratio, positive=positive)
    data = _finding(source, "cost_ratio", "cost_ratio", compute, at)
    ax = style.axes(ax)
    legend = _draw_kept_against_best(ax, data["cost_ratio"].values, data, logged=True)
    return style.finish(ax, "cost of a miss ÷ of a false alarm", "ECM", legend)


def _draw_kept_against_best(
    ax: Axes, x: np.ndarray, data: xr.Dataset, logged: bool
) -> style.Legend:
    best, kept = data["best"].values, data["kept"].values
    legend: style.Legend = [
        ("best rule", _draw_curve(ax, x, data, "best", {"color": _FIRST_COLOUR})),
        (
            "rule kept",
            _draw_curve(ax, x, data, "kept", {"color": _SECOND_COLOUR, "linestyle": "--"}),
        ),
        ("loss", ax.fill_between(x, best, kept, color=_SECOND_COLOUR, alpha=0.15, linewidth=0)),
        ("stated", ax.axvline(data["stated"].item(), color=style.INK, lw=0.9, linestyle=":")),
    ]
    if logged:
        style.log_scale(ax, "x")
    least = np.nanmin(best)
    if logged and least > 0 and np.nanmax(kept) > 10 * least:
        style.log_scale(ax, "y")
    elif least >= 0:
        ax.set_ylim(bottom=0)
    return legend


def reject(source: Source, *, at: At = None, ax: Axes | None = None) -> Axes:
    """The least error rate against the share of cases for which no class is named.

    Parameters
    ----------
    source : Problem, Population, Finding or xarray.DataTree
        A problem, the finding of this analysis, or the results of a run that asked for it.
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
    >>> problem = bs.load_problem("configs/two_normals_costs.yaml")
    >>> bs.plots.reject(problem).get_ylabel()
    'error rate'
    """
    data = _finding(source, "reject", "doubt", analysis.reject, at)
    ax, x = style.axes(ax), data["reject_rate"].values
    dashed = {"color": _SECOND_COLOUR, "linestyle": "--"}
    legend: style.Legend = [
        ("of all cases", _draw_curve(ax, x, data, "tpm", {"color": _FIRST_COLOUR})),
        ("of those classified", _draw_curve(ax, x, data, "accepted_tpm", dashed)),
    ]
    oracle_rate = data["oracle_reject_rate"].item()
    if oracle_rate:
        (oracle,) = ax.plot(oracle_rate, data["oracle_tpm"].item(), **_ORACLE_MARK)
        legend.append(("oracle", oracle))
    ax.set_ylim(bottom=0)
    return style.finish(ax, reject_rate_title(_extra_actions(source, at)), "error rate", legend)


def _extra_actions(source: Source, at: At) -> list[str]:
    """The user's own words for declining a case, where the source holds them."""
    if isinstance(source, Problem):
        return list(source.actions[len(source.classes) :])
    if isinstance(source, dict | xr.DataTree):
        problem = cell(source, at)["problem"]
        return [name for name in problem["action"].values if name not in problem["true"].values]
    return []


def features(source: Source, *, at: At = None, ax: Axes | None = None) -> Axes:
    """The least ECM without each feature and with it alone, for the twelve most missed.

    Parameters
    ----------
    source : Problem, Population, Finding or xarray.DataTree
        A problem, the finding of this analysis, or the results of a run that asked for it.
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
    >>> import pymc as pm
    >>> classes = {"a": pm.Normal.dist([0, 0]), "b": pm.Normal.dist([1, 2])}
    >>> ax = bs.plots.features(bs.from_distributions(classes))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['x[1]', 'x[0]']
    """
    data = _finding(source, "features", "without", analysis.features, at)
    order = np.lexsort([data["alone"].values, -data["without"].values.round(12)])
    shown = data.isel(row=order[:_MOST_FEATURES])
    ax, rows = style.axes(ax), np.arange(shown.sizes["row"])
    legend: style.Legend = []
    for index, (field, label) in enumerate({"without": "without it", "alone": "it alone"}.items()):
        look: style.Look = style.rule_look(index) | {"markersize": 7, "linestyle": "none"}
        margins = critical_value() * shown[f"{field}_error"].values
        legend.append(
            (label, ax.errorbar(shown[field].values, rows, xerr=margins, **look).lines[0])
        )
    for field, label, dashes in (("all_features", "all", "--"), ("no_features", "none", ":")):
        legend.append((label, ax.axvline(data[field].item(), color=style.INK, lw=1, ls=dashes)))
    style.name_ticks(ax, "y", shown["feature"].values.tolist())
    ax.set_ylim(len(rows) - 0.4, -0.6)
    if data["all_features"].item() >= 0:
        ax.set_xlim(0, 1.06 * data["no_features"].item() or 1)
    ax.locator_params(axis="x", nbins=4)
    y_label = f"top {len(rows)} of {len(order)} features" if len(order) > len(rows) else ""
    return style.finish(ax, "least ECM", y_label, legend, grid="y")


def minimax(source: Source, *, at: At = None, ax: Axes | None = None) -> Axes:
    """The least favourable priors, which the minimax rule is built for.

    Parameters
    ----------
    source : Problem, Population, Finding or xarray.DataTree
        A problem, the finding of this analysis, or the results of a run that asked for it.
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
    >>> problem = bs.load_problem("configs/two_normals_costs.yaml")
    >>> bs.plots.minimax(problem).get_xlabel()
    'least favourable prior'
    """
    data = _finding(source, "minimax", "worst_cost", analysis.minimax, at)
    ax, priors = style.axes(ax), data["prior"].values
    colours = [style.action_colour(k, len(priors)) for k in range(len(priors))]
    bars = ax.barh(range(len(priors)), priors, height=0.55, color=colours)
    if len(priors) <= _MOST_NUMBERED_BARS:
        ax.bar_label(bars, fmt="%.3f", padding=3, fontsize=style.TEXT_SIZE)
    style.name_ticks(ax, "y", data["true_class"].values.tolist())
    ax.set(ylim=(len(priors) - 0.4, -0.6), xlim=(0, 1.3 * np.nanmax(priors)))
    ax.locator_params(axis="x", nbins=4)
    return style.finish(ax, "least favourable prior", "", grid="x")


def _finding(
    source: Source, name: str, own_field: str, analyse: Callable[..., Finding], at: At
) -> xr.Dataset:
    """The data of the analysis `name`, which alone among the analyses has `own_field`."""
    data = data_of(source, name, partial(analyse, rng=0), at)
    if own_field not in data:
        raise InputError(f"This is another analysis; give the finding of analysis.{name}().")
    return data


def _draw_curve(ax: Axes, x: np.ndarray, data: xr.Dataset, field: str, look: style.Look) -> Line2D:
    """With its 95% band, unless it is analytic throughout."""
    if (data[f"{field}_method"] != "analytic").any():
        low, high = data[f"{field}_lower"].values, data[f"{field}_upper"].values
        if f"{field}_bound" in data:  # an interval that is open on one side would fill the figure
            is_open = data[f"{field}_bound"].values != ""
            values, margins = data[field].values, critical_value() * data[f"{field}_error"].values
            low, high = np.where(is_open, [values - margins, values + margins], [low, high])
        ax.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
    marker = "o" if len(x) < 3 else ""
    return ax.plot(x, data[field].values, linewidth=1.6, marker=marker, **look)[0]
