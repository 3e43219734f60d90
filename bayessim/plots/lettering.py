"""Users' names as figure text: literal, short enough to fit, and in a font that has them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from noto_cjk_sans_jp_regular import FONT_PATH
from rich.cells import cell_len, set_cell_size

BASE_FONT = "DejaVu Sans"


def literal(name: Any, width: int = 22) -> str:
    """`$` starts no formula. A long name loses its middle, since ends tell names apart."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    if cell_len(text) > width:
        tail = set_cell_size(text[::-1], width // 3)[::-1]
        text = f"{set_cell_size(text, width - width // 3 - 1).rstrip()}…{tail.lstrip()}"
    return text.replace("$", r"\$")


def literals(names: Sequence[Any], width: int) -> list[str]:
    """As `literal`, but where shortened names would look alike, what they share goes first."""
    texts = list(map(str, names))
    if len({literal(text, width) for text in texts}) < len(set(texts)):
        head, tail = _shared(texts), _shared([text[::-1] for text in texts])
        start, cut = max(head - 3, 0), max(tail - 2, 0)
        texts = [f"{'…' * bool(start)}{t[start : len(t) - cut]}{'…' * bool(cut)}" for t in texts]
    return [literal(text, width) for text in texts]


def _shared(texts: list[str]) -> int:
    """How many characters they all begin with."""
    differ = (len(set(column)) > 1 for column in zip(*texts, strict=False))
    return [*differ, True].index(True)


def families_for(text: str) -> list[str]:
    """The base font, then one for each character that it lacks."""
    missing = sorted(c for c in set(text) if c.isprintable() and ord(c) not in _characters(_base()))
    return list(dict.fromkeys([BASE_FONT, *filter(None, map(_family_with, missing))]))


@cache
def _base() -> str:
    return font_manager.findfont(BASE_FONT)


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # Matplotlib's list of fonts can outlive the files
        return frozenset()


@cache
def _fonts() -> list[font_manager.FontEntry]:
    """Ours, which has Korean, Chinese and Japanese, then the machine's regular faces."""
    font_manager.fontManager.addfont(str(FONT_PATH))
    *installed, ours = font_manager.fontManager.ttflist
    regular = [font for font in installed if font.style == "normal" and font.weight == 400]
    usable = [font for font in regular if "last resort" not in font.name.lower()]
    return [ours, *sorted(usable, key=lambda font: ("Sans" not in font.name, font.name))]


def _family_with(character: str) -> str | None:
    return next((font.name for font in _fonts() if ord(character) in _characters(font.fname)), None)
