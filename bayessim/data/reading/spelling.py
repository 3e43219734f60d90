"""Names and levels that differ only in how they were typed, and the words that mark a gap."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.core.text import listing
from bayessim.numerics.arrays import Ints

type _Numbering = tuple[Ints, pd.CategoricalDtype]  # each text's level, and the levels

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
# Text that differs in nearly every row is no set of levels, and its letter case may matter.
_FEWEST_IDENTIFIERS, _IDENTIFIER_SHARE = 1000, 0.9
_FEW_TEXTS = 32
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")
# ASCII, and the Latin, Greek, Cyrillic, Japanese, Chinese and Korean letters that are composed.
_TIDY_CHARACTERS = (
    " -~\u00a1-\u02ff\u0388-\u0482\u3041-\u3096\u30a1-\u30ff\u4e00-\u9fff\uac00-\ud7a3"
)
_MAY_BE_UNTIDY = rf"[^{_TIDY_CHARACTERS}]|^ | $|  |\.0+$"  # `tidy` changes no other text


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
    column: Any, notes: list[str], gaps: Sequence[str] = ALWAYS_GAPS, name: str = ""
) -> pd.Categorical:
    """Sorted levels, each under its commonest spelling, of a Series or of Arrow text.

    Declared levels stay, even if unused. `name` is for the notes.
    """
    codes, written = _factorised(column)
    numbering = None
    if len(written) <= _FEW_TEXTS:
        numbering = _numbering_of_few(tuple(written.to_pylist()), tuple(gaps))
    if numbering is None:
        texts = _tidied_or_null(written, gaps)
        names_each_row = len(texts) > max(_FEWEST_IDENTIFIERS, _IDENTIFIER_SHARE * len(codes))
        if not names_each_row:
            texts = _merged(texts, codes, name, notes)
        numbering = _numbering(texts)
    level_of_text, levels = numbering
    return pd.Categorical.from_codes(level_of_text[codes], dtype=levels, validate=False)


@lru_cache(maxsize=1024)
def _numbering_of_few(written: tuple[str, ...], gaps: tuple[str, ...]) -> _Numbering | None:
    """A survey's columns repeat the same answers. None if their counts must settle a spelling."""
    texts = _tidied_or_null(pa.array(written, pa.large_string()), gaps)
    keys = _rough_keys(texts).drop_null()
    return _numbering(texts) if len(pc.unique(keys)) == len(keys) else None


def _tidied_or_null(written: pa.Array, gaps: Sequence[str]) -> pa.Array:
    texts = _tidied(written)
    is_gap = pc.is_in(texts, pa.array(gaps, texts.type))
    if not is_gap.true_count:
        return texts
    return pc.if_else(pc.and_not(is_gap, pc.match_substring(written, QUOTED)), None, texts)


def _numbering(texts: pa.Array) -> _Numbering:
    order = _natural_order(texts)[: len(texts) - texts.null_count]
    levels = pc.run_end_encode(texts.take(order))
    # The code of a gap, -1, finds the spare -1 at the end.
    level_of_text = np.full(len(texts) + 1, -1)
    run_lengths = np.diff(levels.run_ends, prepend=0)
    level_of_text[order] = np.arange(len(run_lengths)).repeat(run_lengths)
    return level_of_text, pd.CategoricalDtype(pd.Index(levels.values.to_pandas()))


def _factorised(column: Any) -> tuple[Ints, pa.Array]:
    """Codes (n,), -1 where missing, and the text of each distinct value."""
    if isinstance(column, pa.ChunkedArray):
        encoded = column.dictionary_encode().combine_chunks()
        indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        return indices.to_numpy(), encoded.dictionary.cast(pa.large_string())
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes.astype(np.intp), column.array.categories
    else:
        codes, values = pd.factorize(column)
    is_text = isinstance(values.dtype, pd.ArrowDtype | pd.StringDtype) and values.dtype.type is str
    written = pa.array(values.array if is_text else map(str, values.tolist()), pa.large_string())
    return codes, written.combine_chunks() if isinstance(written, pa.ChunkedArray) else written


def _tidied(texts: pa.Array) -> pa.Array:
    """`tidy` of each text, called only on the few that it may change."""
    is_suspect = pc.match_substring_regex(texts, _MAY_BE_UNTIDY)
    if not is_suspect.true_count:
        return texts
    changed = pa.array(map(tidy, texts.filter(is_suspect).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, is_suspect, changed)


def _rough_keys(texts: pa.Array) -> pa.Array:
    """Equal where `_key` is, and seldom elsewhere, but found for all the texts at once."""
    folded = pc.utf8_lower(pc.utf8_upper(pc.utf8_normalize(texts, "NFKC")))
    spaced = pc.replace_substring(pc.replace_substring(folded, "ß", "ss"), "_", " ")
    return pc.ascii_rtrim(spaced, ".")


def _merged(texts: pa.Array, codes: Ints, name: Any, notes: list[str]) -> pa.Array:
    """Each text under the commonest spelling of its key."""
    keys = _rough_keys(texts).dictionary_encode()
    if len(keys.dictionary) == len(keys) - keys.null_count:
        return texts
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    by_text = keys.indices.to_pandas()
    shares_key = (by_text.duplicated(keep=False) & by_text.notna()).to_numpy()
    clashing = texts.filter(shares_key).to_pylist()
    totals: Counter[str] = Counter()
    for text, count in zip(clashing, counts[shares_key].tolist(), strict=True):
        totals[text] += count
    spelling = _commonest(totals)
    changes = [f"{text!r} as {usual!r}" for text, usual in spelling.items() if text != usual]
    if changes:
        notes.append(f"In {name!r}, read {listing(changes)}.")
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
    """The order that puts numbers first, by their value, then words, and then gaps."""
    by_text = pc.sort_indices(levels)
    is_number = pc.match_substring_regex(levels, r"^-?\d+(\.\d+)?$")
    if not is_number.true_count:
        return by_text.to_numpy()
    values = pc.cast(pc.if_else(is_number, levels, None), pa.float64())
    return by_text.take(pc.sort_indices(values.take(by_text))).to_numpy()
