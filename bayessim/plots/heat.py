"""A table of numbers as coloured cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from bayessim.numerics.arrays import Floats
from bayessim.plots import style

_MOST_ROWS, _MOST_CHARACTERS = 12, 52  # that still leave room for digits in the cells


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
    style.name_ticks(ax, "x", columns, most=12)
    style.name_ticks(ax, "y", rows, most=14)
    texts = _texts(values, _MOST_CHARACTERS // len(columns) - 1) if len(rows) <= _MOST_ROWS else []
    size = 9 if len(columns) < 7 else 8
    for (row, column), text in zip(np.ndindex(values.shape), texts, strict=False):
        dark = np.ma.filled(norm(values[row, column]), 0) > 0.6
        colour = "white" if dark else style.INK
        ax.text(column, row, text, ha="center", va="center", fontsize=size, color=colour)
    if not texts:
        bar = ax.figure.colorbar(image, ax=ax, pad=0.02)
        bar.outline.set_visible(False)
        style.finish(bar.ax, "", label, grid=None)


def _texts(values: Floats, room: int) -> list[str]:
    """Three digits if they fit, then two, then hundredths; nothing if even those do not."""
    formats = [lambda v: f"{v:.3g}", lambda v: f"{v:.2g}"]
    if np.nanmax(values, initial=0) > 0.1:
        formats += [lambda v: f"{v:.3f}", lambda v: f"{v:.2f}".removeprefix("0")]
    for write in formats:
        texts = ["" if np.isnan(v) else write(v) if v else "0" for v in values.ravel()]
        if max(map(len, texts)) <= room:
            return texts
    return []
