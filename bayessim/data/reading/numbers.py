"""Columns of numbers, whichever mark they use for decimals and thousands."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayessim.core import InputError
from bayessim.data.reading.spelling import MISSING
from bayessim.numerics.arrays import Bools, Floats

# These are levels in a column of words, but gaps in a column of numbers.
_GAPS = pa.array([*MISSING, "None", "none", "-", "--", ".", "–", "—", "Na", "NAN", "Null"])
_NUMBER = r"^[+-]?((\d+|[1-9]\d{{0,2}}([{1} ']\d{{3}})+)([{0}]\d*)?|[{0}]\d+)([eE][+-]?\d+)?$"
_OTHER = {".": ",", ",": "."}
_WITH_UNIT = (
    r"^(?P<before>[$€£¥₩]?) ?(?P<number>[+-]?\d(?:[\d.,]*\d)?) ?(?P<after>[\pL%°/$€£]*[23]?)$"
)
# Fewer distinct values with a unit, such as 2-door or 30s, are levels.
_MEASURED_LEVELS = 12


@dataclass(frozen=True)
class Numerals:
    """A column of text that is mostly numbers."""

    column: pd.Series
    text: pa.Array  # null in the gaps
    fits: dict[str, Bools]  # for each decimal mark, the cells that it can read

    @classmethod
    def of(cls, column: pd.Series) -> Self | None:
        """None for a column of words."""
        text = pc.utf8_trim_whitespace(pa.concat_arrays(column.array.__arrow_array__().chunks))
        if not pc.all(pc.string_is_ascii(text)).as_py():
            text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
        text = pc.if_else(pc.is_in(text, _GAPS), None, text)
        found = cls(column, text, _fits(text))
        if not found._mostly_numbers:
            text = _without_unit(text)
            found = cls(column, text, _fits(text))
        return found if found._mostly_numbers else None

    @property
    def _mostly_numbers(self) -> bool:
        words = (~self.fits["."] & ~self.fits[","]).sum()
        return max(2 * words, 1) <= len(self.text) - self.text.null_count

    @property
    def mark(self) -> str | None:
        """The decimal mark that more cells call for, or None when either will do."""
        lead = int(self.fits["."].sum() - self.fits[","].sum())
        return None if lead == 0 else "." if lead > 0 else ","

    def values(self, mark: str | None) -> Floats:
        """With no `mark`, 1.234 has decimals and 1,234 is refused."""
        if mark is None:
            for at in np.flatnonzero(_matches(self.text, ",", False) & self.fits["."])[:1]:
                remedy = "say which mark is the decimal one (--decimal)"
                raise self._fault(at, f"which can be read in two ways; {remedy}")
        mark = mark or "."
        for at in np.flatnonzero(~self.fits[mark])[:1]:
            remedy = "correct it, leave it empty, or call the column categorical (--categorical)"
            raise self._fault(at, f"among numbers like {self._example(mark)}; {remedy}")
        text = self.text
        for old, new in {_OTHER[mark]: "", " ": "", "'": "", mark: "."}.items():
            text = pc.replace_substring(text, old, new) if old != new else text
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)

    def _example(self, mark: str) -> str:
        return next(
            iter(self.text.filter(self.fits[mark]).drop_null()[:1].to_pylist()), f"1{mark}5"
        )

    def _fault(self, at: int, cause: str) -> InputError:
        column = self.column
        return InputError(
            f"Row {column.index[at]} has {column.iloc[at][:60]!r} in {column.name!r}, {cause}."
        )


def _matches(text: pa.Array, pattern: str, gap: bool) -> Bools:
    return pc.match_substring_regex(text, pattern).fill_null(gap).to_numpy(zero_copy_only=False)


def _fits(text: pa.Array) -> dict[str, Bools]:
    return {
        mark: _matches(text, _NUMBER.format(mark, other), True) for mark, other in _OTHER.items()
    }


def _without_unit(text: pa.Array) -> pa.Array:
    """The numbers alone where they carry the commonest unit; other cells are left as they are."""
    if pc.count_distinct(text).as_py() <= _MEASURED_LEVELS:
        return text
    parts = pc.extract_regex(text, _WITH_UNIT)
    before, number, after = parts.flatten()
    units = pc.binary_join_element_wise(before, after, pa.scalar("", text.type))
    counts = pd.Series(units.drop_null().to_pylist()).value_counts()
    if counts.empty or len(counts) > 3:  # many endings: codes, such as the seat 12A
        return text
    return pc.if_else(pc.equal(units, counts.index[0]).fill_null(False), number, text)
