"""Choosing the proposal and the number of draws, from a trial on rows of the model's own."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bayessim.core import NoDensity
from bayessim.models.graph.noise import Noise
from bayessim.models.inference.elimination import Intractable
from bayessim.models.inference.likelihoods import Likelihood
from bayessim.models.inference.sampling.careful import CarefulSampler
from bayessim.models.inference.sampling.curvature import curvature_for
from bayessim.models.inference.sampling.importance import (
    LaplaceSampled,
    PriorSampled,
    SampledDensity,
    Target,
)
from bayessim.models.inference.sampling.laplace import laplace_fit
from bayessim.models.inference.scores import NormalScores
from bayessim.numerics.arrays import Floats

_AIM = 1e-3  # for the variance of a log estimate; the bounds are then about 0.0003 apart
_PRIOR_AIM = 2e-3  # its variance comes mostly from outlying rows, whose class is seldom in doubt
_TOO_FAR = "no proposal that was tried is near enough to their posterior"
_USELESS = 0.3
_TRIAL_ROWS, _TRIAL_WORK = (64, 512), 5e7
_PRIOR_DRAWS, _LAPLACE_DRAWS = (256, 2**14), (8, 512)  # the fewest and the most
_HOPELESS = 100  # times a rival's cost
_WIDENING = 0.6
# For one row, in nanoseconds: what more draws may bring it to, and what is out of reach.
_AFFORDABLE_WORK, _MOST_WORK = 1e5, 5e6


class BeyondReach(NoDensity):
    """There is a density, but no method here can integrate the latents out of it in good time."""


def sampled_density(likelihoods: Sequence[Likelihood], pilot: Floats) -> SampledDensity:
    """The cheapest good proposal for any of some likelihoods of one branch.

    Raises `BeyondReach` if the bounds would say nothing, or take too long.
    """
    targets = []
    for likelihood in likelihoods:
        scores = NormalScores(likelihood.latents)
        targets.append(Target(likelihood, scores, CarefulSampler(likelihood, scores)))
    best = _from_prior(targets)
    obstacle = _TOO_FAR
    for target in targets:
        try:
            found = _laplace(target, math.inf if best is None else _cost(best), pilot)
        except Intractable as error:
            obstacle = str(error) if target is targets[0] else obstacle
            continue
        if best is None or _cost(found) < _cost(best):
            best = found
    if best is None:
        raise BeyondReach(f"The latents cannot be integrated out: {obstacle}.")
    return best


def _cost(density: SampledDensity) -> float:
    """Its work, with a penalty for a variance above the aim."""
    aim = _PRIOR_AIM if isinstance(density, PriorSampled) else _AIM
    return density.work * max(density.variance / aim, 1) ** 2


def _laplace(target: Target, rival_cost: float, pilot: Floats) -> SampledDensity:
    curvature = curvature_for(target.likelihood, target.scores, target.likelihood.observe(pilot))
    fewest, most = _LAPLACE_DRAWS

    plainest = LaplaceSampled(target, fewest, curvature, 1.0)
    if plainest.work > 2 * rival_cost:
        raise Intractable("another proposal is quicker")
    points, latents = plainest.draw(Noise(_trial_rows(plainest), np.random.default_rng(0)))
    fit = laplace_fit(curvature, target.likelihood.observe(points))  # it serves every proposal

    def tried(draws: int, widening: float) -> LaplaceSampled:
        density = LaplaceSampled(target, draws, curvature, widening)
        if density.work > 2 * rival_cost:
            raise Intractable("another proposal is quicker")
        rows = np.arange(_trial_rows(density))
        informed = density.informed_from(fit[rows], latents[:, rows], np.random.default_rng(0))
        density.variance = _variance(informed, density.log_density_from(fit[rows]))
        return density

    best = tried(fewest, 1.0)
    most_work = max(_AFFORDABLE_WORK, 2 * best.work)
    # A wider proposal costs a little where the fit is good, and gains much where tails are long.
    widenings = (1.0, 1 + _WIDENING / math.sqrt(target.scores.dimension))
    draws = fewest
    while _AIM < best.variance < 3 * _USELESS and 2 * draws <= most:
        draws *= 4 if best.variance > 4 * _AIM and 4 * draws <= most else 2
        is_outrun = best.draws > fewest and _cost(best) > _HOPELESS * rival_cost
        if is_outrun or draws * best.work_per_draw > most_work:
            break
        with suppress(Intractable):
            best = min(best, *(tried(draws, each) for each in widenings), key=_cost)
    if best.variance > _USELESS:
        raise Intractable(_TOO_FAR)
    return best


def _from_prior(targets: Sequence[Target]) -> SampledDensity | None:
    """Sobol draws can gain faster than random ones, so each number of them is tried."""
    rng = np.random.default_rng(0)
    fewest, most = _PRIOR_DRAWS

    def tried(target: Target, draws: int) -> PriorSampled:
        density = PriorSampled(target, draws, rng)
        points, _ = density.draw(Noise(_trial_rows(density), np.random.default_rng(0)))
        density.variance = _variance(density(points).logs, density.resampled(rng)(points).logs)
        return density

    trials = {}
    for target in targets:
        with suppress(Intractable):
            trials[target] = tried(target, fewest)
    if not trials:
        return None
    target = min(trials, key=lambda target: _cost(trials[target]))
    density = trials[target]
    most = min(most, int(fewest * _AFFORDABLE_WORK / density.work))
    with suppress(Intractable):
        while _PRIOR_AIM < density.variance < _USELESS and 2 * density.draws <= most:
            is_far = density.variance > 2 * _PRIOR_AIM and 4 * density.draws <= most
            density = tried(target, density.draws * (4 if is_far else 2))
    return density if density.variance <= _USELESS else None


def _trial_rows(density: SampledDensity) -> int:
    if density.work > _MOST_WORK:
        raise Intractable(f"each row would take about {density.work / 1e6:,.0f} ms")
    return int(np.clip(_TRIAL_WORK / density.work, *_TRIAL_ROWS))


def _variance(informed: Floats, uninformed: Floats) -> float:
    """Half the mean square gap between two log estimates, of which one knows the true latents."""
    with np.errstate(invalid="ignore"):
        gaps = informed - uninformed
    return float(np.mean(2 * np.tanh(np.nan_to_num(gaps) / 2) ** 2))  # bounded for rare wide gaps
