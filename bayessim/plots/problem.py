"""Pictures of a problem and its Bayes rule."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from bayessim.analysis.fitted import Rules, by_name
from bayessim.core import Seed
from bayessim.figure_data import line_view, plane_view
from bayessim.plots import style
from bayessim.plots.lettering import literal
from bayessim.plots.sources import Source, data_of

_DASHES: tuple[Any, ...] = ("--", ":", "-.")
_SHADE = 0.4
_MOST_BARS = 8


def densities(
    source: Source, feature: str | None = None, *, rng: Seed = 0, ax: Axes | None = None
) -> Axes:
    """p_k f_k(x), the thresholds, and a strip of the decisions. Shaded areas sum to the TPM.

    Two classes with several features are drawn along their log odds, unless `feature` is given.
    """
    view = data_of(source, "densities", lambda problem: line_view(problem, feature, rng))
    ax, x, decisions = style.axes(ax), view["x"].values, view["decision"].values
    classes, top = view.sizes["true"], _ceiling(view["weighted"].values)
    few_values = len(x) * classes <= 2 * _MOST_BARS  # only discrete features have so few points
    legend = _bars(ax, view) if few_values else _curves(ax, view)
    for action in np.unique(decisions):
        colour, taken = style.action_colour(action, classes), decisions == action
        strip = ax.fill_between(x, -0.055 * top, -0.02 * top, taken, color=colour, linewidth=0)
        legend += [(view["action"].values[action], strip)] * int(action >= classes)
    ax.set(xlim=(x[0], x[-1]), ylim=(-0.055 * top, 1.2 * top))
    if view["x_scale"].item() == "log":
        style.log_scale(ax, "x")
    if view.sizes["code"]:
        style.name_ticks(ax, "x", view["level"].values)
    elif len(x) < 40:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    _thresholds(ax, view["threshold"].values, numbered=not view.sizes["code"])
    legend.append(("errors", Patch(color=style.MUTED, alpha=_SHADE, linewidth=0)))
    return style.finish(ax, view["x_label"].item(), view["y_label"].item(), legend, grid=None)


def _classes(view: xr.Dataset) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """Each class's name, colour and heights, and where the rule names another class."""
    classes, decisions = view.sizes["true"], view["decision"].values
    for k, name in enumerate(view["true"].values):
        wrong = (decisions != k) & (decisions < classes)
        yield name, style.action_colour(k, classes), view["weighted"].values[:, k], wrong


def _curves(ax: Axes, view: xr.Dataset) -> list[Any]:
    x, legend = view["x"].values, []
    for name, colour, heights, wrong in _classes(view):
        legend.append((name, ax.plot(x, heights, color=colour, linewidth=1.8)[0]))
        ax.fill_between(x, heights, where=wrong, color=colour, alpha=_SHADE, linewidth=0)
    return legend


def _bars(ax: Axes, view: xr.Dataset) -> list[Any]:
    """With their numbers, since the bar of a rare class is too low to see."""
    starts, ends = view["x"].values.reshape(-1, 2).T
    slots, legend = (ends - starts) / (view.sizes["true"] + 0.5), []
    for k, (name, colour, heights, wrong) in enumerate(_classes(view)):
        fills = [(colour, _SHADE * shaded) for shaded in wrong[::2]]
        places = starts + (k + 0.75) * slots
        bars = ax.bar(places, heights[::2], 0.88 * slots, color=fills, edgecolor=colour, lw=1.5)
        ax.bar_label(
            bars,
            fmt="%.3g" if len(starts) * view.sizes["true"] < 7 else "%.2g",
            padding=2,
            fontsize=8,
        )
        legend.append((name, Patch(fill=False, edgecolor=colour, linewidth=1.5)))
    return legend


