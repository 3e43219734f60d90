"""A family of models that we fit to a table ourselves, and so can fit again to part of it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from bayessim.core import InputError, Population
from bayessim.data.cases import originals
from bayessim.data.dataset import Dataset
from bayessim.data.folds import Folds
from bayessim.fitting.fit import Fit, LogJoint, PosteriorDraw
from bayessim.numerics.arrays import Bools, Floats

_CHAINS, _DRAWS_PER_CHAIN = 4, 250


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
        used = originals(self.data)  # copies of a row are no further evidence
        return chains, count, self.sample(used, chains, count, rng)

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


def as_numbers(data: Dataset, columns: list[str]) -> Floats:
    """These columns as an array (n, d), with levels counted from 0."""
    levels = data.levels
    series = [data.features[name] for name in columns]
    numbers = [column.cat.codes if column.name in levels else column for column in series]
    return np.column_stack(numbers).astype(float)
