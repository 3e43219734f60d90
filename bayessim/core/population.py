"""The joint distribution of a class label and a row of features."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayessim.core.checks import Priors, generator, whole_number
from bayessim.core.display import html_table
from bayessim.core.errors import InputError
from bayessim.core.limits import check_limit
from bayessim.core.missingness import Missingness
from bayessim.core.oracle import BestPosterior
from bayessim.core.point_masses import finite_supports, known_point_masses
from bayessim.core.rows import as_rows
from bayessim.core.structure import Structure
from bayessim.numerics.arrays import Bools, Floats, Ints, softmax

type MissingRates = Mapping[str, float | Mapping[Any, float]]
type Seed = int | np.random.SeedSequence | np.random.Generator | None

_MOST_DRAWS_AT_ONCE = 2**16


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


class InformedDraws(NamedTuple):
    """Cases, as seen by someone who is told some draws of any latents that must be sampled.

    The true latents are hidden among those draws. The posterior is then known exactly, and its
    Bayes risk is at most the population's.
    """

    rows: Floats  # (n, d)
    labels: Ints  # (n,)
    log_joint: Floats  # (n, K), up to a function of the row


class Population(ABC):
    """Classes, their priors, and the features of a case, flattened into numeric columns.

    Build one with `from_distributions` or `from_model`.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)}, [0.9, 0.1])
    Population(priors={a: 0.9, b: 0.1}, features=['x'])
    """

    classes: tuple[str, ...]
    columns: tuple[str, ...]  # a vector feature x gives x[0], x[1], ...
    features: Mapping[str, Ints]  # the columns of each feature
    discrete: Bools  # (d,) columns that take separate values in every class
    levels: Mapping[str, tuple[str, ...]]  # names for the codes 0, 1, ... of some columns
    sources: tuple[Source, ...]
    missing: Missingness | None = None  # where values can be missing, and are then NaN
    # True for some columns of a table that tell its rows apart, and so give the others away.
    recognises_rows: bool = False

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

    @cached_property
    def supports(self) -> dict[int, Floats]:
        """By position, the sorted values of each column that can take only finitely many."""
        return finite_supports(self)

    @cached_property
    def point_masses(self) -> dict[int, Floats]:
        """By position, values that a column is known to take exactly, such as counts or a limit."""
        return known_point_masses(self)

    @abstractmethod
    def log_joint(self, rows: Floats) -> Floats:
        """log p_k f_k(x), shape (n, K), for a float array (n, d); or raises `NoDensity`."""

    @abstractmethod
    def with_priors(self, priors: Priors) -> "Population":
        """The same class densities under other priors.

        Parameters
        ----------
        priors : sequence or mapping
            Probabilities that sum to 1, in class order or by class name.

        Returns
        -------
        Population

        Examples
        --------
        >>> import bayessim as bs, pymc as pm
        >>> classes = {"a": pm.Normal.dist([0, 0], 1), "b": pm.Normal.dist([2, 0], 1)}
        >>> population = bs.from_distributions(classes)
        >>> population.with_priors({"a": 0.9, "b": 0.1}).priors
        array([0.9, 0.1])
        """

    @abstractmethod
    def with_missing(self, rates: MissingRates) -> "Population":
        """The same population, in which some values are missing and are drawn as NaN.

        Given the class, each column goes missing on its own, whatever its value. The oracle
        integrates the gaps out, and uses what they say about the class.

        Parameters
        ----------
        rates : mapping
            The chance of a gap, by feature or column: one number, or one for each class by name.
            A vector feature's rate is that of each of its columns. Rates that were set before
            stay, unless they are named again.

        Returns
        -------
        Population

        Examples
        --------
        >>> import bayessim as bs, pymc as pm
        >>> classes = {"a": pm.Normal.dist([0, 0], 1), "b": pm.Normal.dist([1, 1], 1)}
        >>> population = bs.from_distributions(classes).with_missing({"x[1]": 0.3})
        >>> round(bs.bayes_error(population).value, 6)
        0.260386
        """

    @abstractmethod
    def select(self, names: Sequence[str]) -> "Population":
        """The population seen through some features alone, with the rest integrated out.

        Parameters
        ----------
        names : sequence of str
            Features, or single columns of a vector feature.

        Returns
        -------
        Population

        Examples
        --------
        >>> import bayessim as bs, pymc as pm
        >>> classes = {"a": pm.Normal.dist([0, 0], 1), "b": pm.Normal.dist([2, 0], 1)}
        >>> population = bs.from_distributions(classes)
        >>> population.select(["x[1]"]).columns
        ('x[1]',)
        """

    def informed_draws(self, counts: Sequence[int], rng: np.random.Generator) -> InformedDraws:
        """So many cases from each source in turn. It needs a density, exact or sampled."""
        drawn = [source.draw(n, rng) for source, n in zip(self.sources, counts, strict=True)]
        rows, labels = map(np.concatenate, zip(*drawn, strict=True))
        return InformedDraws(rows, labels, self.log_joint(rows))

    @property
    def informed_dimensions(self) -> Sequence[int]:
        """How many standard normals `informed_transport` takes for a case of each source."""
        return [source.dimension for source in self.sources]

    def informed_transport(
        self, normals: Mapping[int, Floats], rng: np.random.Generator
    ) -> InformedDraws:
        """As `informed_draws`, by inverse CDFs from the normals (dimension, n) of some sources."""
        drawn = [self.sources[source].transport(own.T, rng) for source, own in normals.items()]
        rows, labels = map(np.concatenate, zip(*drawn, strict=True))
        return InformedDraws(rows, labels, self.log_joint(rows))

    @property
    def step_count(self) -> int:
        """Roughly the array operations that drawing takes, however many the rows."""
        return 1

    @property
    def untransformed(self) -> "Population":
        """The population before one-to-one maps of its features, with the same Bayes risk."""
        return self

    @property
    def observed(self) -> tuple[Floats, Ints] | None:
        """The rows (n, d) and class indices (n,) that the population was fitted to, if any."""
        return None

    @property
    def stratified(self) -> bool:
        """True when each class can be drawn from directly."""
        return len(self.sources) > 1

    def shares_densities_with(self, other: "Population") -> bool:
        """True for the population itself and for its `with_priors` copies."""
        return self.sources is other.sources

    def sample(self, n: int, rng: Seed = None) -> tuple[Floats, Any]:
        """Cases drawn from the model.

        Parameters
        ----------
        n : int
            How many.
        rng : int or numpy.random.Generator, optional
            The seed.

        Returns
        -------
        X : numpy.ndarray
            Features, shape (n, d).
        y : numpy.ndarray
            Class names, shape (n,).

        Examples
        --------
        >>> import bayessim as bs, pymc as pm
        >>> classes = {"a": pm.Normal.dist([0, 0], 1), "b": pm.Normal.dist([2, 0], 1)}
        >>> population = bs.from_distributions(classes)
        >>> X, y = population.sample(5, rng=1)
        >>> X.shape, y.shape
        ((5, 2), (5,))
        """
        n = whole_number(n, "n", least=0)
        check_limit("sampled values", n * len(self.columns))
        rows, labels = self.draw(n, generator(rng))
        return rows, np.array(self.classes)[labels]

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """As `sample`, with class indices in place of names."""
        if not self.stratified:
            return self.sources[0].draw(n, rng)
        labels = self.draw_labels(n, rng)
        return self.draw_for(labels, rng), labels

    def draw_for(self, labels: Ints, rng: np.random.Generator) -> Floats:
        """Rows (n, d), each of the class at the same position of `labels`."""
        from bayessim.numerics.interleaving import place_rows  # loads Numba

        rows = np.empty((len(labels), len(self.columns)))
        for k in range(len(self.classes)):
            members = np.flatnonzero(labels == k)
            if len(members):
                place_rows(self.draw_class(k, len(members), rng), members, rows)
        return rows

    @abstractmethod
    def draw_labels(self, n: int, rng: np.random.Generator) -> Ints:
        """Class indices (n,) from the priors."""

    def draw_class(self, k: int, n: int, rng: np.random.Generator) -> Floats:
        """Rows (n, d) of class k."""
        if self.stratified:
            return self.sources[k].draw(n, rng)[0]
        expected_draws = n / max(self.priors[k], 1e-300)
        check_limit("sampled values", expected_draws * len(self.columns))
        batch = min(int(expected_draws) + 64, _MOST_DRAWS_AT_ONCE)
        kept = [np.empty((0, len(self.columns)))]
        while sum(map(len, kept)) < n:
            rows, labels = self.draw(batch, rng)
            kept.append(rows[labels == k])
        return np.concatenate(kept)[:n]

    def rows(self, X: Any, any_gaps: bool = False) -> Floats:
        """A float array (n, d) from an array, a DataFrame or a mapping of features.

        With `any_gaps`, as in a training set, a value may be NaN where no new case's can be.
        """
        may_be_missing = any_gaps or (self.missing.columns if self.missing else False)
        return as_rows(X, self.columns, self.features, self.levels, may_be_missing)

    def posterior(self, X: Any) -> Floats:
        """The true class probabilities, τ_k(x) = p_k f_k(x) / Σ_j p_j f_j(x).

        A model with no density has none to give; its `Problem.oracle` has learned ones.

        Parameters
        ----------
        X : array, DataFrame or mapping
            The cases. Named columns are matched by name, and others by position.

        Returns
        -------
        numpy.ndarray
            Shape (n, K), in class order.

        Examples
        --------
        >>> import bayessim as bs, pymc as pm
        >>> classes = {"a": pm.Normal.dist([0, 0], 1), "b": pm.Normal.dist([2, 0], 1)}
        >>> population = bs.from_distributions(classes)
        >>> population.posterior([[1.0, 0.0]])
        array([[0.5, 0.5]])
        """
        rows = self.rows(X)
        return self._posterior_from(rows, self.log_joint(rows))

    @staticmethod
    def _posterior_from(rows: Floats, log_joint: Floats) -> Floats:
        impossible = np.isneginf(log_joint).all(axis=1)
        if impossible.any():
            row = impossible.argmax()
            raise InputError(f"Row {row}, {rows[row].tolist()}, is impossible in every class.")
        return softmax(log_joint)

    def __repr__(self) -> str:
        priors = ", ".join(f"{c}: {p:.4g}" for c, p in zip(self.classes, self.priors, strict=True))
        return f"Population(priors={{{priors}}}, features={list(self.features)})"

    def _repr_html_(self) -> str:
        priors = {"class": self.classes, "prior": [f"{prior:.4g}" for prior in self.priors]}
        features: dict[str, Sequence[object]] = {
            "feature": list(self.features),
            "columns": [len(positions) for positions in self.features.values()],
            "levels": [", ".join(self.levels.get(name, ())) for name in self.features],
        }
        if not self.levels:
            del features["levels"]
        return html_table(priors) + html_table(features)
