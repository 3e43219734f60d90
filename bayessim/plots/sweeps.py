"""A quantity along the axes of a sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.plots import style
from bayessim.plots.classifiers import measured
from bayessim.plots.heat import heat_map
from bayessim.plots.oracle import QUANTITIES
from bayessim.plots.sources import At, positions
from bayessim.study.results.layout import axes_of

_MOST_LINES, _MOST_MARKERS = 5, 25


def sweep(
    results: xr.DataTree,
    quantity: str = "ecm",
    over: str | Sequence[str] | None = None,
    *,
    rule: str = "bayes",
    at: At = None,
    ax: Axes | None = None,
) -> Axes:
    """A quantity `over` one or two axes, by default the longest; `at` holds the others still.

    One axis gives a line for the Bayes rule and for each classifier at its largest training
    size. Two give `rule` alone: as lines if the second axis is short, and else as a heat map.
    """
    labels, fixed = axes_of(results), positions(results, at)
    free = sorted(labels.keys() - (at or {}).keys(), key=lambda a: (-len(labels[a]), a))
    over = [a for a in free[:2] if len(labels[a]) > 1] if over is None else np.ravel(over).tolist()
    if len(set(over)) not in (1, 2) or not set(over) <= set(labels):
        raise InputError(
            f"A sweep is drawn over one or two of its axes, {list(labels)}; got {over}."
        )
    held = {axis: index for axis, index in fixed.items() if axis not in over}
    series = {
        name: each.isel(held).transpose(*over) for name, each in _series(results, quantity).items()
    }
    ax, title = style.axes(ax), QUANTITIES.get(quantity, quantity)
    if len(over) == 1:
        others = [name for name in series if name != "bayes"]
        lines = [(name, series[name], style.rule_look(i)) for i, name in enumerate(others)]
        best = {"color": style.INK, "linestyle": "--" if others else "-", "marker": "."}
        lines += [("Bayes rule", series["bayes"], best)] if "bayes" in series else []
        return _lines(ax, labels[over[0]], lines, over[0], title)
    if rule not in series:
        raise InputError(f"There is no {quantity} for the rule {rule!r}. {suggest(rule, series)}")
    across, down = (labels[axis] for axis in over)
    if len(down) > _MOST_LINES:
        columns, rows = (
            np.arange(len(a)) if isinstance(a[0], str) else np.argsort(a) for a in (across, down)
        )
        values = series[rule]["value"].values.T[np.ix_(rows, columns)]
        norm = LogNorm() if _spans_decades(values) else Normalize()
        heat_map(
            ax,
            values,
            _shown([down[i] for i in rows]),
            _shown([across[i] for i in columns]),
            title,
            norm,
        )
        ax.invert_yaxis()
        return style.finish(ax, over[0], over[1], grid=None)
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(down)))
    lines = [
        (f"{over[1]} = {name}", series[rule].isel({over[1]: i}), style.rule_look(i) | {"color": c})
        for i, (name, c) in enumerate(zip(_shown(down), colours, strict=True))
    ]
    return _lines(ax, across, lines, over[0], title)


def _series(tree: xr.DataTree, quantity: str) -> dict[str, xr.Dataset]:
    """`value` and `error` on the sweep's axes, for each rule that has this quantity."""
    series = {}
    if "oracle" in tree.children and quantity in np.asarray(tree["oracle/quantity"]):
        oracle = tree["oracle"].to_dataset()[["value", "error"]].sel(quantity=quantity)
        ranked = oracle.reindex(by=["analytic", "simulate"])
        exact, simulated = (ranked.isel(by=i, drop=True) for i in (0, 1))
        series["bayes"] = exact.where(exact["value"].notnull(), simulated)
    if "performance" in tree.children and quantity != "bayes_error":
        means = measured(tree["performance"].to_dataset(), quantity)
        tried = tree["performance"]["failed"].sortby("n_train").notnull()
        largest = means.sel(n_train=tried["n_train"].where(tried, 0).idxmax("n_train"))
        series |= {name: largest.sel(classifier=name) for name in means["classifier"].values}
    if not series:
        raise InputError(f"These results hold no {quantity!r}. {suggest(quantity, QUANTITIES)}")
    return series


def _lines(ax: Axes, labels: list[Any], lines: list[Any], x_label: str, y_label: str) -> Axes:
    named = isinstance(labels[0], str)
    x = np.arange(len(labels)) if named else np.array(labels, dtype=float)
    order, legend = np.argsort(x), []
    for name, data, look in lines:
        y, half = data["value"].values[order], 1.96 * data["error"].values[order]
        look = look | {"markevery": -(-len(x) // _MOST_MARKERS)}
        look |= {"linestyle": "none", "markevery": 1, "markersize": 7} if named else {}
        if named:
            ax.errorbar(x, y, half, color=look["color"], linestyle="none")
        else:
            ax.fill_between(
                x[order], np.maximum(y - half, 0), y + half, color=look["color"], alpha=0.2, lw=0
            )
        legend.append((name, ax.plot(x[order], y, linewidth=1.4, **look)[0]))
    if named:
        style.name_ticks(ax, "x", labels, most=12)
    elif len(x) > 2 and x.min() > 0 and x.max() > 20 * x.min() and np.median(x) < x.max() / 4:
        style.log_scale(ax, "x")
    elif isinstance(labels[0], int):
        ax.locator_params(axis="x", integer=True)
    if _spans_decades(np.array([data["value"].values for _, data, _ in lines])):
        style.log_scale(ax, "y")
    return style.finish(ax, x_label, y_label, legend)


def _spans_decades(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return bool(len(known) and known.max() > 200 * known.min() > 0)


def _shown(labels: list[Any]) -> list[str]:
    return [label if isinstance(label, str) else f"{label:.4g}" for label in labels]
