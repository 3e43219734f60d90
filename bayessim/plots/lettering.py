"""Users' names as figure text: literal, short enough to fit, and in a font that has them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from rich.cells import cell_len, set_cell_size

BASE_FONT = "DejaVu Sans"
_REGULAR_WEIGHT = 400
_CONTEXT = 2  # shared characters kept on each side of the part that differs


def literal(name: Any, width: int = 22) -> str:
    """Text in which `$` starts no formula. A long name loses its middle, since ends differ most."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if cell_len(text) > width:
        tail_width = width // 3
        head = set_cell_size(text, width - tail_width - 1).rstrip()
        tail = set_cell_size(text[::-1], tail_width)[::-1].lstrip()
        text = f"{head}…{tail}"
    return text.replace("$", r"\$")


def literals(names: Sequence[Any], width: int) -> list[str]:
    """As `literal`, but if shortened names would look alike, what they share is cut first."""
    texts = [str(name) for name in names]
    if len({literal(text, width) for text in texts}) < len(set(texts)):
        start = max(_shared_length(texts) - _CONTEXT, 0)
        cut = max(_shared_length([text[::-1] for text in texts]) - _CONTEXT, 0)
        before, after = "…" if start else "", "…" if cut else ""
        texts = [before + text[start : len(text) - cut] + after for text in texts]
    return [literal(text, width) for text in texts]


def _shared_length(texts: list[str]) -> int:
    """How many characters they all begin with."""
    for length, characters in enumerate(zip(*texts, strict=False)):
        if len(set(characters)) > 1:
            return length
    return min(map(len, texts))


def font_families(text: str) -> list[str]:
    """The base font, then a font of this machine for each character that the base lacks."""
    if text.isascii():
        return [BASE_FONT]
    in_base = _characters(font_manager.findfont(BASE_FONT))
    missing = sorted(c for c in set(text) if c.isprintable() and ord(c) not in in_base)
    others = [family for family in map(_family_with, missing) if family]
    return list(dict.fromkeys([BASE_FONT, *others]))


def _family_with(character: str) -> str | None:
    holders = (font for font in _regular_fonts() if ord(character) in _characters(font.fname))
    return next((font.name for font in holders), None)


@cache
def _regular_fonts() -> list[font_manager.FontEntry]:
    """Sans-serif ones first. Matplotlib's Last Resort font holds only placeholders."""
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal"
        and font.weight == _REGULAR_WEIGHT
        and "last resort" not in font.name.lower()
    ]
    return sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name))


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # Matplotlib's list of fonts can outlive the files
        return frozenset()
