"""Choosing the proposal and the number of draws, from a trial on rows of the model's own."""

import math
from typing import NamedTuple

import numpy as np

from bayessim.core import NoDensity
from bayessim.models.graph.noise import Noise
from bayessim.models.inference.elimination import Intractable
from bayessim.models.inference.likelihoods import Likelihood
from bayessim.models.inference.sampling.careful import CarefulSampler
from bayessim.models.inference.sampling.curvature import curvature_for
from bayessim.models.inference.sampling.importance import (
    LaplaceSampled,
    Model,
    PriorSampled,
    SampledDensity,
)
from bayessim.models.inference.scores import NormalScores
from bayessim.numerics.arrays import Floats

_AIM = 1e-3  # for the variance of a log estimate; the bounds are then about 0.0003 apart
_USELESS = 0.5
_TRIAL_ROWS, _TRIAL_WORK = (32, 256), 3e8
_PRIOR_DRAWS, _LAPLACE_DRAWS = (256, 2**14), (16, 512)  # in the trial, and at most
_FEWEST_LAPLACE_DRAWS = 4
# For one row, in nanoseconds: what more draws may bring it to, and what is out of reach.
_AFFORDABLE_WORK, _MOST_WORK = 1e5, 5e6


class BeyondReach(NoDensity):
    """There is a density, but no method here can integrate the latents out of it in good time."""


class _Option(NamedTuple):
    density: SampledDensity
    variance: float  # of a log estimate

    @property
    def cost(self) -> float:
        return self.density.work * max(self.variance / _AIM, 1) ** 2


def sampled_density(likelihood: Likelihood, scores: NormalScores, pilot: Floats) -> SampledDensity:
    """Raises `BeyondReach` if the bounds would say nothing, or take too long."""
    model = Model(likelihood, scores, CarefulSampler(likelihood, scores))
    options, obstacles = [], []
    for propose in (_laplace, _prior):
        try:
            options.append(propose(model, pilot))
        except Intractable as obstacle:
            obstacles.append(str(obstacle))
    useful = [option for option in options if option.variance < _USELESS]
    if not useful:
        obstacles += ["no proposal that was tried is near their posterior"] * bool(options)
        raise BeyondReach(f"The latents cannot be integrated out: {'; '.join(obstacles)}.")
    return min(useful, key=lambda option: option.cost).density


def _laplace(model: Model, pilot: Floats) -> _Option:
    curvature = curvature_for(model.likelihood, model.scores, model.likelihood.observe(pilot))
    trial = LaplaceSampled(model, _LAPLACE_DRAWS[0], curvature)
    variance = _variance(trial, trial)
    affordable = max(_AFFORDABLE_WORK, trial.work) / trial.work_per_draw
    draws = min(trial.draws * variance / _AIM, affordable, _LAPLACE_DRAWS[1])
    draws = 2 * math.ceil(max(draws, _FEWEST_LAPLACE_DRAWS) / 2)
    return _Option(LaplaceSampled(model, draws, curvature), _scaled(variance, trial.draws, draws))


def _prior(model: Model, pilot: Floats) -> _Option:
    rng = np.random.default_rng(0)
    trial = PriorSampled(model, _PRIOR_DRAWS[0], rng)
    variance = _variance(trial, trial.resampled(rng))
    if variance >= _USELESS:
        return _Option(trial, variance)
    affordable = trial.draws * _AFFORDABLE_WORK / trial.work
    draws = np.clip(min(trial.draws * variance / _AIM, affordable), *_PRIOR_DRAWS)
    draws = 2 ** round(math.log2(draws))
    return _Option(PriorSampled(model, draws, rng), _scaled(variance, trial.draws, draws))


def _scaled(variance: float, tried: int, draws: int) -> float:
    """More draws help only once there are enough for a mean to be more than its largest term."""
    return variance * tried / draws if variance < _USELESS else variance


def _variance(informed: SampledDensity, uninformed: SampledDensity) -> float:
    """Half the mean square gap between two log estimates, of which one knows the true latents."""
    if informed.work > _MOST_WORK:
        raise Intractable(f"each row would take about {informed.work / 1e6:,.0f} ms")
    rng = np.random.default_rng(0)
    rows = int(np.clip(_TRIAL_WORK / informed.work, *_TRIAL_ROWS))
    points, latents = informed.draw(Noise(rows, rng))
    with np.errstate(invalid="ignore"):
        gaps = informed.informed(points, latents, rng).logs - uninformed(points).logs
    return float(np.mean(2 * np.tanh(np.nan_to_num(gaps) / 2) ** 2))  # bounded for rare wide gaps
