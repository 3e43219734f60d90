"""One look for every figure, applied to its own axes and never to Matplotlib's settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, ScalarFormatter
from rich.cells import cell_len

from bayessim.plots.lettering import BASE_FONT, families_for, literal, literals

SIZE = (4.8, 3.7)  # inches; small enough that the text can be read at the width of a phone
INK, MUTED, FAINT = "#222222", "#6b6b6b", "#e6e6e6"
# Okabe and Ito's palette and then Paul Tol's, both safe for colour-blind readers.
_OKABE_ITO = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_CLASSES = (*_OKABE_ITO, "#332288", "#999933", "#882255", "#ddcc77")
_RULES = ("#332288", "#cc6677", "#117733", "#c9a227", "#aa4499", "#44aa99", "#882255", "#6699cc")
_EXTRAS = ("#777777", "#333333", "#aaaaaa")
_MARKERS = "o^sDvPX<>*h"
_LEGEND_CELLS, _MOST_ENTRIES = 56, 16


def action_colour(index: int, classes: int) -> str:
    """Classes take colours in order, and other actions such as `refer` take greys."""
    palette, index = (_CLASSES, index) if index < classes else (_EXTRAS, index - classes)
    return palette[index % len(palette)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def rule_look(index: int) -> dict[str, Any]:
    return {"color": _RULES[index % len(_RULES)], "marker": marker(index), "markersize": 5}


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=SIZE, layout="constrained")[1]


def log_scale(ax: Axes, which: str) -> None:
    """A log axis labelled in plain numbers. Call it after drawing, when the range is known."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    decades = np.ptp(np.log10(axis.get_view_interval()))
    steps = (1,) if decades > 2.6 else (1, 2, 5) if decades > 0.8 else (1, 1.5, 2, 3, 4, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps, numticks=7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def name_ticks(ax: Axes, which: str, names: Sequence[Any], most: int = 20) -> None:
    """Names at 0, 1, ...: thinned when they are many, and slanted when they would collide."""
    places = range(0, len(names), -(-len(names) // most))
    texts = literals([names[at] for at in places], 16)
    crowded = which == "x" and (max(map(cell_len, texts)) + 1) * len(texts) > 40
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    (ax.xaxis if which == "x" else ax.yaxis).set_ticks(places, texts, **slant if crowded else {})


def finish(
    ax: Axes,
    x: str,
    y: str,
    legend: Sequence[tuple[Any, Artist | tuple[Artist, ...]]] = (),
    grid: str | None = "both",
) -> Axes:
    """Label the axes, put the legend above them, and choose fonts that hold every character."""
    ax.set_xlabel(literal(x, 50), fontsize=10, color=INK)
    ax.set_ylabel(literal(y, 36), fontsize=10, color=INK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(which="both", labelsize=9, color=MUTED, labelcolor=INK)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        _full_ticks(axis)
    ax.grid(False)
    if grid:
        ax.grid(axis=grid, color=FAINT, linewidth=0.6)  # type: ignore[arg-type]
    if (unlisted := len(legend) - _MOST_ENTRIES + 1) > 1:
        legend = [*legend[:-unlisted], (f"and {unlisted} more", Line2D([], [], linestyle="none"))]
    if legend:
        _legend(ax, legend)
    _set_fonts(ax)
    return ax


def _full_ticks(axis: Axis) -> None:
    """Each tick says its value in full; a shared factor would hide behind the legend."""
    if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
        formatter.set_useOffset(False)
        if not 1e-4 < np.abs(axis.get_view_interval()).max() < 1e6:
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.12g}"))
            axis.set_major_locator(MaxNLocator(3))


def _set_fonts(ax: Axes) -> None:
    for text in ax.findobj(lambda artist: isinstance(artist, Text)):
        words = text.get_text()  # type: ignore[attr-defined]
        text.set(fontfamily=BASE_FONT if words.isascii() else families_for(words), usetex=False)


def _legend(ax: Axes, entries: Sequence[tuple[Any, Any]]) -> None:
    labels = [literal(name) for name, _ in entries]
    rows = next(n for n in range(1, len(labels) + 1) if _width(labels, n) <= _LEGEND_CELLS)
    spacing: Mapping[str, Any] = {"handlelength": 1.4, "handletextpad": 0.4, "columnspacing": 1.0}
    ax.legend(
        [handle for _, handle in entries],
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=-(-len(labels) // rows),
        fontsize=9,
        frameon=False,
        borderaxespad=0.2,
        borderpad=0.1,
        labelspacing=0.3,
        **spacing,
    )


def _width(labels: list[str], rows: int) -> int:
    """In characters, of a legend with this many rows."""
    columns = np.array_split(list(map(cell_len, labels)), -(-len(labels) // rows))
    return sum(column.max() + 6 for column in columns)
