"""Classifiers against the oracle."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayessim import analysis
from bayessim.analysis.fitted import Rules
from bayessim.core import InputError, Seed
from bayessim.core.errors import suggest
from bayessim.plots import style
from bayessim.plots.oracle import QUANTITIES
from bayessim.plots.sources import At, Results, Source, cell, data_of, group
from bayessim.study.results.layout import best_method


def measured(performance: xr.Dataset, quantity: str) -> xr.Dataset:
    """The `value` and `error` of one quantity, by classifier and training size."""
    if quantity not in (known := performance["quantity"].values):
        raise InputError(f"quantity is {quantity!r}. {suggest(quantity, known)}")
    return performance[["value", "error"]].sel(quantity=quantity).sortby("n_train")


def learning_curves(
    results: Results, quantity: str = "ecm", *, at: At = None, ax: Axes | None = None
) -> Axes:
    """The mean over training sets against their size, above the Bayes rule's value.

    Each band holds the middle 80% of the training sets; each bar is the mean's 95% interval.
    """
    groups = cell(results, at)
    ax, means = style.axes(ax), measured(group(groups, "performance"), quantity)
    legend: list[Any] = []
    for i, name in enumerate(means["classifier"].values):
        own = means.sel(classifier=name).dropna("n_train", subset=["value"])
        if not own.sizes["n_train"]:
            continue
        sizes, look = own["n_train"].values, style.rule_look(i)
        fits = groups["classifiers"][quantity].sel(classifier=name, n_train=sizes)
        low, high = fits.quantile([0.1, 0.9], ("chain", "draw")).values
        ax.fill_between(sizes, low, high, color=look["color"], alpha=0.13, linewidth=0)
        bars = ax.errorbar(sizes, own["value"].values, 1.96 * own["error"].values, lw=1.4, **look)
        legend.append((name, bars.lines[0]))
    if "oracle" in groups and quantity in QUANTITIES:
        floors = groups["oracle"]["value"].sel(quantity=quantity)
        floor = floors.sel(by=best_method(floors)).item()
        legend.append(
            ("Bayes rule", ax.axhline(floor, color=style.INK, linewidth=1, linestyle="--"))
        )
    style.log_scale(ax, "x")
    if means.sizes["n_train"] <= 6:
        ax.set_xticks(means["n_train"].values)
    return style.finish(ax, "training cases", QUANTITIES.get(quantity, quantity), legend)


def regret(
    results: Results, n_train: int | None = None, *, at: At = None, ax: Axes | None = None
) -> Axes:
    """Each classifier's regret at one training size, by default the largest, best first.

    The point is the mean with its 95% interval, and the band the middle 80% of training sets.
    """
    groups = cell(results, at)
    means = measured(group(groups, "performance"), "regret")
    sizes = means["n_train"][means["value"].notnull().any("classifier")].values.tolist()
    if not sizes or n_train not in (None, *sizes):
        raise InputError(f"There is no regret at n_train = {n_train}; it was measured at {sizes}.")
    ax, means = style.axes(ax), means.sel(n_train=n_train or sizes[-1])
    values, errors, names = (means[part].values for part in ("value", "error", "classifier"))
    order = np.argsort(values)
    for row, i in enumerate(order):
        if np.isnan(values[i]):
            ax.text(
                0.02, row, "no fit", va="center", fontsize=9, transform=ax.get_yaxis_transform()
            )
            continue
        fits = groups["classifiers"]["regret"].sel(classifier=names[i], n_train=means["n_train"])
        look: dict[str, Any] = style.rule_look(i) | {"markersize": 7}
        low, high = np.nanquantile(fits.values, [0.1, 0.9])
        ax.barh(row, high - low, 0.5, low, color=look["color"], alpha=0.2)
        ax.errorbar(values[i], row, xerr=1.96 * errors[i], **look)
    style.name_ticks(ax, "y", names[order].tolist())
    ax.use_sticky_edges = False
    ax.set(ylim=(len(order) - 0.4, -0.6))
    if np.nanmax(values) > 30 * np.nanmin(values) > 1e-6 * np.nanmax(values):
        style.log_scale(ax, "x")
    else:
        ax.set_xlim(left=0)
        ax.locator_params(axis="x", nbins=5)
    return style.finish(ax, f"regret with {means['n_train'].item():,} training cases", "", grid="x")


def calibration(
    source: Source, rules: Rules | None = None, *, rng: Seed = 0, ax: Axes | None = None
) -> Axes:
    """The true posterior against the probabilities of fitted `rules`; the diagonal is perfect."""
    data = data_of(source, "calibration", lambda p: analysis.calibration(p, rules or {}, rng=rng))
    ax, names = style.axes(ax), data["classifier"].values
    ax.plot([0, 1], [0, 1], color=style.INK, linewidth=1, linestyle="--")
    legend = []
    for name, look in rule_looks(source, names).items():
        x, y, error = (
            data[part].values[names == name] for part in ("predicted", "true", "true_error")
        )
        legend.append((name, ax.errorbar(x, y, 1.96 * error, linewidth=1.2, **look).lines[0]))
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return style.finish(ax, "predicted probability", "true probability", legend)


def rule_looks(source: Source, names: np.ndarray) -> dict[str, dict[str, Any]]:
    """A classifier keeps its look across a run's figures, even where another is left out."""
    order = list(dict.fromkeys(names.tolist()))
    if isinstance(source, dict | xr.DataTree):
        order = np.asarray(source["performance"]["classifier"]).tolist()
    return {name: style.rule_look(i) for i, name in enumerate(order) if name in names}
