"""Holding the `logp` that a user wrote against the same distribution's draws.

For a scalar, the logp is integrated between sorted draws. That gives its total mass, and a
Kolmogorov-Smirnov test of its shape. A vector is tested by bridge sampling against a fitted normal.
A right logp fails any one test less than once in a billion.
"""

import math
import warnings
from collections.abc import Sequence

import numpy as np
import pymc as pm
from scipy import stats

from bayessim.core import InputError, NoDensity
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable, is_user_defined
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import draws_in, is_integer, name_of, nearest_draws, size_of
from bayessim.numerics.arrays import Floats
from bayessim.numerics.quantiles import LogDensity

_MOST_CASES, _FEWEST_CASES, _MOST_VALUES = 2**14, 2**10, 2**19
_PARAMETER_DRAWS = 3
_LOG_ODDS = math.log(2e9)  # against a false alarm, in a two-sided test
_MOST_SUMMED = 2**18  # masses of a count
_SINGULAR = 1e-9  # an eigenvalue of a correlation matrix
_CASES_PER_ELEMENT = 4  # the fewest from which a normal is fitted
_DISAGREES = "does not describe its draws; make logp and random state one distribution"


def check_custom_densities(outputs: Sequence[Variable]) -> None:
    """Raise `NoDensity` for the first user's distribution whose logp is not that of its draws."""
    for draw in filter(is_user_defined, draws_in(outputs)):
        rng = np.random.default_rng(0)
        parents = nearest_draws(draw.owner.inputs)
        parameters = Program(parents)
        for _ in range(_PARAMETER_DRAWS if parents else 1):
            values = zip(parents, parameters(noise=Noise(1, rng)), strict=True)
            given = {parent: np.reshape(value, parent.type.shape) for parent, value in values}
            fault = _fault(fold([draw], given)[0], rng)
            if fault:
                raise NoDensity(f"The logp of {name_of(draw)} {fault}.")


def _fault(draw: Variable, rng: np.random.Generator) -> str:
    """What is wrong with the logp, as the end of a sentence; empty if nothing is found."""
    value = draw.type()
    try:
        with warnings.catch_warnings(action="ignore"):
            program = Program([pm.logp(draw, value, warn_rvs=False)], [value])
    except NotImplementedError:
        return ""
    if draws_in(program.outputs):  # a Simulator's, which is refused where it is needed
        return ""

    def log_density(points: Floats) -> Floats:
        cases = points.reshape(*draw.type.shape, -1).astype(draw.dtype)
        logs = program.columns(cases, noise=Noise(cases.shape[-1], rng))
        return np.fmax(logs, -np.inf)

    count = int(np.clip(_MOST_VALUES // size_of(draw), _FEWEST_CASES, _MOST_CASES))
    try:
        points = Program([draw]).columns(noise=Noise(count, rng))
    except InputError:  # whatever needs draws will say why there are none
        return ""
    logs = log_density(points)
    if np.isneginf(logs).mean() > _LOG_ODDS / count:
        return _DISAGREES
    is_multivariate = len(logs) < len(points)
    if is_multivariate:
        return "" if is_integer(draw) else _vector_fault(log_density, points, rng)
    points = np.sort(points)
    if is_integer(draw):
        return _count_fault(log_density, points)
    return _scalar_fault(log_density, points)


def _scalar_fault(log_density: LogDensity, points: Floats) -> str:
    """`points` holds each element's sorted draws."""
    count = points.shape[1]
    repeats = int(_LOG_ODDS)  # more equal draws than rounding could explain
    if (points[:, repeats:] == points[:, :-repeats]).any():
        return (
            'is read as a density, but its draws repeat values; give a count dtype="int64", and '
            "build a point mass with Censored or Mixture"
        )
    # Gauss-Legendre quadrature over each gap between neighbouring draws.
    halves = np.diff(points) / 2
    nodes, weights = np.polynomial.legendre.leggauss(3)
    heights = np.exp([log_density(points[:, :-1] + halves * (1 + node)) for node in nodes])
    masses = halves * np.tensordot(weights, np.where(np.isfinite(heights), heights, 0), 1)
    return _cdf_fault(masses.cumsum(axis=1), np.arange(2, count + 1) / count, count)


def _count_fault(log_density: LogDensity, points: Floats) -> str:
    span = int(np.ptp(points, axis=1).max()) + 1
    if span * len(points) > _MOST_SUMMED:
        return ""
    values = points[:, :1] + np.arange(span)
    ranks = [np.searchsorted(row, at, "right") for row, at in zip(points, values, strict=True)]
    masses = np.where(values <= points[:, -1:], np.exp(log_density(values)), 0)
    return _cdf_fault(masses.cumsum(axis=1), np.array(ranks) / points.shape[1], points.shape[1])


def _cdf_fault(stated: Floats, observed: Floats, count: int) -> str:
    # Little mass lies beyond the extreme draws, so the total is known to about 1 / count.
    totals = stated[:, -1]
    unseen = 2 * _LOG_ODDS / count
    wrong = totals[~(abs(totals - 1) < unseen)]
    if len(wrong):
        return (
            f"has a total probability of {wrong[0]:.4g} where its draws lie, not 1; include the "
            "normalising constant, and check that random draws from the same distribution"
        )
    allowed = math.sqrt(_LOG_ODDS / (2 * count)) + unseen  # Dvoretzky-Kiefer-Wolfowitz
    return _DISAGREES if abs(stated - observed).max() > allowed else ""


def _vector_fault(log_density: LogDensity, points: Floats, rng: np.random.Generator) -> str:
    """The overlap of two densities is the same whichever of them is sampled."""
    fitting, points = np.array_split(points, 2, axis=1)
    count = points.shape[1]
    if _CASES_PER_ELEMENT * len(points) > count:
        return ""
    centre, scale = fitting.mean(axis=1, keepdims=True), fitting.std(axis=1, keepdims=True)
    if not scale.all() or np.linalg.eigvalsh(np.corrcoef(fitting)).min() < _SINGULAR:
        return "is read as a density, but its draws lie on a subspace; leave one element out"
    normal = stats.multivariate_normal(cov=np.corrcoef(fitting))

    def log_ratio(at: Floats) -> Floats:
        fitted = normal.logpdf(((at - centre) / scale).T) - np.log(scale).sum()
        return log_density(at).sum(axis=0) - fitted

    from_draws = np.exp(np.minimum(-log_ratio(points), 0)).mean()
    normal_points = centre + scale * normal.rvs(count, rng).T
    from_normal = np.exp(np.minimum(log_ratio(normal_points), 0)).mean()
    if abs(from_draws - from_normal) > math.sqrt(_LOG_ODDS / count):  # Hoeffding's bound
        return f"lacks its normalising constant, or {_DISAGREES}"
    return ""
