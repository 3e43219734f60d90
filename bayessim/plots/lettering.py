"""Users' names as figure text: literal, short enough to fit, and in a font that has them."""

from collections import defaultdict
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
    """Text of at most this width, in which `$` starts no formula."""
    return _shortened(str(name), width).replace("$", r"\$")


def literals(names: Sequence[Any], width: int) -> list[str]:
    """As `literal`, for names that must not look alike."""
    return [literal(text, width) for text in shortened_apart(names, width)]


def shortened_apart(names: Sequence[Any], width: int) -> list[str]:
    """Names that would look alike without their middles keep the part where they differ."""
    texts = [str(name) for name in names]
    look_alikes: dict[str, set[str]] = defaultdict(set)
    for text in texts:
        look_alikes[_shortened(text, width)].add(text)
    short = {}
    for plain, alike in look_alikes.items():
        for text in alike:
            short[text] = plain if len(alike) == 1 else _telling_part(text, list(alike), width)
    return [short[text] for text in texts]


def _shortened(text: str, width: int) -> str:
    """A long text loses its middle, since ends differ most."""
    text = "".join(character if character.isprintable() else " " for character in text)
    if cell_len(text) <= width:
        return text
    tail_width = width // 3
    head = set_cell_size(text, width - tail_width - 1).rstrip()
    tail = set_cell_size(text[::-1], tail_width)[::-1].lstrip()
    return f"{head}…{tail}"


def _telling_part(text: str, alike: list[str], width: int) -> str:
    """Where `text` differs from the others, after as much of its opening as there is room for."""
    start = max(_shared_length(alike) - _CONTEXT, 0)
    cut = max(_shared_length([each[::-1] for each in alike]) - _CONTEXT, 0)
    part = text[start : len(text) - cut] + ("…" if cut else "")
    room = width - cell_len(part)
    opening = text[:start]
    if opening and cell_len(opening) > room:
        opening = set_cell_size(opening, max(room - 1, 0)).rstrip() + "…"
    return _shortened(opening + part, width)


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
