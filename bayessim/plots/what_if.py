"""The findings of `analysis`, drawn. Each takes a finding, a problem, or the results of a run."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayessim import analysis
from bayessim.analysis import Finding
from bayessim.analysis.finding import with_error
from bayessim.analysis.fitted import Rules
from bayessim.analysis.positive_classes import Positive
from bayessim.core import InputError, Population, Problem
from bayessim.plots import style
from bayessim.plots.classifiers import rule_looks
from bayessim.plots.sources import At, Source, cell, data_of

_ORACLE: dict[str, Any] = {"color": style.INK, "marker": "*", "markersize": 11, "ls": "none"}
_FIRST, _SECOND = (style.rule_look(i)["color"] for i in (0, 1))
_MOST_FEATURES = 12


def _data(source: Source, name: str, column: str, at: At, **options: Any) -> xr.Dataset:
    data = data_of(source, name, lambda p: getattr(analysis, name)(p, rng=0, **options), at)
    if column not in data:
        raise InputError(f"This is another analysis; give the finding of analysis.{name}().")
    return data


def _curve(ax: Axes, x: np.ndarray, data: xr.Dataset, name: str, **look: Any) -> Any:
    low, high = data[f"{name}_lower"].values, data[f"{name}_upper"].values
    if (data[f"{name}_method"] == "simulate").any():
        ax.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
    return ax.plot(x, data[name].values, linewidth=1.6, marker="o" if len(x) < 3 else "", **look)[0]


def roc(
    source: Source,
    rules: Rules | Finding | None = None,
    *,
    positive: Positive = None,
    at: At = None,
    ax: Axes | None = None,
) -> Axes:
    """The best ROC curve, with the Bayes rule and fitted `rules` as points.

    Beside a finding, give `rules` as the finding of `analysis.operating_points`.
    """
    data, ax = _data(source, "roc", "auc", at, positive=positive), style.axes(ax)
    x, area = data["false_alarm"].values, with_error(data["auc"].item(), 0, most=4)
    curve = _curve(ax, x, data, "power", color=style.MUTED)
    legend = [(f"best: area {area}", curve)]
    rates = [data["oracle_false_alarm"].item()]
    legend.append(("Bayes rule", ax.plot(rates, data["oracle_power"].item(), **_ORACLE)[0]))
    if (fitted := _fitted_points(source, rules, positive, at)) is not None:
        names, rates = fitted["classifier"].values, [*rates, *fitted["false_alarm"].values]
        for name, look in rule_looks(source, names).items():
            spot = (fitted[part].values[names == name] for part in ("false_alarm", "power"))
            legend.append((name, ax.plot(*spot, linestyle="none", **look)[0]))
    if np.nanmin(rates) > 0 and np.nanmedian(rates) < 0.03:
        ax.set_xlim(np.nanmin(rates) / 10, 1)
        style.log_scale(ax, "x")
        bent = np.union1d(np.geomspace(*ax.get_xlim(), 200), x[x > 0])  # chords curve on this scale
        curve.set_data(bent, np.interp(bent, x, data["power"].values))
    else:
        ax.plot([0, 1], [0, 1], color=style.MUTED, linewidth=0.7, linestyle=":")
    return style.finish(ax, "false-alarm rate", "power", legend)


def _fitted_points(source: Source, rules: Any, positive: Positive, at: At) -> xr.Dataset | None:
    if isinstance(rules, Finding):
        return rules.data
    if rules is None:
        saved = isinstance(source, dict | xr.DataTree)
        return cell(source, at).get("operating_points") if saved else None  # type: ignore[arg-type]
    if not isinstance(source, Problem | Population):
        raise InputError("Rules need their problem; pass it, or their analysis.operating_points().")
    return analysis.operating_points(source, rules, positive, rng=0).data


def prevalence(
    source: Source, *, positive: Positive = None, at: At = None, ax: Axes | None = None
) -> Axes:
    """The least ECM against the true prevalence, and the ECM of the rule for the stated one."""
    data = _data(source, "prevalence", "prevalence", at, positive=positive)
    return _kept_against_best(style.axes(ax), data, "prevalence", data["stated"].item() < 0.1)


def cost_ratio(
    source: Source, *, positive: Positive = None, at: At = None, ax: Axes | None = None
) -> Axes:
    """The least ECM against the true cost ratio, and the ECM of the rule for the stated one."""
    data = _data(source, "cost_ratio", "cost_ratio", at, positive=positive)
    return _kept_against_best(style.axes(ax), data, "cost_ratio", logged=True)


def _kept_against_best(ax: Axes, data: xr.Dataset, name: str, logged: bool) -> Axes:
    x, best, kept = (data[part].values for part in (name, "best", "kept"))
    legend = [
        ("best rule", _curve(ax, x, data, "best", color=_FIRST)),
        ("rule kept", _curve(ax, x, data, "kept", color=_SECOND, linestyle="--")),
        ("loss", ax.fill_between(x, best, kept, color=_SECOND, alpha=0.15, linewidth=0)),
        ("stated", ax.axvline(data["stated"].item(), color=style.INK, lw=0.9, linestyle=":")),
    ]
    if logged:
        style.log_scale(ax, "x")
    if logged and np.nanmax(kept) > 10 * np.nanmin(best) > 0:
        style.log_scale(ax, "y")
    else:
        ax.set_ylim(bottom=0)
    labels = {
        "prevalence": "true prevalence",
        "cost_ratio": "cost of a miss ÷ cost of a false alarm",
    }
    return style.finish(ax, labels[name], "ECM", legend)


def reject(source: Source, *, at: At = None, ax: Axes | None = None) -> Axes:
    """The least error rate against the share of cases rejected."""
    data, ax = _data(source, "reject", "doubt", at), style.axes(ax)
    x = data["reject_rate"].values
    legend = [
        ("of all cases", _curve(ax, x, data, "tpm", color=_FIRST)),
        ("of those accepted", _curve(ax, x, data, "accepted_tpm", color=_SECOND, linestyle="--")),
    ]
    if rate := data["oracle_reject_rate"].item():
        legend.append(("Bayes rule", ax.plot(rate, data["oracle_tpm"].item(), **_ORACLE)[0]))
    ax.set_ylim(bottom=0)
    return style.finish(ax, "reject rate", "error rate", legend)


def features(source: Source, *, at: At = None, ax: Axes | None = None) -> Axes:
    """The least ECM without each feature and with it alone, for the twelve most missed."""
    data, ax = _data(source, "features", "without", at), style.axes(ax)
    order = np.lexsort([data["alone"].values, -data["without"].values.round(12)])
    shown = data.isel(row=order[:_MOST_FEATURES])
    rows, legend = np.arange(shown.sizes["row"]), []
    for i, (name, label) in enumerate({"without": "without it", "alone": "it alone"}.items()):
        look: dict[str, Any] = style.rule_look(i) | {"markersize": 7, "linestyle": "none"}
        bars = ax.errorbar(
            shown[name].values, rows, xerr=1.96 * shown[f"{name}_error"].values, **look
        )
        legend.append((label, bars.lines[0]))
    for name, label, dashes in (("all_features", "all", "--"), ("no_features", "none", ":")):
        legend.append((label, ax.axvline(data[name].item(), color=style.INK, lw=1, ls=dashes)))
    style.name_ticks(ax, "y", shown["feature"].values.tolist())
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlim=(0, 1.06 * data["no_features"].item() or 1))
    ax.locator_params(axis="x", nbins=6)
    some = f"top {len(rows)} of {len(order)} features" if len(order) > len(rows) else ""
    return style.finish(ax, "least ECM", some, legend, grid="y")


def minimax(source: Source, *, at: At = None, ax: Axes | None = None) -> Axes:
    """The least favourable priors, which the minimax rule is built for."""
    data, ax = _data(source, "minimax", "worst_cost", at), style.axes(ax)
    priors = data["prior"].values
    colours = [style.action_colour(k, len(priors)) for k in range(len(priors))]
    bars = ax.barh(range(len(priors)), priors, 0.55, color=colours)
    if len(priors) <= 20:
        ax.bar_label(bars, fmt="%.3f", padding=3, fontsize=9)
    style.name_ticks(ax, "y", data["true_class"].values.tolist())
    ax.set(ylim=(len(priors) - 0.4, -0.6), xlim=(0, 1.2 * np.nanmax(priors)))
    return style.finish(ax, "least favourable prior", "", grid="x")
