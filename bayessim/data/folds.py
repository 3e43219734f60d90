"""Cross-validation folds that no case can cross: stratified group k-fold, or forward chaining."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.core import InputError
from bayessim.data.cases import cases_of, originals
from bayessim.data.dataset import Dataset
from bayessim.numerics.arrays import Bools, Floats, Ints

_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Folds:
    """Which rows each fit learns from, and which it is tested on."""

    fold: Ints  # (n,) the fold that holds each row out, or -1 for a row that is never tested
    trains: tuple[Bools, ...]  # for each fold, the rows (n,) to learn from
    case: Ints  # (n,) the same for rows that are copies, or of one subject
    notes: tuple[str, ...]

    @classmethod
    def of(cls, data: Dataset, count: int, rng: np.random.Generator) -> Self:
        """`count` folds stratified by class, or one for each case if the cases are fewer."""
        case, notes = cases_of(data)
        first_rows = np.unique(case, return_index=True)[1]
        if len(first_rows) < _FEWEST_ROWS:
            _check_distinct_rows(data)
        by_class = np.lexsort([rng.random(len(first_rows)), data.labels[first_rows]])
        # The cases are dealt out in turn, one class after another.
        fold = (np.argsort(by_class) % count)[case]
        trains = tuple(fold != held_out for held_out in range(fold.max() + 1))
        return cls(fold, trains, case, tuple(notes))

    @classmethod
    def in_time(cls, data: Dataset, times: Floats, count: int, rng: np.random.Generator) -> Self:
        """Folds over the later half of the rows, each learning only from earlier rows."""
        at_random = cls.of(data, count, rng)
        case = at_random.case
        starts = _block_starts(times, count)
        later = times >= starts[0]
        cases_span_time = np.isin(case[~later], case[later]).mean() > 0.5
        if cases_span_time or len(starts) == 1:
            # Blocks of time would leave little to learn from, so the later rows are split by case.
            fold = np.where(later, at_random.fold, -1)
            starts = np.full(count, starts[0])
        else:
            fold = np.searchsorted(starts, times, side="right") - 1
        used = np.unique(fold[later])
        trains = tuple(
            (times < starts[block]) & ~np.isin(case, case[fold == block]) for block in used
        )
        if len(used) < 2 or not all(train.any() for train in trains):
            raise InputError("Too few cases are earlier or later than the rest to test in time.")
        fold = np.where(later, np.searchsorted(used, fold), -1)
        return cls(fold, trains, case, at_random.notes)

    @property
    def tests(self) -> list[Bools]:
        """For each fold, the rows (n,) that it holds out."""
        return [self.fold == fold for fold in range(len(self.trains))]

    @property
    def tested(self) -> Bools:
        """The rows (n,) that some fold holds out."""
        return self.fold >= 0

    @property
    def effective_rows(self) -> float:
        return effective_rows(self.case[self.tested])


def effective_rows(case: Ints) -> float:
    """Kish's effective sample size, if the rows of a case were all alike."""
    return len(case) ** 2 / float((np.bincount(case) ** 2).sum())


def _block_starts(times: Floats, count: int) -> Floats:
    """When each of up to `count` blocks begins. Some rows are earlier than the first."""
    if times.min() == times.max():
        raise InputError("Every row has the same time, so none is later than another.")
    starts = np.unique(np.quantile(times, np.linspace(0.5, 1, count + 1)[:-1], method="higher"))
    starts = starts[starts > times.min()]
    return starts if len(starts) else np.unique(times)[1:2]


def _check_distinct_rows(data: Dataset) -> None:
    distinct = originals(data).sum()
    if distinct < _FEWEST_ROWS:
        raise InputError(
            f"The table has {distinct} distinct rows; held-out error needs {_FEWEST_ROWS}."
        )
