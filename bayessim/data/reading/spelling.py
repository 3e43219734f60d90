"""Names and levels that differ only in how they were typed, and the words that mark a gap."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import Ints

ALWAYS_GAPS = ("", "?", "NaN", "nan", "#N/A", "<NA>")
# In quotes, or in a source that has gaps of its own, these are levels: NA is also North America.
GAPS_UNLESS_QUOTED = ("NA", "N/A", "n/a", "N/a", "na", "NULL", "null")
TEXT_GAPS = (*ALWAYS_GAPS, *GAPS_UNLESS_QUOTED)
# An invisible character that a reader puts before such a word if it stood in quotes.
QUOTED = "\u2060"
# These are levels in a column of words.
_GAPS_AMONG_NUMBERS = ("None", "none", "-", "--", ".", "–", "—", "Na", "NAN", "Null")
NUMERIC_GAPS = frozenset(
    [*TEXT_GAPS, *(QUOTED + word for word in GAPS_UNLESS_QUOTED), *_GAPS_AMONG_NUMBERS]
)

# Short answers whose letter case means nothing.
_CASELESS = {"no", "y", "n", "m", "f", "t"}
_SHORTEST_WORD = 3
_SLIP_SHARE = 0.05
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")
# Only text that matches these can be changed by `tidy`, or by `_key` beyond its letter case.
_MAY_BE_UNTIDY = r"[^ -~]|^ | $|  |\.0+$"
_MAY_HAVE_OTHER_KEY = r"[^ -~]|_|\.$"


def tidy(value: Any) -> str:
    """Text with composed accents and single spaces; a whole number has no decimals."""
    text = unicodedata.normalize("NFC", str(value)).replace("\u200b", "").replace(QUOTED, "")
    return _WHOLE_NUMBER.sub(r"\1", " ".join(text.split()))


def _key(text: str) -> str:
    """What all the spellings of a name share."""
    folded = tidy(unicodedata.normalize("NFKC", text)).casefold().replace("_", " ")
    return folded.removesuffix(".") or folded


class Spellings:
    """Known names, to be found however they are typed."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = dict.fromkeys(known)
        self._by_key: dict[str, list[str]] = {}

    def matching(self, name: Any) -> str | None:
        """The known name that is `name`, or else the only one that is `name` typed another way."""
        name = tidy(name)
        if name in self._known:
            return name
        if not self._by_key:
            for known in self._known:
                self._by_key.setdefault(_key(known), []).append(known)
        alike = self._by_key.get(_key(name), [])
        return alike[0] if len(alike) == 1 else None

    def named(self, name: Any, what: str = "column") -> str:
        """As `matching`, for a name that must exist."""
        found = self.matching(name)
        if found is None:
            raise InputError(f"There is no {what} {str(name)!r}. {suggest(name, self._known)}")
        return found


def matching(name: Any, known: Iterable[str]) -> str | None:
    return Spellings(known).matching(name)


def named(name: Any, known: Iterable[str], what: str = "column") -> str:
    return Spellings(known).named(name, what)


def as_levels(
    column: pd.Series, notes: list[str], gaps: Sequence[str] = ALWAYS_GAPS
) -> pd.Categorical:
    """Sorted levels, each under its commonest spelling. Declared levels stay, even if unused."""
    codes, written = _factorised(column)
    texts = _changed_where(written, _MAY_BE_UNTIDY, tidy, written)
    is_marker = pc.is_in(texts, pa.array(gaps, texts.type))
    is_gap = pc.and_not(is_marker, pc.match_substring(written, QUOTED))
    texts = pc.if_else(is_gap, None, texts)

    keys = _changed_where(texts, _MAY_HAVE_OTHER_KEY, _key, pc.ascii_lower(texts))
    some_share_a_key = pc.count_distinct(keys).as_py() < len(keys) - keys.null_count
    if some_share_a_key:
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        texts = _merged(texts, keys, counts, column.name, notes)

    encoded = texts.dictionary_encode()
    order = _natural_order(encoded.dictionary)
    levels = pd.Index(encoded.dictionary.take(order).to_numpy(zero_copy_only=False), dtype=object)
    # In each look-up the code of a gap, -1, finds the -1 at the end.
    level_of_text = np.append(np.argsort(order), -1)[encoded.indices.fill_null(-1).to_numpy()]
    return pd.Categorical.from_codes(np.append(level_of_text, -1)[codes], levels)


def _factorised(column: pd.Series) -> tuple[Ints, pa.Array]:
    """Codes (n,), -1 where missing, and the text of each distinct value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes.astype(np.intp), column.array.categories
    else:
        codes, values = pd.factorize(column)
    is_text = isinstance(values.dtype, pd.ArrowDtype | pd.StringDtype) and values.dtype.type is str
    written = pa.array(values.array if is_text else map(str, values.tolist()), pa.large_string())
    return codes, written.combine_chunks() if isinstance(written, pa.ChunkedArray) else written


def _changed_where(
    texts: pa.Array, pattern: str, change: Callable[[str], str], otherwise: pa.Array
) -> pa.Array:
    """`change` of the texts that match, which are few as a rule, and `otherwise` for the rest."""
    matches = pc.match_substring_regex(texts, pattern).fill_null(False)
    changed = pa.array([change(text) for text in texts.filter(matches).to_pylist()], texts.type)
    return pc.replace_with_mask(otherwise, matches, changed)


def _merged(texts: pa.Array, keys: pa.Array, counts: Ints, name: Any, notes: list[str]) -> pa.Array:
    """Each text under the commonest spelling of its key."""
    by_text = keys.to_pandas()
    shares_key = (by_text.duplicated(keep=False) & by_text.notna()).to_numpy()
    clashing = texts.filter(shares_key).to_pylist()
    totals: Counter[str] = Counter()
    for text, count in zip(clashing, counts[shares_key].tolist(), strict=True):
        totals[text] += count
    spelling = _commonest(totals)
    changes = [f"{text!r} as {usual!r}" for text, usual in spelling.items() if text != usual]
    if changes:
        notes.append(f"In {name!r}, read {', '.join(changes[:5])}.")
    usual = pa.array([spelling[text] for text in clashing], texts.type)
    return pc.replace_with_mask(texts, pa.array(shares_key), usual)


def _commonest(counts: Counter[str]) -> dict[str, str]:
    """The spelling that each text is to be read as."""
    usual_by_key: dict[str, str] = {}
    spelling = {}
    for text, count in counts.most_common():
        key = _key(text)
        usual = usual_by_key.setdefault(key, text)
        # In short codes such as AA, Aa and aa, case is the meaning, unless it is a rare slip.
        is_short = len(key) < _SHORTEST_WORD and key not in _CASELESS
        is_code = is_short and text.casefold() == usual.casefold()
        is_lone = count == 1 and counts[usual] > 3
        is_slip = is_lone or count <= _SLIP_SHARE * counts[usual]
        spelling[text] = text if is_code and not is_slip else usual
    return spelling


def _natural_order(levels: pa.Array) -> Ints:
    """The order that puts numbers first, by their value, and then words."""
    is_number = pc.match_substring_regex(levels, r"^-?\d+(\.\d+)?$")
    values = pc.cast(pc.if_else(is_number, levels, None), pa.float64())
    by_text = pc.sort_indices(levels)
    return by_text.take(pc.sort_indices(values.take(by_text))).to_numpy()
