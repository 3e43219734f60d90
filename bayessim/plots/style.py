"""One look for every figure, applied to its own axes and never to Matplotlib's settings."""

import textwrap
from collections.abc import Sequence
from math import ceil
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, ScalarFormatter
from rich.cells import cell_len

from bayessim.plots.lettering import font_families, literal, literals

type Legend = list[tuple[str, Artist | tuple[Artist, ...]]]
type Look = dict[str, Any]  # keywords of a Matplotlib line

# At the width of a phone, text of this size on a figure of this size is 11 pixels high.
SIZE, TEXT_SIZE = (4.1, 3.4), 9.5  # inches, points
INK, MUTED, FAINT = "#222222", "#6b6b6b", "#e6e6e6"
ALARM = "#b34700"
FAILURE_MARK: Look = {"marker": "x", "color": ALARM, "markersize": 8, "mew": 1.8, "ls": "none"}
# Okabe and Ito's palette and then Paul Tol's, both safe for colour-blind readers.
_OKABE_ITO = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_CLASS_COLOURS = (*_OKABE_ITO, "#332288", "#999933", "#882255", "#ddcc77")
_RULE_COLOURS = (
    *("#332288", "#cc6677", "#117733", "#c9a227"),
    *("#aa4499", "#44aa99", "#882255", "#6699cc"),
)
_GREYS = ("#777777", "#333333", "#aaaaaa")
_MARKERS = "o^sDvPX<>*h"
_MOST_LEGEND_ENTRIES = 16
# Room, in characters.
_LEGEND_WIDTH, _LEGEND_HANDLE_WIDTH = 47, 5
_X_LABEL_WIDTH, _Y_LABEL_WIDTH, _X_TICKS_WIDTH = 40, 34, 32


def action_colour(action: int, classes: int) -> str:
    """Classes take colours in order, and other actions such as `refer` take greys."""
    if action < classes:
        return _CLASS_COLOURS[action % len(_CLASS_COLOURS)]
    return _GREYS[(action - classes) % len(_GREYS)]


def tint(colour: str, strength: float) -> tuple[float, float, float]:
    """The colour thinned with white, from none of it at 0 to all of it at 1."""
    red, green, blue = (1 - strength + strength * channel for channel in to_rgb(colour))
    return red, green, blue


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def rule_look(index: int) -> Look:
    colour = _RULE_COLOURS[index % len(_RULE_COLOURS)]
    return {"color": colour, "marker": marker(index), "markersize": 5}


def text_look(text: str) -> Look:
    """For text that is added after `finish`."""
    return {"size": TEXT_SIZE, "color": INK, "fontfamily": font_families(text), "usetex": False}


def axes(ax: Axes | None) -> Axes:
    """The axes given, or else those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=SIZE, layout="constrained")[1]


def log_scale(ax: Axes, which: str) -> None:
    """A log axis labelled in plain numbers. Call it after drawing, when the range is known."""
    ax.set(**{f"{which}scale": "log"})
    axis = _axis(ax, which)
    decades = np.ptp(np.log10(axis.get_view_interval()))
    if decades > 2.2:
        steps: tuple[float, ...] = (1,)
    elif decades > 1.5:
        steps = (1, 3)
    elif decades > 0.7:
        steps = (1, 2, 5)
    else:
        steps = (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps, numticks=6))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def name_ticks(ax: Axes, which: str, names: Sequence[Any], most: int = 14, width: int = 14) -> None:
    """Names at 0, 1, ...: thinned when they are many, and slanted when they would collide."""
    places = range(0, len(names), ceil(len(names) / most))
    texts = literals([names[place] for place in places], width)
    look: Look = {}
    if which == "x" and (max(map(cell_len, texts)) + 1) * len(texts) > _X_TICKS_WIDTH:
        look = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    _axis(ax, which).set_ticks(places, texts, **look)


def finish(
    ax: Axes,
    x_label: str,
    y_label: str,
    legend: Legend | None = None,
    grid: Literal["both", "x", "y"] | None = "both",
) -> Axes:
    """Label the axes, put the legend above them, and choose fonts that hold every character."""
    ax.set_xlabel(literal(x_label, _X_LABEL_WIDTH), fontsize=TEXT_SIZE, color=INK)
    ax.set_ylabel(_on_two_lines(y_label, _Y_LABEL_WIDTH), fontsize=TEXT_SIZE, color=INK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(labelsize=TEXT_SIZE, color=MUTED, labelcolor=INK)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        _write_ticks_in_full(axis)
    ax.grid(False)
    if grid:
        ax.grid(axis=grid, color=FAINT, linewidth=0.6)
    if legend:
        _draw_legend(ax, legend)
    for text in ax.findobj(Text):
        text.set(fontfamily=font_families(text.get_text()), usetex=False)
    return ax


def _on_two_lines(label: str, width: int) -> str:
    """A long label is broken at a space before anything is cut from it."""
    if cell_len(label) <= width:
        return literal(label, width)
    first, *rest = textwrap.wrap(label, width, break_long_words=False) or [""]
    return "\n".join(literal(line, width) for line in (first, " ".join(rest)) if line)


def _axis(ax: Axes, which: str) -> Axis:
    return ax.xaxis if which == "x" else ax.yaxis


def _write_ticks_in_full(axis: Axis) -> None:
    """A factor shared by the ticks would hide behind the legend."""
    formatter = axis.get_major_formatter()
    if isinstance(formatter, ScalarFormatter):
        formatter.set_useOffset(False)
        if not 1e-4 < np.abs(axis.get_view_interval()).max() < 1e6:
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.12g}"))
            axis.set_major_locator(MaxNLocator(3))


def _draw_legend(ax: Axes, entries: Legend) -> None:
    if len(entries) > _MOST_LEGEND_ENTRIES:
        listed = entries[: _MOST_LEGEND_ENTRIES - 1]
        entries = [*listed, (f"and {len(entries) - len(listed)} more", Line2D([], [], ls="none"))]
    names = [name for name, _ in entries]
    labels = literals(names, _LEGEND_WIDTH - 10 if len(names) <= 3 else 18)
    columns = max(n for n in range(1, len(labels) + 1) if n == 1 or _fits_across(labels, n))
    ax.legend(
        [handle for _, handle in entries],
        labels,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=columns,
        fontsize=TEXT_SIZE,
        frameon=False,
        borderaxespad=0.2,
        borderpad=0.1,
        labelspacing=0.3,
        handlelength=1.3,
        handletextpad=0.4,
        columnspacing=0.9,
    )


def _fits_across(labels: list[str], columns: int) -> bool:
    widths = np.array_split([cell_len(label) for label in labels], columns)
    return sum(column.max() + _LEGEND_HANDLE_WIDTH for column in widths) <= _LEGEND_WIDTH
