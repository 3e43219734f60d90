"""Columns of numbers, whichever mark they use for decimals and thousands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayessim.core import InputError
from bayessim.data.reading.spelling import NUMERIC_GAPS, QUOTED
from bayessim.numerics.arrays import Bools, Floats

_OTHER_MARK = {".": ",", ",": "."}
# A number with the decimal mark {0}, whose thousands may be parted by {1}, a space or a quote.
_NUMBER = r"^[+-]?((\d+|[1-9]\d{{0,2}}([{1} ']\d{{3}})+)([{0}]\d*)?|[{0}]\d+)([eE][+-]?\d+)?$"
_WITH_UNIT = (
    r"^(?P<before>[$€£¥₩]?) ?(?P<number>[+-]?\d(?:[\d.,]*\d)?) ?(?P<after>[\pL%°/$€£]*[23]?)$"
)
# Fewer distinct values are levels if they carry a unit, as 2-door does, or mix with words.
_MEASURED_LEVELS = 12
_MOST_UNITS = 3  # more endings than this are codes, such as the seat 12A
_LEAST_LEVEL_SHARE = 0.05
_CODE = r"^\pL.*\d|^\d+\pL+\d"  # such as PC 17599 or 12B34
_FEWEST_CODES = 2
_FIRST_CELLS, _SAMPLE_CELLS = 8, 256
_LIKE_A_NUMBER = re.compile(r"\W*\d")
_DATE = re.compile(r"\d[-:/]\d")


@dataclass(frozen=True, eq=False)
class Numerals:
    """A column of text that is mostly numbers."""

    name: str
    rows: pd.Index
    written: Any  # Arrow text, as in the file
    text: Any  # the same, trimmed, and null in the gaps
    plain: Floats | None = None  # its values, if all are written as a program would

    @classmethod
    def of(cls, name: str, rows: pd.Index, written: Any, gaps: Sequence[str]) -> Self | None:
        """None for a column of words or codes. `gaps` are markers besides the usual ones."""
        plain = _plain_numbers(written)
        if plain is not None:
            return cls(name, rows, written, text=written, plain=plain)
        if not gaps and _is_plainly_words(written):
            return None

        text = pc.utf8_trim_whitespace(written)
        if not pc.all(pc.string_is_ascii(text)).as_py():
            text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
        markers = pa.array([*NUMERIC_GAPS, *gaps], written.type)
        text = pc.if_else(pc.is_in(text, markers), None, text)
        numerals = cls(name, rows, written, text, _plain_numbers(text))
        if numerals.plain is not None:
            return numerals
        if numerals._is_mostly_numbers:
            return None if numerals._is_codes else numerals
        numerals = replace(numerals, text=_without_unit(text))
        return numerals if numerals._is_mostly_numbers else None

    @cached_property
    def _readable_with(self) -> dict[str, Bools]:
        """For each decimal mark, the cells that it can read, gaps included."""
        return {
            mark: _matches(self.text, _NUMBER.format(mark, other), in_gaps=True)
            for mark, other in _OTHER_MARK.items()
        }

    @cached_property
    def _is_word(self) -> Bools:
        return ~self._readable_with["."] & ~self._readable_with[","]

    @property
    def _filled_count(self) -> int:
        return len(self.text) - self.text.null_count

    @property
    def _is_mostly_numbers(self) -> bool:
        return self._filled_count > 0 and 2 * int(self._is_word.sum()) <= self._filled_count

    @property
    def _is_codes(self) -> bool:
        """True if its words are no slips: codes like a ticket's, or common levels like 5more."""
        words = self.text.filter(self._is_word)
        if not len(words):
            return False
        if _matches(pc.unique(words), _CODE, in_gaps=False).sum() >= _FEWEST_CODES:
            return True
        rarest = pc.min(pc.value_counts(words).field("counts")).as_py()
        has_few_values = pc.count_distinct(self.text).as_py() <= _MEASURED_LEVELS
        has_fractions = _matches(self.text, r"\d[.,]\d*[1-9]", in_gaps=False).any()
        is_common = rarest > 1 and rarest >= _LEAST_LEVEL_SHARE * self._filled_count
        return has_few_values and is_common and not has_fractions

    @property
    def mark(self) -> str | None:
        """The decimal mark that more cells call for, or None when either will do."""
        with_point, with_comma = self._readable_with["."].sum(), self._readable_with[","].sum()
        if with_point == with_comma:
            return None
        return "." if with_point > with_comma else ","

    def values(self, mark: str | None) -> Floats:
        """With no `mark`, 1.234 has decimals and 1,234 is refused."""
        if self.plain is not None and mark != ",":
            return self.plain
        if mark is None:
            ambiguous = _matches(self.text, ",", in_gaps=False) & self._readable_with["."]
            if ambiguous.any():
                remedy = "say which mark is the decimal one (--decimal)"
                raise self._fault(ambiguous, f"which can be read in two ways; {remedy}")
            mark = "."
        if not self._readable_with[mark].all():
            remedy = (
                "correct it, name it as a gap (--missing), "
                "or call the column categorical (--categorical)"
            )
            cause = f"among numbers like {self._example(mark)}; {remedy}"
            raise self._fault(~self._readable_with[mark], cause)
        text = self.text
        for thousands_mark in (_OTHER_MARK[mark], " ", "'"):
            text = pc.replace_substring(text, thousands_mark, "")
        return pc.replace_substring(text, mark, ".").cast(pa.float64()).to_numpy()

    def _example(self, mark: str) -> str:
        numbers = self.text.filter(self._readable_with[mark]).drop_null()
        return numbers[0].as_py() if len(numbers) else f"1{mark}5"

    def _fault(self, faulty: Bools, cause: str) -> InputError:
        first = int(faulty.argmax())
        cell = self.written[first].as_py().replace(QUOTED, "").strip()[:60]
        return InputError(f"Row {self.rows[first]} has {cell!r} in {self.name!r}, {cause}.")


