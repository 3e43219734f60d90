"""The slope and curvature of each row's log posterior in the latents' scores.

Derivatives are finite differences, so any graph will do, even one that solves a differential
equation. They only shape a proposal: if they are poor, the bounds are wider, but they still hold.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import nearest_draws, size_of
from bayessim.models.graph.work import work_of
from bayessim.models.inference.elimination import Intractable
from bayessim.models.inference.elimination.colouring import greedy_colours
from bayessim.models.inference.likelihoods import GraphLikelihood, Likelihood, Observed
from bayessim.models.inference.sampling.predictors import PredictedTerm, predicted_term
from bayessim.models.inference.scores import NormalScores
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.envelopes import Envelope, add_products

_STEP = 0.02  # in scores
_JACOBIAN_STEP = 1e-5
_MOST_DIFFERENCED = 40
_MOST_SCORES = 4000
_MOST_PAIRS = 2 * 10**7
_PROBES = 3
_VALUES_PER_RUN = 2**16
_DENSE_SHARE = 0.1


class Expansion(NamedTuple):
    """The log of prior times likelihood, to second order. Scores are in the curvature's order."""

    value: Floats  # (n,)
    slope: Floats  # (scores, n)
    curvature: Floats  # (entries of the envelope, n): minus the Hessian


class Curvature(ABC):
    envelope: Envelope
    order: Ints  # the scores, in the order that makes the envelope small
    work: float  # of one expansion and factorisation for one row, in nanoseconds
    copies: int = 4  # roughly, of each row's arrays, that an expansion holds at once

    def __init__(self, likelihood: Likelihood, scores: NormalScores) -> None:
        self.likelihood = likelihood
        self.scores = scores
        self.work_of_value = likelihood.work + work_of(scores.program) + 3 * scores.dimension

    def log_posterior(self, observed: Observed, scores: Floats) -> Floats:
        """Not normalised; for scores in their own order."""
        logs = self.likelihood(observed, self.scores.values(scores)).logs
        return logs + self.scores.log_prior(scores).sum(axis=0)

    @abstractmethod
    def expand(self, observed: Observed, scores: Floats) -> Expansion:
        """For scores in their own order."""


def curvature_for(likelihood: Likelihood, scores: NormalScores, examples: Observed) -> Curvature:
    """Raises `Intractable` if there is no affordable one. `examples` are some possible rows."""
    if not scores.is_complete or likelihood.masses_vary:
        raise Intractable("some latents cannot be moved smoothly")
    if scores.dimension > _MOST_SCORES:
        raise Intractable(f"there are more than {_MOST_SCORES:,} continuous latents")
    terms = _predicted_terms(likelihood)
    if terms:
        assert isinstance(likelihood, GraphLikelihood)
        return _GaussNewton(likelihood, scores, terms, examples)
    if scores.dimension > _MOST_DIFFERENCED:
        raise Intractable(f"more than {_MOST_DIFFERENCED} latents act on one multivariate density")
    return _Differences(likelihood, scores)


def _predicted_terms(likelihood: Likelihood) -> list[PredictedTerm] | None:
    if not isinstance(likelihood, GraphLikelihood) or likelihood.hidden or likelihood.weights:
        return None
    terms = []
    for term, value in zip(likelihood.terms, likelihood.values, strict=True):
        if nearest_draws([term]):
            found = predicted_term(term, value, likelihood.latents, likelihood.values)
            if found is None:
                return None
            terms.append(found)
    return terms


class _Differences(Curvature):
    """Every second difference, from one run on all the shifted scores."""

    def __init__(self, likelihood: Likelihood, scores: NormalScores) -> None:
        super().__init__(likelihood, scores)
        self.order = np.arange(scores.dimension)
        self.envelope = Envelope(np.zeros(scores.dimension, dtype=np.intp))
        self._rows, self._columns = np.tril_indices(scores.dimension, -1)
        axes = np.eye(scores.dimension)
        corners = axes[:, self._rows] + axes[:, self._columns]
        self._shifts = _STEP * np.hstack([np.zeros((scores.dimension, 1)), axes, -axes, corners])
        self.copies = self._shifts.shape[1]
        self.work = self.copies * self.work_of_value + self.envelope.products / 2

    def expand(self, observed: Observed, scores: Floats) -> Expansion:
        dimension, count = scores.shape
        shifted = (scores[:, None] + self._shifts[..., None]).reshape(dimension, -1)
        logs = self.log_posterior(observed.repeated(self._shifts.shape[1]), shifted)
        (value,), ahead, behind, corners = np.split(
            logs.reshape(-1, count), [1, 1 + dimension, 1 + 2 * dimension]
        )
        curvature = np.empty((self.envelope.entries, count))
        curvature[self.envelope.diagonal] = 2 * value - ahead - behind
        mixed = ahead[self._rows] + ahead[self._columns] - corners - value
        curvature[self.envelope.offsets[self._rows] + self._columns] = mixed
        return Expansion(value, (ahead - behind) / (2 * _STEP), curvature / _STEP**2)


