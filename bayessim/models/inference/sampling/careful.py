"""The density at chosen rows to about one percent, however far out they lie.

Draws come from a mixture of the row's Laplace fit, a wider copy of it, and the prior, with the
balance heuristic of Veach and Guibas. Batches are added until their spread is small enough.
A row that none of those draws can explain is tried on far wider copies of the prior.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayessim.models.graph.log_densities import LOG_ROOT_TWO_PI
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.inference.densities import LogDensities
from bayessim.models.inference.elimination import Intractable
from bayessim.models.inference.likelihoods import Likelihood, NodeByNode, Observed
from bayessim.models.inference.sampling.curvature import Curvature, curvature_for
from bayessim.models.inference.sampling.importance import prior_nodes
from bayessim.models.inference.sampling.laplace import LaplaceFit, laplace_fit
from bayessim.models.inference.scores import NormalScores, UnboundedScores
from bayessim.numerics.arrays import Bools, Floats, Ints, log_sum
from bayessim.numerics.sobol import SobolNormals, sobol_normals

type _Batch = Callable[[Ints, np.random.Generator], Floats]  # log estimates for some of the rows

_AIM = 0.005  # for the standard error of a log density
_FIRST_BATCHES, _MOST_BATCHES = 8, 128
_MOST_WORK = 2e7  # for one row, in nanoseconds
_FITTED_DRAWS, _WIDE_DRAWS, _PRIOR_DRAWS = 128, 32, 32
_PRIOR_NODES = 1024
_FARTHEST_TABULATED = 6.0
_ROWS_PER_FIT = 128
_PRIOR_WIDENINGS, _DRAWS_PER_WIDENING = np.array([1.0, 3.0, 6.0, 12.0]), 64


class CarefulSampler:
    def __init__(self, likelihood: Likelihood, scores: NormalScores) -> None:
        self._likelihood = likelihood
        self._scores = scores

    def __call__(self, points: Floats, are_possible: bool = False) -> LogDensities:
        """`are_possible` says that all the rows are known to be."""
        points, places = np.unique(points, axis=1, return_inverse=True)  # counts often recur
        logs, masses, doubt = self._from_nearby(points)
        missed = np.flatnonzero(np.isneginf(logs))
        if not are_possible:
            missed = missed[self.are_possible(points[:, missed])]
        if len(missed):
            own_masses = np.broadcast_to(masses, len(logs))[missed]
            logs[missed], doubt[missed] = self._from_afar(points[:, missed], own_masses)
        masses = masses[places] if np.ndim(masses) else masses
        return LogDensities(logs[places], masses, doubt[places])

    def are_possible(self, points: Floats) -> Bools:
        """Whether any of some widely spread values of the latents could give each row."""
        if not points.shape[1]:
            return np.zeros(0, dtype=bool)
        return self._over_wide_nodes(points, np.random.default_rng(0)).logs > -np.inf

    def _from_nearby(self, points: Floats) -> LogDensities:
        if self._curvature is None:
            return self._from_prior(points)
        logs, doubt = np.empty((2, points.shape[1]))
        for start in range(0, points.shape[1], _ROWS_PER_FIT):
            rows = np.arange(start, min(start + _ROWS_PER_FIT, points.shape[1]))
            observed = self._likelihood.observe(points[:, rows])
            fit = laplace_fit(self._curvature, observed)
            is_far = np.abs(fit.mode).max(axis=0) > _FARTHEST_TABULATED
            near, far = np.flatnonzero(~is_far), np.flatnonzero(is_far)
            if len(near):
                logs[rows[near]], doubt[rows[near]] = _around(fit[near])
            if len(far):
                far_fit = laplace_fit(self._unbounded_curvature, observed[far])
                logs[rows[far]], doubt[rows[far]] = _around(far_fit)
        at_centre = self._scores.values(np.zeros((self._scores.dimension, points.shape[1])))
        masses = self._likelihood(self._likelihood.observe(points), at_centre).masses
        return LogDensities(logs, masses, doubt)

    @cached_property
    def _examples(self) -> Observed:
        program = Program(self._likelihood.branch.outputs)
        return self._likelihood.observe(program.columns(noise=Noise(4, np.random.default_rng(0))))

    @cached_property
    def _curvature(self) -> Curvature | None:
        try:
            return curvature_for(self._likelihood, self._scores, self._examples)
        except Intractable:
            return None

    @cached_property
    def _unbounded_curvature(self) -> Curvature:
        scores = UnboundedScores(self._likelihood.latents)
        return curvature_for(self._likelihood, scores, self._examples)

    def _from_prior(self, points: Floats) -> LogDensities:
        """Where no fit can be made. An outlier is left with much doubt."""
        first = self._likelihood.over_nodes(
            *prior_nodes(self._scores, _PRIOR_NODES, np.random.default_rng(1))
        )
        masses = first(points).masses

        def batch(rows: Ints, rng: np.random.Generator) -> Floats:
            evaluator = self._likelihood.over_nodes(*prior_nodes(self._scores, _PRIOR_NODES, rng))
            found = evaluator(points[:, rows], careful=True)
            is_same = found.masses == np.broadcast_to(masses, points.shape[1])[rows]
            return np.where(is_same, found.logs, -np.inf)

        logs, doubt = _averaged(batch, points.shape[1], first.work)
        return LogDensities(logs, masses, doubt)

    def _from_afar(self, points: Floats, masses: Ints) -> tuple[Floats, Floats]:
        """For rows that are possible only in a far tail, as where a latent bounds a feature."""

        def batch(rows: Ints, rng: np.random.Generator) -> Floats:
            found = self._over_wide_nodes(points[:, rows], rng)
            return np.where(found.masses == masses[rows], found.logs, -np.inf)

        work = len(_PRIOR_WIDENINGS) * _DRAWS_PER_WIDENING * self._likelihood.work
        return _averaged(batch, points.shape[1], work)

    def _over_wide_nodes(self, points: Floats, rng: np.random.Generator) -> LogDensities:
        dimension = self._scores.dimension
        normals = sobol_normals(dimension, _DRAWS_PER_WIDENING, rng)
        scores = np.hstack([widening * normals for widening in _PRIOR_WIDENINGS])
        squares, widenings = np.square(scores).sum(axis=0), _PRIOR_WIDENINGS[:, None]
        log_parts = -0.5 * squares / widenings**2 - dimension * np.log(widenings)
        log_weights = -0.5 * squares - log_sum(log_parts, axis=0) - math.log(_DRAWS_PER_WIDENING)
        with np.errstate(all="ignore"):
            nodes = self._scores.values(scores, rng)
            return NodeByNode(self._likelihood, nodes, log_weights)(points, careful=True)


def _around(fit: LaplaceFit) -> tuple[Floats, Floats]:
    dimension = len(fit.mode)
    widening = 1 + 2 / math.sqrt(dimension)
    counts = np.array([_FITTED_DRAWS, _WIDE_DRAWS, _PRIOR_DRAWS])
    sequence = SobolNormals(dimension, np.random.default_rng(1))

    def batch(rows: Ints, rng: np.random.Generator) -> Floats:
        own = fit[rows]
        fitted, wide, prior = (
            sequence.normals(sequence.shifts(1, rng), 0, count // 2)[..., None] for count in counts
        )
        offsets = own.offsets(np.concatenate([fitted, widening * wide], axis=1))
        centre = own.mode[:, None]
        prior = np.broadcast_to(prior, (*prior.shape[:2], len(rows)))
        scores = np.concatenate([centre + offsets, centre - offsets, prior, -prior], axis=1)
        normals = own.normals(scores)
        log_parts = [
            own.log_density(normals),
            own.log_density(normals / widening) - dimension * math.log(widening),
            -0.5 * np.square(scores).sum(axis=0) - dimension * LOG_ROOT_TWO_PI,
        ]
        log_proposal = log_sum(np.array(log_parts) + np.log(counts)[:, None, None], axis=0)
        return log_sum(own.log_posterior(scores) - log_proposal, axis=0)

    return _averaged(batch, fit.mode.shape[1], counts.sum() * fit.curvature.work_of_value)


def _averaged(batch: _Batch, count: int, work: float) -> tuple[Floats, Floats]:
    """The log of each row's mean over batches, and its standard error."""
    most = int(np.clip(_MOST_WORK / work, _FIRST_BATCHES, _MOST_BATCHES))
    rng = np.random.default_rng(0)
    estimates = np.empty((0, count))
    logs, doubt = np.empty((2, count))
    rows = np.arange(count)
    while len(rows) and len(estimates) < most:
        more = [batch(rows, rng) for _ in range(max(len(estimates), _FIRST_BATCHES))]
        estimates = np.vstack([estimates, *more])
        logs[rows] = log_sum(estimates, axis=0) - math.log(len(estimates))
        with np.errstate(invalid="ignore"):
            spread = np.exp(estimates - logs[rows]).std(axis=0, ddof=1)
        doubt[rows] = np.nan_to_num(spread) / math.sqrt(len(estimates))
        is_open = doubt[rows] > _AIM
        rows, estimates = rows[is_open], estimates[:, is_open]
    # Where one batch makes the whole mean, the spread says nothing of how much was missed.
    return logs, np.where(doubt > 0.5, 20 * doubt, doubt)
