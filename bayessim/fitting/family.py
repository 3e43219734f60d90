"""What a model of a table must offer."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from bayessim.core import Population
from bayessim.data.dataset import Dataset
from bayessim.numerics.arrays import Bools, Floats, Ints


class Drawn(Protocol):
    """A posterior draw: as much of a `Population` as it takes to find the Bayes rule's risk."""

    @property
    def priors(self) -> Floats: ...

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]: ...

    def log_joint(self, rows: Floats) -> Floats: ...


class Family(Protocol):
    """A model bound to a table of complete rows. `used` (n,) picks the rows to learn from."""

    name: str  # as in "the Gaussian model"
    data: Dataset
    rows: Floats  # (n, d), in the populations' order of columns
    notes: tuple[str, ...]
    folds: int  # how many refits a check can afford

    def point(self, used: Bools, rng: np.random.Generator) -> Population:
        """The population at the best single values of the parameters."""

    def draws(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[Drawn]:
        """The posterior: the first draw of each chain, then the second, and so on."""


def coded(data: Dataset, columns: list[str]) -> Floats:
    """These columns as numbers, with levels counted from 0."""
    series, levels = (data.features[name] for name in columns), data.levels
    return np.column_stack([c.cat.codes if c.name in levels else c for c in series]).astype(float)
