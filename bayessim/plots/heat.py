"""A table of numbers as coloured cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from bayessim.numerics.arrays import Floats
from bayessim.plots import style

_MOST_ROWS, _MOST_CHARACTERS = 10, 36  # that still leave room for digits in the cells
_DARK = 0.6  # on the colour scale; from here on, text is white


def heat_map(
    ax: Axes,
    values: Floats,
    rows: Sequence[Any],
    columns: Sequence[Any],
    label: str,
    norm: Normalize,
) -> None:
    """Cells hold their numbers where there is room; otherwise a colour bar gives them."""
    image = ax.imshow(values, cmap="Blues", norm=norm, aspect="auto", interpolation="none")
    style.name_ticks(ax, "x", columns, most=10)
    style.name_ticks(ax, "y", rows, most=12)
    texts = _texts(values, room=_MOST_CHARACTERS // len(columns) - 1)
    if texts is None or len(rows) > _MOST_ROWS:
        bar = ax.figure.colorbar(image, ax=ax, pad=0.02)
        bar.outline.set_visible(False)
        style.finish(bar.ax, "", label, grid=None)
        return
    for (row, column), text in zip(np.ndindex(values.shape), texts, strict=True):
        is_dark = np.ma.filled(norm(values[row, column]), 0) > _DARK
        colour = "white" if is_dark else style.INK
        ax.text(column, row, text, ha="center", va="center", size=style.TEXT_SIZE, color=colour)


def _texts(values: Floats, room: int) -> list[str] | None:
    """The numbers in the most precise format that fits `room` characters, if any does."""
    formats = [".3g", ".2g"]
    if np.nanmax(values, initial=0) > 0.1:
        formats += [".3f", ".2f"]
    for spec in formats:
        texts = ["" if np.isnan(value) else format(value, spec) for value in values.ravel()]
        if max(map(len, texts)) <= room:
            return texts
    return None
