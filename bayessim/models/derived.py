"""A base for populations whose densities are formulas, and are not read from a graph."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayessim.core import BestPosterior, InputError, OracleKind, Population, Source
from bayessim.core.checks import Priors
from bayessim.models.layout import LaidOutPopulation, Layout
from bayessim.numerics.arrays import Floats, Ints


class DerivedPopulation(LaidOutPopulation):
    """By default its oracle is exact, and its label depends on its features."""

    def __init__(self, layout: Layout, sources: tuple[Source, ...]) -> None:
        super().__init__(layout)
        self.sources = sources

    @property
    def best_posterior(self) -> BestPosterior:
        return BestPosterior(OracleKind.EXACT, self.log_joint)

    @property
    def density_cost(self) -> int:
        return 1

    def with_priors(self, priors: Priors) -> Population:
        raise InputError("This label depends on the features, so the model sets its priors.")

    def draw_labels(self, n: int, rng: np.random.Generator) -> Ints:
        return rng.choice(len(self.classes), n, p=self.priors)

    def _fingerprint_of(self, *parts: Any) -> str:
        """A hash of the names, and of these texts and arrays."""
        digest = hashlib.sha256(repr((self.classes, self.columns)).encode())
        for part in parts:
            array = np.asarray(part)
            digest.update(repr(array.shape).encode() + array.tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class NarrowedSource:
    """Some of the columns of another source."""

    source: Source
    kept: Ints

    @property
    def dimension(self) -> int:
        return self.source.dimension

    @property
    def pymc_cost(self) -> float:
        return self.source.pymc_cost

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._narrowed(*self.source.draw(n, rng))

    def draw_by_pymc(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._narrowed(*self.source.draw_by_pymc(n, rng))

    def transport(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._narrowed(*self.source.transport(normals, rng))

    def _narrowed(self, rows: Floats, labels: Ints) -> tuple[Floats, Ints]:
        return rows[:, self.kept], labels
