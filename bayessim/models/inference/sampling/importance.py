"""Unbiased estimates of a density, with latents drawn from a proposal.

Put the latent that really made a row in place of one of its own class's draws. The classes'
estimates, normalised, are then the exact posterior of someone who is told all the draws, whatever
the proposal. That person's Bayes risk is a lower bound, and the risk of deciding without being told
is an upper one (as in the sandwich bounds of Grosse, Ghahramani and Adams). The gap is about the
variance of a log estimate, and falls as one over the number of draws.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from bayessim.models.density.scalars import transport_for
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.inference.densities import BranchDensity, LogDensities
from bayessim.models.inference.likelihoods import Likelihood
from bayessim.models.inference.sampling.curvature import Curvature
from bayessim.models.inference.sampling.laplace import (
    USUAL_STEPS,
    LaplaceFit,
    laplace_fit,
    rows_per_fit,
)
from bayessim.models.inference.scores import NormalScores
from bayessim.numerics.arrays import Floats, Ints, log_sum
from bayessim.numerics.sobol import SobolNormals, digits_of, sobol_normals


def prior_nodes(
    scores: NormalScores, count: int, rng: np.random.Generator
) -> tuple[list[Any], Floats]:
    """Draws of the latents from their prior, and their equal log weights."""
    nodes = scores.values(sobol_normals(scores.dimension, count, rng), rng)
    return nodes, np.full(count, -math.log(count))


class Target:
    """The integral to estimate, which every proposal for one branch shares."""

    def __init__(
        self,
        likelihood: Likelihood,
        scores: NormalScores,
        careful: Callable[[Floats], LogDensities],
    ) -> None:
        self.likelihood = likelihood
        self.scores = scores
        self.careful = careful

    @cached_property
    def outputs(self) -> Program:
        """Draws the outputs, given the latents."""
        return Program(self.likelihood.branch.outputs, self.likelihood.latents, transport_for)


class SampledDensity(BranchDensity):
    """A call uses the same `draws` every time, so that it is a function of the row."""

    is_sampled = True
    variance = math.inf  # of the log of an estimate, once a trial has measured it

    def __init__(self, target: Target, draws: int) -> None:
        self.branch = target.likelihood.branch
        self.latents = target.likelihood.latents
        self.error = target.likelihood.error
        self.draws = draws
        self._target = target

    @property
    def half_width(self) -> float:
        """Roughly, of the bracket on a Bayes error that is far from zero."""
        return 0.15 * self.variance


class PriorSampled(SampledDensity):
    """All rows share one set of draws from the prior. This suits latents that a row says little of.

    Rows are drawn with their latents among those, so every evaluation is already informed.
    """

    method = "draws from the prior"

    def __init__(self, target: Target, draws: int, rng: np.random.Generator) -> None:
        super().__init__(target, draws)
        self._nodes, log_weights = prior_nodes(target.scores, draws, rng)
        self._sum = target.likelihood.over_nodes(self._nodes, log_weights)
        self.work = self._sum.work

    def _evaluate(self, points: Floats, careful: bool) -> LogDensities:
        return self._target.careful(points) if careful else self._sum(points)

    def resampled(self, rng: np.random.Generator) -> "PriorSampled":
        return PriorSampled(self._target, self.draws, rng)

    def draw(self, noise: Noise) -> tuple[Floats, None]:
        picks = np.minimum((ndtr(noise.normals(())) * self.draws).astype(int), self.draws - 1)
        latents = [node[..., picks] for node in self._nodes]
        return self._target.outputs.columns(*latents, noise=noise), None


class LaplaceSampled(SampledDensity):
    """Each row has draws of its own around the mode of its posterior, `widening` times as spread.

    They are a digitally shifted Sobol net and its mirror image. Any one of those points gives the
    same set, so shifting the net onto the true latents hides them as well as random draws would.
    """

    method = "draws around each row's Laplace fit"

    def __init__(self, target: Target, draws: int, curvature: Curvature, widening: float) -> None:
        """`draws` is a power of two."""
        super().__init__(target, draws)
        self.widening = widening
        self._curvature = curvature
        rng = np.random.default_rng(1)
        self._net = SobolNormals(target.scores.dimension, rng)
        self._fixed_shift = self._net.shifts(1, rng)
        self.work_per_draw = curvature.work_of_value + 0.2 * curvature.envelope.entries
        self.work = USUAL_STEPS * curvature.work + draws * self.work_per_draw

    def _evaluate(self, points: Floats, careful: bool) -> LogDensities:
        if careful:
            return self._target.careful(points)
        return self._estimate(points, lambda fit, rows: self.log_density_from(fit))

    def draw(self, noise: Noise) -> tuple[Floats, Floats]:
        scores = noise.normals((self._target.scores.dimension,))
        return self._target.outputs.columns(
            *self._target.scores.values(scores), noise=noise
        ), scores

    def informed(
        self, points: Floats, latents: Floats | None, rng: np.random.Generator
    ) -> LogDensities:
        def informed_from(fit: LaplaceFit, rows: slice) -> Floats:
            return self.informed_from(fit, None if latents is None else latents[:, rows], rng)

        return self._estimate(points, informed_from)

    def log_density_from(self, fit: LaplaceFit) -> Floats:
        return self._log_mean_weight(fit, self._normals(self._fixed_shift))

    def informed_from(
        self, fit: LaplaceFit, latents: Floats | None, rng: np.random.Generator
    ) -> Floats:
        shifts = self._net.shifts(fit.observed.count, rng)
        if latents is None:
            return self._log_mean_weight(fit, self._normals(shifts))
        is_told = ~np.isnan(latents[0])
        true_normals = fit.normals(latents[:, None])[:, 0, is_told] / self.widening
        shifts[is_told] = digits_of(true_normals.T)
        normals = self._normals(shifts)
        normals[:, 0, is_told] = true_normals  # the same, but for its last digits
        return self._log_mean_weight(fit, normals)

    def _normals(self, shifts: Ints) -> Floats:
        """Half of the draws (scores, draws / 2, rows), with a shift for each row."""
        normals = self._net.normals(shifts, 0, self.draws // 2)
        return np.ascontiguousarray(normals.reshape(len(normals), len(shifts), -1).swapaxes(1, 2))

    def _estimate(
        self, points: Floats, logs_from: Callable[[LaplaceFit, slice], Floats]
    ) -> LogDensities:
        likelihood = self._target.likelihood
        observed = likelihood.observe(points)
        logs = np.empty(observed.count)
        step = rows_per_fit(self._curvature, observed)
        for start in range(0, observed.count, step):
            rows = slice(start, start + step)
            fit = laplace_fit(self._curvature, observed[rows])
            logs[rows] = logs_from(fit, rows)
        return LogDensities(logs, likelihood.masses(observed))

    def _log_mean_weight(self, fit: LaplaceFit, normals: Floats) -> Floats:
        log_weights = []
        for start in range(0, normals.shape[1], fit.draws_per_run):
            block = normals[:, start : start + fit.draws_per_run]
            offsets, log_proposal = fit.offsets(self.widening * block), fit.log_density(block)
            log_weights.append(fit.log_posterior(fit.mode[:, None] + offsets) - log_proposal)
            log_weights.append(fit.log_posterior(fit.mode[:, None] - offsets) - log_proposal)
        log_scale = len(normals) * math.log(self.widening) - math.log(self.draws)
        return log_sum(np.fmax(np.concatenate(log_weights), -np.inf), axis=0) + log_scale
