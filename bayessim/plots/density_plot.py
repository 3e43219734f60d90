"""The classes along one axis: their densities, or a table's rows against its fitted model."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bayessim.core import InputError, Seed
from bayessim.core.errors import suggest
from bayessim.figure_data import density_data, table_fit_data
from bayessim.numerics.arrays import Bools, Floats
from bayessim.plots import style
from bayessim.plots.sources import Source, data_of

_SHADE = 0.4
_MOST_BARS = 6
_FEW_POINTS = 40  # only a discrete feature has fewer
_STRIP_BOTTOM, _STRIP_TOP = -0.055, -0.02  # in heights of the tallest curve
_LABEL_WIDTH = 0.2  # of the axes, for a threshold's value


@dataclass(frozen=True)
class _ClassCurve:
    name: str
    colour: str
    heights: Floats
    misnamed: Bools  # where the rule names another class


def densities(
    source: Source, feature: str | None = None, *, rng: Seed = 0, ax: Axes | None = None
) -> Axes:
    """p_k f_k(x), the thresholds, and a strip of the decisions. Shaded areas sum to the TPM.

    Parameters
    ----------
    source : Problem, Population or xarray.DataTree
        A problem, or the results of a run, which hold the picture of their first cell.
    feature : str, optional
        The column to draw. By default two classes with several features are drawn along their
        log odds, and more classes along the first column.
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
    >>> bs.plots.densities(problem).get_ylabel()
    'prior × density'
    """
    data = data_of(source, "densities", lambda problem: density_data(problem, feature, rng))
    ax, x, decisions = style.axes(ax), data["x"].values, data["decision"].values
    classes, top = data.sizes["true"], _ceiling(data["weighted"].values)
    steps = len(x) // 2  # a discrete feature has a point at each edge of each value
    draw = _draw_bars if steps * classes <= _MOST_BARS else _draw_curves
    legend = draw(ax, x, _class_curves(data))
    for action in np.unique(decisions):
        colour, taken = style.action_colour(action, classes), decisions == action
        strip = ax.fill_between(x, _STRIP_BOTTOM * top, _STRIP_TOP * top, taken, color=colour, lw=0)
        if action >= classes:
            legend.append((data["action"].values[action], strip))
    ax.set(xlim=(x[0], x[-1]), ylim=(_STRIP_BOTTOM * top, 1.25 * top))
    has_levels = data.sizes["code"] > 0
    if data["x_scale"].item() == "log":
        style.log_scale(ax, "x")
    elif has_levels:
        style.name_ticks(ax, "x", data["level"].values.tolist())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=len(x) < _FEW_POINTS))
    for threshold in data["threshold"].values:
        ax.axvline(threshold, 0, 0.84, color=style.INK, linewidth=0.8, linestyle="--")
    if not has_levels:
        _write_thresholds(ax, data["threshold"].values)
    legend.append(("errors", Patch(color=style.MUTED, alpha=_SHADE, linewidth=0)))
    return style.finish(ax, data["x_label"].item(), data["y_label"].item(), legend, grid=None)


def _class_curves(data: xr.Dataset) -> list[_ClassCurve]:
    classes, decisions = data.sizes["true"], data["decision"].values
    return [
        _ClassCurve(
            name,
            style.action_colour(k, classes),
            heights=data["weighted"].values[:, k],
            misnamed=(decisions != k) & (decisions < classes),
        )
        for k, name in enumerate(data["true"].values)
    ]


def _draw_curves(ax: Axes, x: Floats, curves: list[_ClassCurve]) -> style.Legend:
    legend: style.Legend = []
    for curve in curves:
        (line,) = ax.plot(x, curve.heights, color=curve.colour, linewidth=1.8)
        shade: style.Look = {"color": curve.colour, "alpha": _SHADE, "linewidth": 0}
        ax.fill_between(x, curve.heights, where=curve.misnamed.tolist(), **shade)
        legend.append((curve.name, line))
    return legend


def _draw_bars(ax: Axes, x: Floats, curves: list[_ClassCurve]) -> style.Legend:
    """With their numbers, since the bar of a rare class is too low to see."""
    starts, ends = x[::2], x[1::2]
    slots = (ends - starts) / (len(curves) + 0.5)
    legend: style.Legend = []
    for k, curve in enumerate(curves):
        fills = [(curve.colour, _SHADE if wrong else 0) for wrong in curve.misnamed[::2]]
        outline: style.Look = {"edgecolor": curve.colour, "linewidth": 1.5}
        centres = starts + (k + 0.75) * slots
        bars = ax.bar(centres, curve.heights[::2], 0.88 * slots, color=fills, **outline)
        number_format = "%.3g" if len(starts) * len(curves) <= 4 else "%.2g"
        ax.bar_label(bars, fmt=number_format, padding=2, fontsize=style.TEXT_SIZE)
        legend.append((curve.name, Patch(fill=False, **outline)))
    return legend


def _ceiling(heights: Floats) -> float:
    """The peak; or where a density has a pole, a few times the height of nearly all the rest."""
    tallest = heights.max(axis=1)[np.isfinite(heights).all(axis=1)]
    return float(min(tallest.max(), 4 * np.quantile(tallest, 0.967))) or 1.0


def _write_thresholds(ax: Axes, thresholds: Floats) -> None:
    """On two rows, leaving out any that neither row has room for."""
    to_scale = ax.xaxis.get_transform().transform
    low, high = to_scale(np.array(ax.get_xlim()))
    widths_from_zero = max(abs(low), abs(high)) / (high - low)
    digits = 4 + int(np.log10(widths_from_zero + 1))
    places = np.clip((to_scale(thresholds) - low) / (high - low), 0.09, 0.91)
    last_places = {0.85: -np.inf, 0.925: -np.inf}  # by the height of the row
    for threshold, place in zip(thresholds, places, strict=True):
        free = [height for height, last in last_places.items() if place - last >= _LABEL_WIDTH]
        if free:
            text = f"{threshold:.{digits}g}"
            ax.text(place, free[0], text, ha="center", size=style.TEXT_SIZE, transform=ax.transAxes)
            last_places[free[0]] = place


def table_fit(
    source: Source, feature: str | None = None, *, rng: Seed = 0, ax: Axes | None = None
) -> Axes:
    """Histograms of a table's rows in each class, under those of the model fitted to them.

    Parameters
    ----------
    source : Problem, Population or xarray.DataTree
        A population from `from_data`, a problem on one, or the results of a run of one.
    feature : str, optional
        One of the four columns that the model fits worst; by default the worst of all.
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
    >>> population = bs.from_data("experiments/data/pima.csv", "diabetes", features=["glu", "age"])
    >>> bs.plots.table_fit(population).get_xlabel()
    'age'
    """
    data = data_of(source, "table_fit", lambda problem: table_fit_data(problem.population, rng))
    columns = data["column"].values.tolist()
    if feature not in (None, *columns):
        raise InputError(
            f"{feature!r} is not among those fitted worst. {suggest(feature, columns)}"
        )
    name = feature or columns[0]
    data = data.sel(column=name).dropna("edge").dropna("bin")
    ax, edges = style.axes(ax), data["edges"].values
    centres = (edges[1:] + edges[:-1]) / 2
    legend: style.Legend = []
    for k, class_name in enumerate(data["true"].values):
        colour = style.action_colour(k, data.sizes["true"])
        ax.stairs(data["observed"].values[k], edges, fill=True, color=colour, alpha=0.3)
        ax.plot(centres, data["fitted"].values[k], color=colour, linewidth=1.8)
        legend.append((class_name, Patch(color=colour, linewidth=0)))
    legend.append(("table", Patch(color=style.MUTED, alpha=0.3, linewidth=0)))
    legend.append(("model", Line2D([], [], color=style.MUTED, linewidth=1.8)))
    ax.locator_params(axis="x", nbins=5)
    return style.finish(ax, name, "share of the class", legend, grid=None)
