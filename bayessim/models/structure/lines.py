"""One independent column, described part by part."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pymc as pm
from pytensor.graph import Constant
from scipy.special import log_ndtr

from bayessim.core import Line, LinePart
from bayessim.models.density.point_masses import HiddenMass, point_masses_of
from bayessim.models.density.scalars import function_of
from bayessim.models.graph.elements import element
from bayessim.models.graph.folding import fold
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import is_integer
from bayessim.models.inference.densities import BranchDensity, dominant
from bayessim.models.inference.distribution import Distribution
from bayessim.numerics.arrays import Floats, log
from bayessim.numerics.mixtures import GaussianMixture

_SCORES = np.linspace(-8, 8, 65)
_LANDMARK_DRAWS = 4096


def line_of(distributions: Sequence[Distribution], column: int) -> Line | None:
    marginals = [distribution.marginal([column]) for distribution in distributions]
    groups = [marginal.groups[0] for marginal in marginals]
    if not all(group.is_exact for group in groups):
        return None
    if any(density.branch.terms for group in groups for density in group.densities):
        return None  # the parts would have no fixed weights
    try:
        parts = [
            part
            for owner, group in enumerate(groups)
            for density in group.densities
            for part in _parts(owner, density)
        ]
    except HiddenMass:  # as of a measurement that is rounded to one decimal
        return None

    def log_density(x: Floats) -> Floats:
        return dominant([distribution.log_density(x[None]) for distribution in marginals]).logs.T

    return Line(column, tuple(parts), log_density)


def _parts(owner: int, density: BranchDensity) -> list[LinePart]:
    weight = density.branch.log_weight
    mixture = density.mixture
    if mixture is not None:
        return [_gaussian_part(owner, weight, mixture, c) for c in range(len(mixture.means))]
    (output,) = density.branch.outputs
    scalar = element(output, 0)
    log_cdf = None
    if scalar is not None and not isinstance(scalar, Constant) and not density.latents:
        log_cdf = function_of(pm.logcdf, scalar)
    draws = Program([output]).columns(noise=Noise(_LANDMARK_DRAWS, np.random.default_rng(0)))[0]
    ranks = np.rint(np.exp(log_ndtr(_SCORES)) * (_LANDMARK_DRAWS - 1)).astype(int)
    masses = [] if is_integer(output) else fold(point_masses_of(output, density.latents))
    if not all(isinstance(mass, Constant) for mass in masses):
        raise HiddenMass
    values = np.array([mass.data.item() for mass in masses], float)
    part = LinePart(
        owner=owner,
        log_weight=weight,
        log_density=lambda x: density(x[None]).logs,
        log_cdf=log_cdf,
        landmarks=np.unique(np.sort(draws)[ranks]),
        point_masses=np.unique(values[np.isfinite(values)]),
        integer=is_integer(output),
    )
    return [part]


def _gaussian_part(
    owner: int, log_weight: float, mixture: GaussianMixture, component: int
) -> LinePart:
    means, covariances = mixture.means[[component]], mixture.covariances[[component]]
    alone = GaussianMixture(np.zeros(1), means, covariances, mixture.logged)
    mean, deviation = means.item(), np.sqrt(covariances.item())
    (logged,) = mixture.logged
    landmarks = mean + deviation * _SCORES
    return LinePart(
        owner=owner,
        log_weight=log_weight + mixture.log_weights[component],
        log_density=lambda x: alone.log_density(x[None]),
        log_cdf=partial(_normal_log_cdf, mean, deviation, logged),
        landmarks=np.exp(landmarks) if logged else landmarks,
        point_masses=np.zeros(0),
        integer=False,
    )


def _normal_log_cdf(mean: float, deviation: float, logged: bool, x: Floats) -> Floats:
    normal = log(np.maximum(x, 0)) if logged else x
    return log_ndtr((normal - mean) / deviation)
