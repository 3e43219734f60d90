"""Every cell of a sweep in one figure: the nested loop plot of Rücker and Schwarzer.

The cells stand side by side, in the order in which nested loops over the axes would visit them.
Under the results, a staircase for each axis shows its value in each cell.
"""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayessim.core import InputError
from bayessim.plots import style
from bayessim.plots.lettering import literal
from bayessim.plots.sources import oracle_label, whole_run
from bayessim.plots.sweeps import (
    Line,
    cross_failures,
    drawing_order,
    legend_name,
    lines_of,
    spans_decades,
    values_by_rule,
)
from bayessim.study.results.layout import axes_of
from bayessim.study.results.names import title_of
from bayessim.study.sweep import value_name

INCHES_A_STAIRCASE = 0.36
_INCHES_FOR_RESULTS = 1.9
_MOST_MARKERS = 30
_CAPTION_WIDTH = 42


def nested_loop(
    results: xr.DataTree,
    quantity: str = "ecm",
    n_train: int | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A quantity in every cell of a sweep, above a staircase for each axis.

    There is a line for the Bayes rule and for each classifier. A cross marks a mean that leaves
    out failed fits.

    Parameters
    ----------
    results : xarray.DataTree
        What `run` or `load_results` gives.
    quantity : str, default "ecm"
        "ecm", "tpm", "bayes_error", "regret", or a measure that the study asked for.
    n_train : int, optional
        The classifiers' training size; by default the largest.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayessim as bs
    >>> import pymc as pm
    >>> def normals(shift, spread=1):
    ...     classes = {"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(shift, spread)}
    ...     return bs.from_distributions(classes)
    >>> sweep = {"shift": [1, 2], "spread": [1, 3]}
    >>> results = bs.run(bs.Study(normals, simulation={"draws": 4000}, sweep=sweep))
    >>> [text.get_text() for text in bs.plots.nested_loop(results).texts]
    ['shift: 1, 2', 'spread: 1, 3']
    """
    axes = axes_of(whole_run(results))
    loops = {axis: labels for axis, labels in axes.items() if len(labels) > 1}
    if not loops:
        raise InputError("A nested loop plot needs a sweep with more than one cell.")
    orders = {axis: drawing_order(labels) for axis, labels in axes.items()}
    by_rule = values_by_rule(results, quantity, n_train)
    by_rule = {name: data.isel(orders).transpose(*axes) for name, data in by_rule.items()}
    lines = lines_of(by_rule, oracle_label(results))

    ax = style.axes(ax)
    cells = np.arange(lines[0].data["value"].size)
    legend = [_draw_steps(ax, cells, line) for line in lines]
    legend += cross_failures(ax, cells, lines)
    if spans_decades(np.array([line.data["value"].values for line in lines])):
        style.log_scale(ax, "y")
    style.finish(ax, f"the {len(cells):,} cells of the sweep", title_of(quantity), legend, "y")

    stairs_inches = INCHES_A_STAIRCASE * len(loops)
    stairs_share = stairs_inches / (stairs_inches + _INCHES_FOR_RESULTS)
    _make_room_below(ax, stairs_share)
    height = stairs_share / len(loops)
    positions = np.unravel_index(cells, [len(labels) for labels in loops.values()])
    for depth, (axis, labels) in enumerate(loops.items()):
        bottom = stairs_share - (depth + 1) * height
        in_order = [labels[index] for index in orders[axis]]
        _draw_staircase(ax, axis, in_order, positions[depth], bottom, height)
    ax.set(xlim=(-0.5, len(cells) - 0.5), xticks=[])
    return ax


def _draw_steps(ax: Axes, cells: np.ndarray, line: Line) -> tuple[str, Any]:
    """Each cell is a level step, so that one between two empty cells still shows."""
    edges = np.column_stack([cells - 0.5, cells + 0.5]).ravel()
    values = line.data["value"].values.ravel()
    steps_look: style.Look = line.look | {"marker": "", "linewidth": 1.2}
    points_look: style.Look = line.look | {"linestyle": "none", "markersize": 4}
    (steps,) = ax.plot(edges, values.repeat(2), **steps_look)
    if len(cells) > _MOST_MARKERS:
        return legend_name(line), steps
    (points,) = ax.plot(cells, values, **points_look)
    return legend_name(line), (steps, points)


def _make_room_below(ax: Axes, share: float) -> None:
    """Lowers the axis so that this share of it is free, and has no ticks."""
    low, high = ax.get_ylim()
    ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
    scale = ax.yaxis.get_transform()
    scaled_low, scaled_high = scale.transform(np.array([low, high]))
    lowered = scaled_high - (scaled_high - scaled_low) / (1 - share)
    ax.set_yticks(ticks)
    ax.set_ylim(scale.inverted().transform(np.array([lowered]))[0], high)


def _draw_staircase(
    ax: Axes, axis: str, labels: list[Any], steps: np.ndarray, bottom: float, height: float
) -> None:
    """Within a band of the axes, with the axis's name and values above it."""
    levels = bottom + height * (0.08 + 0.36 * steps / (len(labels) - 1))
    edges = np.arange(len(steps) + 1) - 0.5
    look: style.Look = {"color": style.MUTED, "linewidth": 0.9, "drawstyle": "steps-post"}
    ax.plot(edges, [*levels, levels[-1]], transform=ax.get_xaxis_transform(), scaley=False, **look)
    names = [value_name(label) for label in labels]
    caption = f"{axis}: {', '.join(names)}"
    if len(caption) > _CAPTION_WIDTH and len(names) > 2:
        caption = f"{axis}: {names[0]}, …, {names[-1]}"
    text = literal(caption, _CAPTION_WIDTH)
    ax.text(0.015, bottom + 0.56 * height, text, transform=ax.transAxes, **style.text_look(text))
