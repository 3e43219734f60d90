"""What every model fitted to rows of data offers, however its posterior was found."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from bayessim.core import Population
from bayessim.data.dataset import Dataset
from bayessim.numerics.arrays import Bools, Floats

type LogJoint = Callable[[Floats], Floats]  # from rows (n, d) to a log joint density (n, K)


class PosteriorDraw(Protocol):
    """The population at one draw of the parameters: just enough of it to find its Bayes risk."""

    @property
    def priors(self) -> Floats: ...

    def points(self, n: int, rng: np.random.Generator) -> Floats:
        """Equally weighted rows that represent the features: n draws, or else every case."""

    def log_joint(self, rows: Floats) -> Floats: ...

    def analytic_population(self, priors: Floats | None) -> Population | None:
        """The population, under any priors given, if solving it is quicker than simulating it."""


class Fit(ABC):
    """A model together with the complete rows that it was fitted to."""

    name: str  # as in "the Gaussian model"
    data: Dataset
    rows: Floats  # (n, d), in the population's order of columns
    notes: tuple[str, ...] = ()
    has_smooth_points = False  # whether, under one seed, nearby draws give nearly the same points

    @abstractmethod
    def population(self, rng: np.random.Generator) -> Population:
        """The one population that stands for the fit."""

    @abstractmethod
    def draws(
        self, chains: int | None, count: int | None, rng: np.random.Generator
    ) -> tuple[int, int, Iterator[PosteriorDraw]]:
        """The number of chains, the number of draws in each, and a draw from each chain in turn."""

    @abstractmethod
    def held_out(
        self, population: Population, draws: Sequence[PosteriorDraw], rng: np.random.Generator
    ) -> tuple[LogJoint, Bools]:
        """The fitted rule, and whether it errs on each row when fitted without that row."""

    @property
    def fingerprint_bytes(self) -> bytes:
        """What the posterior depends on, beyond the population and the rows."""
        return b""
