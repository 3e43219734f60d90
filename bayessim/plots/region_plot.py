"""The Bayes rule's regions on a plane, with cases and the boundaries of fitted rules."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from bayessim.analysis.fitted import Rules, by_name
from bayessim.core import Problem, Seed
from bayessim.figure_data import region_data
from bayessim.numerics.arrays import Floats
from bayessim.plots import style
from bayessim.plots.lettering import literal
from bayessim.plots.outlines import boundary_lines, region_paths
from bayessim.plots.sources import Source, data_of

_DASHES = ("--", ":", "-.")
_TINT = 0.24  # of an action's colour, on white
_LEAST_AREA, _MOST_AREA, _ALL_AREAS = 8, 700, 7000  # of the patterns' squares, in points²


def regions(
    source: Source,
    rules: Rules | None = None,
    *,
    features: Sequence[str] | None = None,
    given: Mapping[str, Any] | None = None,
    rng: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """The oracle's decision regions, cases from each class, and the boundaries of fitted rules.

    Beyond two continuous features, the plane is that of the best two discriminant directions, and
    each place has the action most often taken on cases that project there. Where every feature is
    discrete, each pattern of values is a square with its action's colour and its chance as area.

    Parameters
    ----------
    source : Problem, Population or xarray.DataTree
        A problem, or the results of a run, which hold the picture of their first cell.
    rules : Rule or mapping of str to Rule, optional
        Fitted rules whose boundaries are drawn, where `source` is a problem.
    features : sequence of two str, optional
        The columns on the axes.
    given : mapping, optional
        Values at which discrete features are held; by default their commonest.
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
    >>> problem = bs.load_problem("configs/diagnostic_design.yaml")
    >>> [text.get_text() for text in bs.plots.regions(problem, given={"fever": 1}).texts]
    ['fever = 1']
    """

    def compute(problem: Problem) -> xr.Dataset:
        named = None if rules is None else by_name(rules)
        return region_data(problem, named, features, given, rng)

    data = data_of(source, "regions", compute)
    ax = style.axes(ax)
    if "pattern" in data.dims:
        legend = _draw_patterns(ax, data)
    else:
        legend = [*_draw_cases(ax, data), *_draw_regions(ax, data), *_draw_boundaries(ax, data)]
    for which in "xy":
        _set_up_axis(ax, data, which)
    if data["given"].item():
        box = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 2}
        text = literal(data["given"].item(), 36)
        ax.text(0.02, 0.97, text, va="top", size=style.TEXT_SIZE, bbox=box, transform=ax.transAxes)
    return style.finish(ax, data["x_label"].item(), data["y_label"].item(), legend, grid=None)


def _set_up_axis(ax: Axes, data: xr.Dataset, which: str) -> None:
    grid = data[which].values
    if f"{which}_level" in data and data[f"{which}_level"].size:
        style.name_ticks(ax, which, data[f"{which}_level"].values.tolist())
    else:
        is_discrete = f"{which}_step" in data
        axis = ax.xaxis if which == "x" else ax.yaxis
        axis.set_major_locator(MaxNLocator(5, integer=is_discrete, steps=[1, 2, 5, 10]))
    ax.set(**{f"{which}lim": (grid[0], grid[-1])})
    if data[f"{which}_scale"].item() == "log":
        style.log_scale(ax, which)


def _draw_cases(ax: Axes, data: xr.Dataset) -> style.Legend:
    legend: style.Legend = []
    for k, name in enumerate(data["true"].values):
        in_class = data["case_class"].values == k
        colour = style.action_colour(k, data.sizes["true"])
        look: style.Look = {"color": colour, "marker": style.marker(k), "linestyle": "none"}
        x, y = data["case_x"].values[in_class], data["case_y"].values[in_class]
        ax.plot(x, y, markersize=3, markeredgewidth=0, alpha=0.75, **look)
        legend.append((name, Line2D([], [], markersize=5, **look)))
    return legend


def _draw_regions(ax: Axes, data: xr.Dataset) -> style.Legend:
    """Only actions that name no class need a legend of their own."""
    classes = data.sizes["true"]
    legend: style.Legend = []
    for action, paths in region_paths(data["oracle"].values).items():
        tint = style.tint(style.action_colour(action, classes), _TINT)
        for path in paths:
            in_units = Path(_in_units(data, np.asarray(path.vertices)), path.codes)
            ax.add_patch(PathPatch(in_units, facecolor=tint, linewidth=0, zorder=0))
        if action >= classes:
            legend.append((data["action"].values[action], Patch(color=tint)))
    return legend


def _draw_boundaries(ax: Axes, data: xr.Dataset) -> style.Legend:
    legend: style.Legend = []
    for name, actions, dashes in zip(
        data["rule"].values, data["fitted"].values, cycle(_DASHES), strict=False
    ):
        look: style.Look = {"color": style.INK, "linewidth": 1.2, "linestyle": dashes}
        lines = [_in_units(data, line) for line in boundary_lines(actions)]
        ax.add_collection(LineCollection(lines, **look))
        legend.append((name, Line2D([], [], **look)))
    return legend


def _in_units(data: xr.Dataset, points: Floats) -> Floats:
    """From (column, row) on the grid to (x, y)."""
    x, y = data["x"].values, data["y"].values
    columns, rows = points.T
    return np.column_stack(
        [np.interp(columns, np.arange(len(x)), x), np.interp(rows, np.arange(len(y)), y)]
    )


def _draw_patterns(ax: Axes, data: xr.Dataset) -> style.Legend:
    x, y, chances, actions = (data[f"pattern_{f}"].values for f in ("x", "y", "chance", "oracle"))
    area_of_all = min(_MOST_AREA / chances.max(), _ALL_AREAS / chances.sum())
    areas = np.maximum(area_of_all * chances, _LEAST_AREA)
    legend: style.Legend = []
    for action in np.unique(actions):
        taken = actions == action
        look: style.Look = {"color": style.action_colour(action, data.sizes["true"]), "marker": "s"}
        ax.scatter(x[taken], y[taken], areas[taken], alpha=0.8, linewidths=0, **look)
        legend.append((data["action"].values[action], Line2D([], [], linestyle="none", **look)))
    fitted_actions = data["pattern_fitted"].values
    for name, fitted, marker in zip(
        data["rule"].values, fitted_actions, cycle("x+1"), strict=False
    ):
        differs = fitted != actions
        (marks,) = ax.plot(x[differs], y[differs], marker, color=style.INK, markersize=5)
        legend.append((name, marks))
    return legend