def _plain_numbers(text: Any) -> Floats | None:
    """The values, if there are some and every cell is a finite number with no frills, or a gap."""
    try:
        if len(text) > _SAMPLE_CELLS:  # Arrow is slow on each word, and goes on to the last cell
            text[:_FIRST_CELLS].cast(pa.float64())
        values = text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    finite = np.count_nonzero(np.isfinite(values))
    filled = len(text) - text.null_count
    return values if filled > 0 and finite == filled else None


def _is_plainly_words(written: Any) -> bool:
    """True if a sample has next to no numbers, which saves looking at every cell."""
    sample = written
    if len(written) > _SAMPLE_CELLS:
        sample = written.take(_sample_positions(len(written)))
    counts = pc.value_counts(sample.drop_null())
    filled = numbers = 0
    for written_cell, count in zip(*(each.to_pylist() for each in counts.flatten()), strict=True):
        cell = written_cell.strip()
        if cell not in NUMERIC_GAPS:
            filled += count
            if _LIKE_A_NUMBER.match(cell) and not _DATE.search(cell):
                numbers += count
    return 2 * filled > len(sample) and 10 * numbers < filled


@lru_cache(maxsize=1)
def _sample_positions(count: int) -> pa.Array:
    return pa.array(np.random.default_rng(0).integers(count, size=_SAMPLE_CELLS))


def _matches(text: Any, pattern: str, in_gaps: bool) -> Bools:
    return pc.match_substring_regex(text, pattern).fill_null(in_gaps).to_numpy(zero_copy_only=False)


def _without_unit(text: Any) -> Any:
    """The numbers alone where they carry the commonest unit; other cells are left as they are."""
    if pc.count_distinct(text).as_py() <= _MEASURED_LEVELS:
        return text
    before, number, after = pc.extract_regex(text, _WITH_UNIT).flatten()
    units = pc.binary_join_element_wise(before, after, pa.scalar("", text.type))
    counts = units.to_pandas().value_counts()
    if counts.empty or len(counts) > _MOST_UNITS:
        return text
    return pc.if_else(pc.equal(units, counts.index[0]).fill_null(False), number, text)
