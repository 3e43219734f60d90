"""Measures of linear rules for two classes, by quadrature over the rule's own log odds.

Under Gaussian classes or mixtures, a linear score is a Gaussian mixture in each class. Under a
risk model with normal predictors, it is jointly normal with the true linear predictor, which a
second quadrature integrates out. Either way a population of any width becomes one line of cases.

The rule is the trapezoid rule after a sinh substitution, which puts the nodes close together where
a predicted risk changes and far apart in the tails. Smooth measures converge geometrically and
those that rank cases in h², so each is extrapolated by Richardson's method from three nested
grids. The error is the change between the two extrapolations.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.core import Gaussians, Population, Scores
from bayessim.evaluation.forecasts import Cases, Forecasts, ForecastStatistic
from bayessim.evaluation.measured import Measured
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.exponentials import quick_exp

_NODES = 257
_COARSER_STRIDES = (2, 4)
_REACH = 8.5  # standard deviations
_DENSE_WITHIN = 3.0  # log odds
_LEAST_DEVIATION = 1e-6  # of the log odds; a rule with less is all but constant
_MASS_TOLERANCE = 1e-6  # relative; a grid that misses more of a class is too coarse for it
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Quadrature:
    """The forecasts of m rules on three nested grids, finest first."""

    grids: list[Forecasts]

    @classmethod
    def of(cls, population: Population, forms: Scores) -> tuple[Ints, Self] | None:
        """The positions in `forms` that it serves, if any, and their quadrature."""
        if forms.quadratic is not None or not is_gaussian_along_any_line(population):
            return None
        with np.errstate(all="ignore"):  # a constant rule gives NaN, and is left to the points
            log_odds, weights = _line_of_cases(population, _LogOdds.of(forms))
            masses_on_middle_grid = 2 * weights[..., ::2].sum(axis=2)
            missed = np.abs(masses_on_middle_grid / population.priors[:, None] - 1)
        served = np.flatnonzero((missed < _MASS_TOLERANCE).all(axis=0))
        if not len(served):
            return None
        scores = np.stack([np.zeros_like(log_odds[served]), log_odds[served]])
        finest = Forecasts.from_scores(scores, Cases.weighted(weights[:, served], "nodes"))
        grids = [finest]
        for stride in _COARSER_STRIDES:
            logs, predicted = finest.log_predicted[..., ::stride], finest.predicted[..., ::stride]
            cases = Cases.weighted(weights[:, served, ::stride], "nodes")
            grids.append(Forecasts(logs, predicted, cases))
        return served, cls(grids)

    def measured(self, statistic: ForecastStatistic) -> Measured:
        fine, middle, coarse = map(statistic, self.grids)
        values = fine + (fine - middle) / 3  # halving the step leaves a quarter of an error in h²
        earlier = middle + (middle - coarse) / 3
        bound = np.abs(values - earlier) + _ROUNDING * (1 + np.abs(values))
        return Measured(values, "analytic", np.nan_to_num(bound))


def is_gaussian_along_any_line(population: Population) -> bool:
    structure = population.structure
    if len(population.classes) != 2 or structure.error > _ROUNDING:
        return False
    if structure.regression is not None:
        return True
    gaussians = structure.gaussians
    if gaussians is None or gaussians.logged.any():
        return False
    return len(gaussians.columns) == len(population.columns)


def true_log_odds(population: Population) -> Scores | None:
    """The oracle's scores as a stack of one form, where they are linear and a quadrature fits."""
    if not is_gaussian_along_any_line(population):
        return None
    regression, gaussians = population.structure.regression, population.structure.gaussians
    if regression is not None:
        if not regression.is_logistic:
            return None
        origin = np.zeros(len(population.columns))
        return _two_class_form(regression.intercept, origin, regression.coefficients)
    assert gaussians is not None
    covariance = gaussians.covariances[0]
    if gaussians.is_mixture or (gaussians.covariances != covariance).any():
        return None
    shift = gaussians.means[1] - gaussians.means[0]
    slopes = shift / covariance if gaussians.diagonal else np.linalg.solve(covariance, shift)
    in_row_order = np.argsort(gaussians.columns)
    midpoint = gaussians.means.mean(axis=0)
    prior_log_odds = math.log(population.priors[1] / population.priors[0])
    return _two_class_form(prior_log_odds, midpoint[in_row_order], slopes[in_row_order])