def _ceiling(heights: np.ndarray) -> float:
    """The peak, unless a density has a pole."""
    tallest = np.sort(heights.max(axis=1)[np.isfinite(heights).all(axis=1)])
    return float(min(tallest[-1], 4 * tallest[-1 - len(tallest) // 30])) or 1.0


def _thresholds(ax: Axes, cuts: np.ndarray, numbered: bool) -> None:
    to_axis = ax.xaxis.get_transform().transform
    low, high = to_axis(np.array(ax.get_xlim()))
    digits = 4 + int(np.log10(max(abs(low), abs(high)) / (high - low) + 1))  # more far from zero
    last = [-np.inf, -np.inf]  # where each of two rows of labels was last used
    for cut, place in zip(cuts, (to_axis(cuts) - low) / (high - low), strict=True):
        row = int(place - last[0] < 0.15)
        ax.axvline(cut, 0, 0.87, color=style.INK, linewidth=0.8, linestyle="--")
        if numbered and place - last[row] >= 0.15:
            spot = (np.clip(place, 0.06, 0.94), 0.88 + 0.06 * row)
            ax.text(*spot, f"{cut:.{digits}g}", ha="center", fontsize=9, transform=ax.transAxes)
            last[row] = place


def regions(
    source: Source,
    rules: Rules | None = None,
    *,
    features: Sequence[str] | None = None,
    given: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """The oracle's decision regions, cases from each class, and the boundaries of fitted `rules`.

    `features` names two columns and `given` holds discrete ones still. Beyond two continuous
    features, the plane is that of the best two discriminant directions, and each place has the
    action most often taken on cases that project there.
    """
    named = None if rules is None else by_name(rules)
    view = data_of(source, "regions", lambda p: plane_view(p, named, features, given, rng))
    ax, x, y = style.axes(ax), view["x"].values, view["y"].values
    classes, legend = view.sizes["true"], _cases(ax, view)
    for action, inside in _outlines(view["oracle"].values):
        tint = 0.76 + 0.24 * np.array(to_rgb(style.action_colour(action, classes)))
        ax.contourf(x, y, inside, [0.45, 2], colors=[tuple(tint)], zorder=0)
        legend += [(view["action"].values[action], Patch(color=tuple(tint)))] * (action >= classes)
    for i, (name, fitted) in enumerate(
        zip(view["rule"].values, view["fitted"].values, strict=True)
    ):
        dashes = _DASHES[i % len(_DASHES)]
        _boundary(ax, x, y, fitted, dashes)
        legend.append((name, Line2D([], [], color=style.INK, linewidth=1.2, linestyle=dashes)))
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
    for which in "xy":
        if view[f"{which}_scale"].item() == "log":
            style.log_scale(ax, which)
    if held := view["given"].item():
        box = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 2}
        ax.text(
            0.02, 0.97, literal(held, 44), va="top", fontsize=9, bbox=box, transform=ax.transAxes
        )
    return style.finish(ax, view["x_label"].item(), view["y_label"].item(), legend, grid=None)


def _cases(ax: Axes, view: xr.Dataset) -> list[Any]:
    legend = []
    for k, name in enumerate(view["true"].values):
        own = view["case_class"].values == k
        colour = style.action_colour(k, view.sizes["true"])
        look: dict[str, Any] = {"color": colour, "marker": style.marker(k), "linestyle": "none"}
        x, y = view["case_x"].values[own], view["case_y"].values[own]
        ax.plot(x, y, markersize=3, markeredgewidth=0, alpha=0.75, **look)
        legend.append((name, Line2D([], [], markersize=5, **look)))
    return legend


def _outlines(actions: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each action's region, blurred by a cell so that its contour has no stairs."""
    taken = np.unique(actions[actions >= 0]).tolist()
    return [(action, gaussian_filter((actions == action) * 1.0, 1.2)) for action in taken]


def _boundary(ax: Axes, x: np.ndarray, y: np.ndarray, actions: np.ndarray, dashes: str) -> None:
    """Each edge between two actions once, so that dashes do not overlap into a line."""
    outlines = [inside for _, inside in _outlines(actions)]
    for i, inside in enumerate(outlines[:-1]):
        later = np.sum(outlines[i + 1 :], axis=0)
        lead = np.ma.masked_where(inside + later < 0.6, inside - later)
        if lead.count() and lead.min() < 0 < lead.max():
            ax.contour(x, y, lead, [0], colors=style.INK, linewidths=1.2, linestyles=dashes)
