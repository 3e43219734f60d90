"""The joint distribution of a class label and a row of features."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from bayessim.core.checks import Priors, generator, whole_number
from bayessim.core.errors import InputError
from bayessim.core.limits import check_limit
from bayessim.core.oracle import BestPosterior
from bayessim.core.rows import as_rows
from bayessim.core.structure import Structure
from bayessim.numerics.arrays import Bools, Floats, Ints, softmax

type Seed = int | np.random.SeedSequence | np.random.Generator | None


class Source(Protocol):
    """A stratum to draw from: one class, or everything when the label depends on the features."""

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Rows (n, d) and class indices (n,), by our own batched evaluation of the PyMC graph."""

    def draw_by_pymc(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """As `draw`, by `pm.draw` itself: slow, but a witness to everything else here."""

    @property
    def pymc_cost(self) -> float:
        """Roughly the operations that `draw_by_pymc` runs for a row."""

    @property
    def dimension(self) -> int:
        """How many standard normals `transport` takes for a row."""

    def transport(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """As `draw`, by inverse CDFs from normals (n, dimension); `rng` serves what has none."""

    def steerable(self) -> "Source":
        """The same, with slow inverse CDFs too, so that the normals decide more of a row."""


class Population(ABC):
    """Classes, their priors, and the features of a case, flattened into numeric columns.

    Build one with `from_distributions` or `from_model`.
    """

    classes: tuple[str, ...]
    columns: tuple[str, ...]  # a vector feature x gives x[0], x[1], ...
    features: Mapping[str, Ints]  # the columns of each feature
    discrete: Bools  # (d,) columns that take separate values in every class
    levels: Mapping[str, tuple[str, ...]]  # names for the codes 0, 1, ... of some columns
    sources: tuple[Source, ...]

    @property
    @abstractmethod
    def priors(self) -> Floats:
        """(K,) in class order."""

    @property
    @abstractmethod
    def model(self) -> Any:
        """The `pm.Model` of one case."""

    @property
    @abstractmethod
    def structure(self) -> Structure:
        """The form of the class densities, for methods that can use it."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of the names, graph and parameter values; the same in every process."""

    @property
    @abstractmethod
    def best_posterior(self) -> BestPosterior:
        """What the oracle decides from: exact, bounded or learned."""

    @property
    @abstractmethod
    def density_cost(self) -> int:
        """Densities evaluated for one row and class: many where latents are integrated out."""

    @abstractmethod
    def log_joint(self, rows: Floats) -> Floats:
        """log p_k f_k(x), shape (n, K), for a float array (n, d); or raises `NoDensity`."""

    @abstractmethod
    def with_priors(self, priors: Priors) -> "Population":
        """The same class densities under other priors."""

    @abstractmethod
    def select(self, names: Sequence[str]) -> "Population":
        """The population seen through these features or columns alone."""

    @abstractmethod
    def with_latent_draws(self, count: int, rng: np.random.Generator) -> "Population":
        """The population whose sampled latents take only `count` values, drawn from their prior."""

    @property
    def untransformed(self) -> "Population":
        """The population before one-to-one maps of its features, with the same Bayes risk."""
        return self

    @property
    def stratified(self) -> bool:
        """True when each class can be drawn from directly."""
        return len(self.sources) > 1

    def shares_densities_with(self, other: "Population") -> bool:
        """True for the population itself and for its `with_priors` copies."""
        return self.sources is other.sources

    def sample(self, n: int, rng: Seed = None) -> tuple[Floats, Any]:
        """Cases drawn from the model: features (n, d) and class names (n,)."""
        n = whole_number(n, "n", least=0)
        check_limit("sampled values", n * len(self.columns))
        rows, labels = self.draw(n, generator(rng))
        return rows, np.array(self.classes)[labels]

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """As `sample`, with class indices in place of names."""
        if not self.stratified:
            return self.sources[0].draw(n, rng)
        labels = self.draw_labels(n, rng)
        rows = np.empty((n, len(self.columns)))
        for k in np.flatnonzero(np.bincount(labels)):
            members = np.flatnonzero(labels == k)
            rows[members] = self.draw_class(int(k), len(members), rng)
        return rows, labels

    @abstractmethod
    def draw_labels(self, n: int, rng: np.random.Generator) -> Ints:
        """Class indices (n,) from the priors."""

    def draw_class(self, k: int, n: int, rng: np.random.Generator) -> Floats:
        """Rows (n, d) of class k."""
        if self.stratified:
            return self.sources[k].draw(n, rng)[0]
        expected_draws = n / max(self.priors[k], 1e-300)
        check_limit("sampled values", expected_draws * len(self.columns))
        kept = [np.empty((0, len(self.columns)))]
        while sum(map(len, kept)) < n:
            rows, labels = self.draw(min(int(expected_draws) + 64, 2**16), rng)
            kept.append(rows[labels == k])
        return np.concatenate(kept)[:n]

    def rows(self, X: Any) -> Floats:
        """A float array (n, d) from an array, a DataFrame or a mapping of features."""
        return as_rows(X, self.columns, self.features, self.levels)

    def posterior(self, X: Any) -> Floats:
        """τ_k(x) = p_k f_k(x) / Σ_j p_j f_j(x), shape (n, K)."""
        rows = self.rows(X)
        return self._posterior_from(rows, self.log_joint(rows))

    @staticmethod
    def _posterior_from(rows: Floats, log_joint: Floats) -> Floats:
        for row in np.flatnonzero(np.isneginf(log_joint).all(axis=1))[:1]:
            raise InputError(f"Row {row}, {rows[row].tolist()}, is impossible in every class.")
        return softmax(log_joint)

    def __repr__(self) -> str:
        priors = ", ".join(f"{c}: {p:.4g}" for c, p in zip(self.classes, self.priors, strict=True))
        return f"Population(priors={{{priors}}}, features={list(self.features)})"