def _two_class_form(constant: float, origin: Floats, slopes: Floats) -> Scores:
    linear = np.stack([np.zeros_like(slopes), slopes])
    return Scores(constant=np.array([[0.0, constant]]), origin=origin[None], linear=linear[None])


@dataclass(frozen=True, eq=False)
class _LogOdds:
    """constant + slopes · (x - origin), for m rules."""

    constant: Floats  # (m,)
    origin: Floats  # (m, d)
    slopes: Floats  # (m, d)

    @classmethod
    def of(cls, forms: Scores) -> Self:
        shape = (len(forms), forms.linear.shape[2])
        slopes = np.broadcast_to(forms.linear[:, 1] - forms.linear[:, 0], shape)
        constant = forms.constant[:, 1] - forms.constant[:, 0]
        return cls(constant, np.broadcast_to(forms.origin, shape), slopes)

    def moments(self, columns: Ints, means: Floats, covariances: Floats) -> tuple[Floats, Floats]:
        """Its means and deviations (m, C) under C normals on these columns."""
        slopes, origin = self.slopes.take(columns, axis=1), self.origin.take(columns, axis=1)
        centres = self.constant[:, None] + np.vecdot(means - origin[:, None], slopes[:, None])
        deviations = np.sqrt(_variances(slopes, covariances))
        return centres, np.where(deviations > _LEAST_DEVIATION, deviations, np.nan)


def _variances(slopes: Floats, covariances: Floats) -> Floats:
    """Of slopes (m, d) · x, under covariances (C, d, d) or variances (C, d); shape (m, C)."""
    if covariances.ndim == 2:
        return np.vecdot(slopes[:, None] ** 2, covariances)
    # One product for each rule keeps its rounding independent of the others.
    return np.vecdot(np.vecmat(slopes[:, None], covariances), slopes[:, None])


def _line_of_cases(population: Population, rules: _LogOdds) -> tuple[Floats, Floats]:
    """Nodes (m, N) of the log odds, and the weights P(class, node), (2, m, N)."""
    gaussians = population.structure.gaussians
    if population.structure.regression is not None:
        return _under_risk_model(population, rules)
    assert gaussians is not None
    return _under_classes(gaussians, population.priors, rules)


def _under_classes(gaussians: Gaussians, priors: Floats, rules: _LogOdds) -> tuple[Floats, Floats]:
    centres, deviations = rules.moments(gaussians.columns, gaussians.means, gaussians.covariances)
    nodes, widths = _grid(centres, deviations)
    weights = np.zeros((2, *nodes.shape))
    for c, owner in enumerate(gaussians.owner):
        share = priors[owner] * math.exp(gaussians.log_weights[c])
        deviation = deviations[:, c, None]
        weights[owner] += share * _normal((nodes - centres[:, c, None]) / deviation) / deviation
    return nodes, weights * widths


def _under_risk_model(population: Population, rules: _LogOdds) -> tuple[Floats, Floats]:
    model = population.structure.regression
    assert model is not None
    covariance, columns = model.covariance[None], np.arange(len(model.mean))
    centre, deviation = rules.moments(columns, model.mean[None], covariance)
    nodes, widths = _grid(centre, deviation)
    standard = (nodes - centre) / deviation

    # Given the rule's log odds, the true linear predictor is normal about a straight line.
    explained = np.vecdot(rules.slopes, model.index_covariances)[:, None] / deviation
    index = model.index_mean + explained * standard
    unexplained = np.nan_to_num(model.index_deviation**2 - explained**2)
    chances = quick_exp(model.log_chances(np.nan_to_num(index), unexplained))
    return nodes, chances * _normal(standard) / deviation * widths


def _grid(centres: Floats, deviations: Floats) -> tuple[Floats, Floats]:
    """Nodes and the width that each stands for, (m, N), spanning normals (m, C)."""
    lowest = (centres - _REACH * deviations).min(axis=1, keepdims=True)
    highest = (centres + _REACH * deviations).max(axis=1, keepdims=True)
    start, stop = np.arcsinh(lowest / _DENSE_WITHIN), np.arcsinh(highest / _DENSE_WITHIN)
    step = (stop - start) / (_NODES - 1)
    nodes = _DENSE_WITHIN * np.sinh(start + step * np.arange(_NODES))
    return nodes, step * np.sqrt(nodes**2 + _DENSE_WITHIN**2)


def _normal(standard: Floats) -> Floats:
    return quick_exp(-(standard**2) / 2) / math.sqrt(2 * math.pi)
