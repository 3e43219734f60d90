"""A family of models that we fit to a table ourselves, and so can fit again to part of it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from bayessim.core import InputError, Population
from bayessim.data.cases import cases_of, originals
from bayessim.data.dataset import Dataset
from bayessim.data.folds import Folds
from bayessim.fitting.fit import Fit, LogJoint, PosteriorDraw
from bayessim.numerics.arrays import Bools, Floats

_CHAINS, _DRAWS_PER_CHAIN = 4, 250
_FEWEST_SUBJECTS = 10  # in each class


class Family(Fit):
    """A fit that can be repeated on some of the rows, which the mask `used` (n,) picks."""

    fold_count: int  # how many refits a check can afford

    @abstractmethod
    def point_fit(self, used: Bools, rng: np.random.Generator) -> Population:
        """The population at the best single values of the parameters."""

    @abstractmethod
    def sample(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[PosteriorDraw]:
        """The posterior: the first draw of each chain, then the second, and so on."""

    def refitted_rule(self, used: Bools, rng: np.random.Generator) -> LogJoint:
        return self.point_fit(used, rng).log_joint

    def population(self, rng: np.random.Generator) -> Population:
        return self.point_fit(np.ones(len(self.data), dtype=bool), rng)

    def draws(
        self, chains: int | None, count: int | None, rng: np.random.Generator
    ) -> tuple[int, int, Iterator[PosteriorDraw]]:
        chains, count = chains or _CHAINS, count or _DRAWS_PER_CHAIN
        return chains, count, self.sample(_independent_rows(self.data), chains, count, rng)

    def held_out(
        self, population: Population, draws: Sequence[PosteriorDraw], rng: np.random.Generator
    ) -> tuple[LogJoint, Bools]:
        """By k-fold cross-validation."""
        mistakes = []
        for test in Folds.of(self.data, self.fold_count, rng).tests:
            try:
                rule = self.refitted_rule(~test, rng)
            except InputError:  # without this fold a class is too small
                continue
            predicted = rule(self.rows[test]).argmax(axis=1)
            mistakes.append(predicted != self.data.labels[test])
        if not mistakes:
            raise InputError(
                "The table has too few rows to fit the model with any held out; add rows."
            )
        return population.log_joint, np.concatenate(mistakes)


def _independent_rows(data: Dataset) -> Bools:
    """Those (n,) that the posterior counts: no copies, and one row at random from each subject.

    With very few subjects that would leave nothing to fit, so then all their rows count.
    """
    case, _ = cases_of(data, join_copies=False)
    distinct = originals(data)
    order = np.random.default_rng(0).permutation(np.flatnonzero(distinct))
    one_of_each = np.zeros(len(data), dtype=bool)
    one_of_each[order[np.unique(case[order], return_index=True)[1]]] = True
    subjects = np.bincount(data.labels[one_of_each], minlength=len(data.classes))
    return one_of_each if subjects.min() >= _FEWEST_SUBJECTS else distinct


def as_numbers(data: Dataset, columns: list[str]) -> Floats:
    """These columns as an array (n, d), with levels counted from 0."""
    levels = data.levels
    series = [data.features[name] for name in columns]
    numbers = [column.cat.codes if column.name in levels else column for column in series]
    return np.column_stack(numbers).astype(float)
