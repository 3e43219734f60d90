"""Names and levels that differ only in how they were typed."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import InputError
from bayessim.core.errors import suggest

MISSING = ("", "?", "NA", "N/A", "n/a", "N/a", "na", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
_CASELESS = {"no", "y", "n", "m", "f", "t"}
_SLIP_SHARE = 0.05


def tidy(value: Any) -> str:
    """Text with composed accents and single spaces; a whole number has no decimals."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).replace("\u200b", "").split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _key(text: str) -> str:
    folded = tidy(unicodedata.normalize("NFKC", text)).casefold().replace("_", " ")
    return folded.removesuffix(".") or folded


def matching(name: Any, known: Iterable[str]) -> str | None:
    """The known name that is `name`, or else the only one that is `name` typed another way."""
    known, name = list(known), tidy(name)
    if name in known:
        return name
    alike = [other for other in known if _key(other) == _key(name)]
    return alike[0] if len(alike) == 1 else None


def named(name: Any, known: Iterable[str], what: str = "column") -> str:
    """As `matching`, for a name that must exist."""
    known = list(known)
    if (found := matching(name, known)) is None:
        raise InputError(f"There is no {what} {str(name)!r}. {suggest(name, known)}")
    return found


def as_levels(column: pd.Series, notes: list[str]) -> pd.Categorical:
    """Sorted levels, each under its commonest spelling."""
    codes, values = pd.factorize(column)
    texts = [tidy(value) for value in values.tolist()]
    counts: dict[str, int] = {}
    for text, count in zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True):
        if text not in MISSING:
            counts[text] = counts.get(text, 0) + count
    spelling = _commonest(counts)
    if merged := [f"{text!r} as {usual!r}" for text, usual in spelling.items() if text != usual]:
        notes.append(f"In {column.name!r}, read {', '.join(merged[:5])}.")
    levels = pd.Index(sorted(set(spelling.values()), key=_natural_order), dtype=object)
    places = levels.get_indexer([*map(spelling.get, texts), None])
    return pd.Categorical.from_codes(places[codes], levels)


def _commonest(counts: dict[str, int]) -> dict[str, str]:
    first: dict[str, str] = {}
    spelling = {}
    for text in sorted(counts, key=lambda text: -counts[text]):
        usual = first.setdefault(key := _key(text), text)
        # In short codes such as AA, Aa and aa, case is the meaning, unless it is a rare slip.
        code = len(key) < 3 and key not in _CASELESS and text.casefold() == usual.casefold()
        slip = counts[text] <= _SLIP_SHARE * counts[usual] or counts[text] == 1 < counts[usual] - 2
        spelling[text] = text if code and not slip else usual
    return spelling


def _natural_order(text: str) -> tuple[float, str]:
    return (float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else np.inf), text
