"""A classifier's regret with unlimited data, by Richardson extrapolation in 1 / n.

It is fitted to a few large sets of each of two sizes. A parametric one, such as a linear model,
first loses any penalty that the data would outgrow. The whole extrapolation counts towards the
error; for a flexible model, which converges more slowly, so does the whole change between the two
sizes. Fits that are still far from their limit say nothing of it, and give no number.
"""

import inspect
import math
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from bayessim.classifiers import FitFailed
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.dispatch import fit_samples
from bayessim.classifiers.external.parts import is_sampler, steps_of
from bayessim.classifiers.external.penalties import without_fading_penalty
from bayessim.classifiers.fits import ONLY, Fits
from bayessim.core import Estimate, Problem
from bayessim.core.confidence import critical_value
from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.scorer import Scorer
from bayessim.evaluation.stacks import decisions
from bayessim.numerics.arrays import Floats, softmax
from bayessim.replication.draws import class_shares, large_set
from bayessim.replication.training import Training

_REPEATS = 3  # sets of each size
_GROWTH = 4  # from the smaller size to the larger
_FEWEST_ROWS = 2**11
_PARAMETRIC_ROWS = 2**15
_MOST_VALUES = 2**20
_MOST_PRODUCTS = 2**29  # rows times parameters squared
_ROWS_A_FEATURE = 4  # of the rarest class, in the smaller sets
# A flexible model nears its limit no faster than about n^(-2 / (d + 2)). Up to this d, what
# remains is less than what quadrupling n has just gained; beyond it, no affordable n will tell.
_MOST_FLEXIBLE_FEATURES = 2
_MOST_BYTES_GROWTH = 1.5  # of a parametric fit, from the smaller size to the larger
_PROBES = 2**10  # cases on which fits are compared
_MOST_DISAGREEMENT = 0.1
_MOST_SHARPENING = 1.2


def simulated_regret(value: float, error: float) -> Estimate:
    half = critical_value() * error
    return Estimate(value, error, (max(value - half, 0.0), value + half), "simulate")


@dataclass(frozen=True, eq=False)
class LargeFits:
    scorer: Scorer
    capabilities: Capabilities
    training: Training
    rng: np.random.Generator

    @property
    def problem(self) -> Problem:
        return self.scorer.problem

    def extrapolated(self) -> Estimate | None:
        least = max(_FEWEST_ROWS, _GROWTH * self.training.sizes[-1])
        if self._size(least, parametric=True) is None:  # too wide for a fit of any kind
            return None
        parametric = self._is_parametric(least // _GROWTH)
        size = self._size(least, parametric)
        if size is None:
            return None
        estimator = self.capabilities.limit
        if parametric:
            estimator = without_fading_penalty(estimator)
        larger = [self._fit(estimator, size, parametric) for _ in range(_REPEATS)]
        smaller = [self._fit(estimator, size // _GROWTH, parametric) for _ in range(_REPEATS)]

        regret, error = self._regret(larger)
        gained = self._regret(smaller)[0] - regret
        still_to_gain = gained / (_GROWTH - 1)
        error = math.hypot(error, still_to_gain if parametric else gained)
        limit = simulated_regret(max(regret - max(still_to_gain, 0), 0.0), error)
        # Fits may differ for ever on tied cases, but then little regret is left to explain.
        if limit.interval[0] == 0 or self._have_settled(smaller, larger, parametric):
            return limit
        return None

    def _is_parametric(self, n: int) -> bool:
        """True for a model with few parameters, whose time grows in step with the rows."""
        if self.capabilities.parametric is not None:
            return self.capabilities.parametric
        fits = self._fit(self.capabilities.limit, n, on_sobol_points=False)
        if fits.forms(ONLY) is None:
            return False
        if not (self.training.source(self.problem).missing or self.problem.population.missing):
            return True
        # A form says nothing of gaps, and an imputer may fill them from rows that it keeps.
        smaller = self._fit(self.capabilities.limit, n // _GROWTH, on_sobol_points=False)
        return _bytes_kept(fits) < _MOST_BYTES_GROWTH * _bytes_kept(smaller)

    def _size(self, least: int, parametric: bool) -> int | None:
        """The rows of the larger sets, or None if no affordable number would do."""
        width = len(self.problem.population.columns)
        rarest = class_shares(self.training.source(self.problem), self.training).min()
        enough = _GROWTH * _ROWS_A_FEATURE * (width + 1) / max(rarest, 1e-9)
        if not parametric:
            return least if least >= enough and width <= _MOST_FLEXIBLE_FEATURES else None
        affordable = _MOST_VALUES // width
        if enough > max(least, affordable):
            return None
        parameters = width * len(self.problem.classes)
        wanted = min(_PARAMETRIC_ROWS, affordable, _MOST_PRODUCTS / parameters**2)
        return int(max(least, enough, wanted))

    def _fit(self, estimator: Any, n: int, on_sobol_points: bool) -> Fits:
        samples = large_set(self.problem, self.training, n, on_sobol_points, self.rng)
        fits = fit_samples(estimator, samples, self.training.priors(self.problem))
        if fits.failures[0]:
            raise FitFailed(fits.failures[0])
        return fits

    def _regret(self, fits: list[Fits]) -> tuple[float, float]:
        """The mean over a few sets, and its error."""
        found = [Assessment(self.scorer, each, ONLY).regret() for each in fits]
        regrets = np.concatenate([each.values for each in found])
        scoring_error = np.concatenate([each.errors for each in found]).mean()
        sampling_error = regrets.std(ddof=1) / math.sqrt(_REPEATS)
        return float(regrets.mean()), math.hypot(sampling_error, scoring_error)

    def _have_settled(self, smaller: list[Fits], larger: list[Fits], parametric: bool) -> bool:
        """False if the fits are mostly noise, or a penalty or a least leaf size still rules them.

        Their regret may then rest on a plateau that more data would leave. It shows in posteriors
        that still spread out as n grows, or in a flexible model that ignores the features.
        """
        probes = self.problem.population.draw(_PROBES, self.rng)[0][None]
        if parametric and self._disagreement(larger, probes) > _MOST_DISAGREEMENT:
            return False
        spread = _spread(larger, probes)
        if spread > _MOST_SHARPENING * _spread(smaller, probes):
            return False
        return spread > 0 or parametric or self.capabilities.ignores_features

    def _disagreement(self, fits: list[Fits], probes: Floats) -> float:
        """The share of cases on which two fits to different sets differ; it is 0 in the limit."""
        actions = [decisions(each, probes, ONLY, self.problem.costs.matrix) for each in fits]
        return float(np.not_equal(actions, np.roll(actions, 1, axis=0)).mean())


def _bytes_kept(fits: Fits) -> float:
    """The size of the steps that a fitted estimator predicts with."""
    steps = [step for step in steps_of(inspect.unwrap(fits.estimator(0))) if not is_sampler(step)]
    try:
        return len(cloudpickle.dumps(steps))
    except Exception:  # a user's class may hold anything
        return math.inf


def _spread(fits: list[Fits], probes: Floats) -> float:
    """How far the fits' posteriors, or their labels, vary over the probes (1, P, d)."""
    spreads = []
    for each in fits:
        scores = (each.posteriors or each).scores(probes, ONLY)
        posterior = softmax(scores[:, 0].T)
        spreads.append((posterior - posterior[0]).std(axis=0))  # exactly 0 for a constant
    return float(np.mean(spreads))
