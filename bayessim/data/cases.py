"""Which rows are one case: copies of a row, or the rows of one subject.

Rows are joined wherever they share a subject or all their features, and the cases are the
connected components of that graph.
"""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bayessim.data.dataset import Dataset
from bayessim.data.identifiers import row_patterns
from bayessim.numerics.arrays import Bools, Ints

_COARSE_VALUES = 20
# True copies agree on the label. If more repeated rows than this do not, they are coincidences.
_MOST_DISAGREEMENT = 0.05
_NEARLY_ALL = 0.9
_COLUMNS_TRIED = 8
_MOST_WITH_NEIGHBOURS = 0.1
_MOST_STEPS_APART = 5
_MOST_TIMES_THE_USUAL = 5  # how much more often than its class's median row a row may be copied
_FEWEST_FOR_A_MEDIAN = 5


def cases_of(data: Dataset, join_copies: bool = True) -> tuple[Ints, list[str]]:
    """Each row's case (n,), counted from 0, and notes on what was joined."""
    links = {
        f"share their {name!r} with an earlier row": pd.factorize(column)[0]
        for name, column in data.subjects.items()
    }
    if join_copies:
        links["repeat an earlier row"] = _copies(data, _patterns(data))
    rows = np.arange(len(data))
    case: Ints = rows
    notes = []
    for how, codes in links.items():
        first = _first_sharing(codes)
        own_cases = np.count_nonzero(first == rows)  # if nothing else joined rows
        if own_cases == len(data):
            continue
        repeats = f"{len(data) - own_cases:,} of {len(data):,} rows {how}"
        joined = components(np.r_[rows, rows], np.r_[_first_sharing(case), first], len(data))
        # Crossed columns, such as readers and books, would chain nearly all rows into one case.
        fewest_cases = max(min(case.max() + 1, own_cases) / 2, 2)
        if joined.max() + 1 < fewest_cases:
            notes.append(f"{repeats}, but too few cases would remain if they shared a fold.")
        else:
            case = joined
            notes.append(f"{repeats}; such repeats were kept in one fold.")
    return case, notes


def components(starts: Ints, ends: Ints, rows: int) -> Ints:
    """The connected component (rows,) of each row, given the two ends of every edge."""
    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(rows, rows))
    return connected_components(graph, directed=False)[1]


def originals(data: Dataset) -> Bools:
    """The rows that are not copies of an earlier one.

    Keeping a doubtful copy in its twin's fold does no harm, but dropping it thins out the common
    patterns. So no row counts as a copy here if rows are so coarse that they coincide by chance.
    """
    pattern = _patterns(data)
    if _shows_coincidences(data, pattern):
        return np.ones(len(data), dtype=bool)
    codes = _copies(data, pattern)
    repeated = pd.DataFrame({"copy": codes, "label": data.labels}).duplicated().to_numpy()
    return (codes < 0) | ~repeated


def _first_sharing(codes: Ints) -> Ints:
    """For each row, the first row with its code. A code of -1 is shared with none."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, np.arange(len(codes)), first[inverse])


def _patterns(data: Dataset) -> Ints:
    """A code (n,) that rows with the same features share."""
    return pd.factorize(row_patterns(data.features))[0]


def _shows_coincidences(data: Dataset, pattern: Ints) -> bool:
    """Whether different cases in this table often have the same features."""
    return _labels_disagree(data.labels, pattern) or _repeats_have_neighbours(data, pattern)


def _repeats_have_neighbours(data: Dataset, pattern: Ints) -> bool:
    """Whether rows that recur often have a neighbour, which differs in one coarse column.

    Where chance makes rows equal, it makes more of them nearly equal. Copying does not.
    """
    _, first, size = np.unique(pattern, return_index=True, return_counts=True)
    if size.max() == 1:
        return False
    distinct = data.features.iloc[first]
    if distinct.shape[1] == 1:  # then neighbours are the next values on a grid
        if not data.numeric:
            return True
        steps = np.diff(np.sort(distinct.dropna().to_numpy().ravel()))
        return len(steps) == 0 or bool(np.median(steps) < _MOST_STEPS_APART * steps.min())
    has_neighbour = np.zeros(len(distinct), dtype=bool)
    for name in distinct.nunique().nlargest(_COLUMNS_TRIED).index:
        shares_the_rest = row_patterns(distinct.drop(columns=name)).duplicated(keep=False)
        value_is_coarse = distinct[name].duplicated(keep=False)
        has_neighbour |= (shares_the_rest & value_is_coarse).to_numpy()
    return bool(has_neighbour[size > 1].mean() > _MOST_WITH_NEIGHBOURS)


def _labels_disagree(labels: Ints, pattern: Ints) -> bool:
    """Whether rows with the same features often differ in their label."""
    repeated = np.bincount(pattern) > 1
    labels_seen = pd.Series(labels).groupby(pattern).nunique().to_numpy()
    return bool((labels_seen[repeated] > 1).sum() > _MOST_DISAGREEMENT * repeated.sum())


def _copies(data: Dataset, pattern: Ints) -> Ints:
    """A code that a row shares with its copies, or -1 where its features recur by chance."""
    return np.where(_recurs_by_chance(data, pattern), -1, pattern)


def _recurs_by_chance(data: Dataset, pattern: Ints) -> Bools:
    """Rows whose features are so coarse that different cases are bound to share them.

    Holding all of those out together would hide a whole cell of the table from the learners.
    """
    size = np.bincount(pattern)
    if size.max() == 1:
        return np.zeros(len(data), dtype=bool)
    common = size[pattern] >= max(10, len(data) / 200)
    coarse = (data.features[data.numeric].nunique() <= _COARSE_VALUES).all()
    if not (coarse or _shows_coincidences(data, pattern)):
        return common & _stands_out(data.labels, pattern)
    codes = [pd.factorize(column)[0] + 1 for _, column in data.features.items()]
    shares = (np.bincount(code)[code] / len(data) for code in codes)
    # The zeros of one-hot columns follow from their 1, so they make a row no less likely.
    log_share = sum(np.log(share) * (share < _NEARLY_ALL) for share in shares)
    expected_if_independent = len(data) * np.exp(log_share)
    return common | (expected_if_independent >= size[pattern] / 2)


def _stands_out(labels: Ints, pattern: Ints) -> Bools:
    """Rows (n,) that recur far more often than the rest of their class.

    Copying repeats a class's rows about equally. A row of zeros, gaps or detection limits is not
    a copy, but a value that many cases take.
    """
    size = np.bincount(pattern)
    usual = np.ones(len(labels))
    for label in np.unique(labels):
        sizes = size[np.unique(pattern[labels == label])]
        if len(sizes) >= _FEWEST_FOR_A_MEDIAN:
            usual[labels == label] = np.median(sizes)
    return size[pattern] > _MOST_TIMES_THE_USUAL * usual
