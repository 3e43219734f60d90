"""Recognising a logistic or probit regression on normal predictors in a graph.

Each way of writing one has a latent utility that is jointly Gaussian with the features: the
linear predictor plus a standard normal, or the quantity that the label compares with zero. The
regression of that utility on the features gives the coefficients, and its residual the noise.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pymc as pm
import pytensor.scalar as ps
from pytensor.graph import Constant
from pytensor.scalar.math import Erfc, Sigmoid

from bayessim.core import NormalRegression, Population
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    family,
    operands,
    parameter,
    scalar_op,
)
from bayessim.models.graph.variables import size_of
from bayessim.models.guard import contradiction
from bayessim.models.population import GraphPopulation
from bayessim.models.risk.normal import RegressionPopulation
from bayessim.models.structure import gaussians
from bayessim.numerics.covariances import as_matrices, compact

type Link = Literal["logit", "probit"]

_MOST_PREDICTORS = 2000  # reading takes time in their cube
_ROUNDING = 1e-12  # a share of the utility's deviation, or variance, that is taken for zero


def as_regression(population: GraphPopulation) -> Population:
    """The population with a formula for its density, if it has one that its draws bear out."""
    if population.stratified or len(population.classes) != 2:
        return population
    *features, label = population.distributions[0].outputs
    regression = _read_regression(features, label)
    if regression is None:
        return population
    (source,) = population.sources
    restated = RegressionPopulation(population.layout, regression, source, population.model)
    return population if contradiction(restated) else restated


def _read_regression(features: Sequence[Variable], label: Variable) -> NormalRegression | None:
    """From folded graphs; None unless they visibly state one."""
    found = _utility(label)
    if found is None or sum(map(size_of, features)) > _MOST_PREDICTORS:
        return None
    link, utility = found
    joint = gaussians.read([*features, *fold([utility])])
    if joint is None or joint.logged.any() or joint.rounding:
        return None
    mean, covariance = joint.means[0], as_matrices(joint.covariances)[0]
    of_features = covariance[:-1, :-1]
    with_utility = covariance[-1, :-1]
    variance = covariance[-1, -1]
    coefficients = np.linalg.solve(of_features, with_utility)
    coefficients[coefficients**2 * of_features.diagonal() < _ROUNDING**2 * variance] = 0
    intercept = mean[-1] - coefficients @ mean[:-1]
    residual_variance = variance - coefficients @ with_utility
    scale, noise = 1.0, 0.0
    if link == "probit":
        scale = math.sqrt(residual_variance)
    elif residual_variance - 1 > _ROUNDING * variance:
        noise = math.sqrt(residual_variance - 1)
    return NormalRegression(
        mean=mean[:-1],
        covariance=compact(of_features[None])[0],
        intercept=float(intercept / scale),
        coefficients=coefficients / scale,
        link=link,
        noise=noise,
    )


def _utility(label: Variable) -> tuple[Link, Variable] | None:
    while isinstance(scalar_op(label), ps.Cast):
        (label,) = operands(label)
    if isinstance(scalar_op(label), ps.GT | ps.GE):
        larger, smaller = operands(label)
        return "probit", larger - smaller
    if isinstance(scalar_op(label), ps.LT | ps.LE):
        smaller, larger = operands(label)
        return "probit", larger - smaller
    found = _index(parameter(label, "p")) if family(label) is Family.BERNOULLI else None
    if found is None:
        return None
    link, index = found
    return link, index + pm.Normal.dist(0.0, 1.0)


def _index(chance: Variable) -> tuple[Link, Variable] | None:
    """From sigmoid(u), 1 / (1 + exp(-u)) or Φ(u), which PyMC writes as ½ erfc(-u / √2)."""
    if isinstance(scalar_op(chance), Sigmoid):
        return "logit", operands(chance)[0]
    halved = _other_operand(chance, ps.Mul, 0.5)
    if halved is not None and isinstance(scalar_op(halved), Erfc):
        return "probit", -math.sqrt(2) * operands(halved)[0]
    if isinstance(scalar_op(chance), ps.TrueDiv) and _equals(operands(chance)[0], 1):
        odds_against = _other_operand(operands(chance)[1], ps.Add, 1)
        if odds_against is not None and isinstance(scalar_op(odds_against), ps.Exp):
            return "logit", -operands(odds_against)[0]
    return None


def _other_operand(result: Variable, operation: type, value: float) -> Variable | None:
    """What this sum or product combines with the constant `value`, if that is what it is."""
    if not isinstance(scalar_op(result), operation) or len(operands(result)) != 2:
        return None
    first, second = operands(result)
    if _equals(first, value):
        return second
    return first if _equals(second, value) else None


def _equals(variable: Variable, value: float) -> bool:
    return isinstance(variable, Constant) and bool(np.all(variable.data == value))