class _GaussNewton(Curvature):
    """The prior's curvature plus Jᵀ W J: the predictors' Jacobian, and the terms' curvature.

    J is sparse in most hierarchical models, and then so is the sum.
    """

    likelihood: GraphLikelihood

    def __init__(
        self,
        likelihood: GraphLikelihood,
        scores: NormalScores,
        terms: list[PredictedTerm],
        examples: Observed,
    ) -> None:
        super().__init__(likelihood, scores)
        self._terms = terms
        predictors = [predictor for term in terms for predictor in term.predictors]
        self._edges = np.cumsum(list(map(size_of, predictors)))
        self._program = Program(predictors, [*likelihood.latents, *likelihood.values])
        jacobians = [self._probe(examples, seed) for seed in range(_PROBES)]
        pattern = np.any([jacobian != 0 for jacobian in jacobians], axis=0)
        self.order = _hubs_last(pattern)
        self._plan(csr_array(pattern[:, self.order]))
        is_linear = all(np.allclose(each, jacobians[0], 1e-3, 1e-6) for each in jacobians)
        self._fixed = self._fixed_matrices(jacobians[0][:, self.order]) if is_linear else None
        runs = 1 + 2 * max(len(term.predictors) for term in terms)
        self.work = runs * self.work_of_value + 0.3 * self.envelope.products
        self.work += 2 * self.envelope.entries
        if is_linear:
            self.work += 0.05 * len(self._places)
        else:
            self.work += self._colours.max() * self.work_of_value + 0.4 * len(self._places)

    def _predict(self, observed: Observed, scores: Floats) -> Floats:
        found = self._program(*self.scores.values(scores), *observed.values)
        return np.concatenate([each.reshape(-1, scores.shape[1]) for each in found])

    def _probe(self, examples: Observed, seed: int) -> Floats:
        """The whole Jacobian (predictors, scores) for one row, at random scores."""
        dimension = self.scores.dimension
        start = np.random.default_rng(seed).standard_normal((dimension, 1))
        scores = np.hstack([start, start + _JACOBIAN_STEP * np.eye(dimension)])
        predicted = self._predict(examples[np.full(dimension + 1, seed % examples.count)], scores)
        with np.errstate(invalid="ignore"):
            changes = np.nan_to_num(predicted[:, 1:] - predicted[:, :1], posinf=0, neginf=0)
        is_rounding = np.abs(changes) <= 1e-14 * np.abs(predicted[:, :1])
        return np.where(is_rounding, 0.0, changes / _JACOBIAN_STEP)

    def _plan(self, pattern: csr_array) -> None:
        """Number the Jacobian's entries, and list the pairs whose products make the curvature."""
        pattern.sort_indices()
        lengths = np.diff(pattern.indptr)
        if (lengths.astype(float) ** 2).sum() / 2 > _MOST_PAIRS:
            raise Intractable("too many latents act on each feature")
        self._columns = pattern.indices.astype(np.intp)
        self._rows = np.repeat(np.arange(len(lengths)), lengths)
        row_starts = pattern.indptr[self._rows]
        partners = np.arange(pattern.nnz) - row_starts + 1  # itself, and those before it in its row
        self._left = np.repeat(np.arange(pattern.nnz), partners)
        within = np.arange(partners.sum()) - np.repeat(np.cumsum(partners) - partners, partners)
        self._right = row_starts[self._left] + within
        first = np.arange(self.scores.dimension)
        np.minimum.at(first, self._columns, self._columns[row_starts])
        self.envelope = Envelope(first)
        self._places = self.envelope.offsets[self._columns[self._left]] + self._columns[self._right]
        colours = greedy_colours(
            each.tolist() for each in np.split(self._columns, pattern.indptr[1:-1])
        )
        self._colours = np.array([colours.get(column, 0) for column in range(len(first))])
        entries = np.arange(pattern.nnz)
        ones = np.ones(pattern.nnz)
        self._by_column = csr_array((ones, (self._columns, entries)), (len(first), pattern.nnz))
        self._by_row = csr_array((ones, (self._rows, entries)), (len(lengths), pattern.nnz))

    def _fixed_matrices(self, jacobian: Floats) -> tuple[Any, Any, Floats]:
        """The maps from the terms' slopes and curvatures, and each predictor's spread."""
        entries = jacobian[self._rows, self._columns]
        products = entries[self._left] * entries[self._right]
        shape = self.envelope.entries, len(jacobian)
        to_curvature = csr_array((products, (self._places, self._rows[self._left])), shape)
        to_slope, to_curvature = (
            each.toarray() if each.nnz > _DENSE_SHARE * np.prod(each.shape) else each
            for each in (csr_array(jacobian.T), to_curvature)
        )
        return to_slope, to_curvature, np.linalg.norm(jacobian, axis=1, keepdims=True)

    def expand(self, observed: Observed, scores: Floats) -> Expansion:
        predicted = self._predict(observed, scores)
        if self._fixed is not None:
            to_slope, to_curvature, spreads = self._fixed
            value, slopes, weights = self._of_terms(observed, predicted, spreads)
            slope, curvature = to_slope @ slopes, to_curvature @ weights
        else:
            entries = self._jacobian(observed, scores, predicted)
            spreads = np.sqrt(self._by_row @ np.square(entries))
            value, slopes, weights = self._of_terms(observed, predicted, spreads)
            slope = self._by_column @ (entries * slopes[self._rows])
            curvature = np.zeros((self.envelope.entries, scores.shape[1]))
            weighted = entries * weights[self._rows]
            add_products(self._places, self._left, self._right, weighted, entries, curvature)
        priors, prior_slope, prior_curvature = self.scores.expand_prior(scores)
        curvature[self.envelope.diagonal] += prior_curvature[self.order]
        return Expansion(value + priors, slope + prior_slope[self.order], curvature)

    def _jacobian(self, observed: Observed, scores: Floats, predicted: Floats) -> Floats:
        """Its entries (entries, n), from a copy of the rows for each colour."""
        colours = self._colours.max() + 1
        together = max(_VALUES_PER_RUN // predicted.size, 1)
        changes = np.empty((len(predicted), colours, observed.count))
        for start in range(0, colours, together):
            own = np.arange(start, min(start + together, colours))
            moves = np.zeros((len(scores), len(own), 1))
            moves[self.order, :, 0] = _JACOBIAN_STEP * (self._colours[:, None] == own)
            moved = (scores[:, None] + moves).reshape(len(scores), -1)
            found = self._predict(observed.repeated(len(own)), moved)
            changes[:, own] = found.reshape(len(predicted), len(own), -1) - predicted[:, None]
        return changes[self._rows, self._colours[self._columns]] / _JACOBIAN_STEP

    def _of_terms(
        self, observed: Observed, predicted: Floats, spreads: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The terms' total, and their slope and curvature in each predictor."""
        steps = _STEP * np.maximum(spreads, 1e-8)
        blocks = zip(
            *(np.split(each, self._edges[:-1]) for each in (predicted, steps)), strict=True
        )
        value = np.zeros(predicted.shape[1])
        slopes, weights = [], []
        for term in self._terms:
            arrays, own_steps = zip(*(next(blocks) for _ in term.predictors), strict=True)
            centre = term(arrays, observed.values)
            value += centre.sum(axis=0)
            for position, (step, readers) in enumerate(zip(own_steps, term.readers, strict=True)):
                before, after = arrays[:position], arrays[position + 1 :]
                rise = term([*before, arrays[position] + step, *after], observed.values) - centre
                fall = term([*before, arrays[position] - step, *after], observed.values) - centre
                if readers is not None:
                    rise, fall = readers @ rise, readers @ fall
                slopes.append((rise - fall) * (0.5 / step))
                weights.append(np.maximum((rise + fall) * (-1 / step**2), 0.0))
        return value, np.concatenate(slopes), np.concatenate(weights)


def _hubs_last(pattern: Any) -> Ints:
    """Scores that act on the same predictors come together, and those that act on most last."""
    is_hub = pattern.sum(axis=0) > len(pattern) / 4
    last_row = len(pattern) - pattern[::-1].argmax(axis=0)
    return np.lexsort((np.where(is_hub, 0, last_row), is_hub))
