"""A user's own measure: a function of one scored rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import InputError
from bayessim.core.limits import check_limit
from bayessim.core.sections import shown
from bayessim.evaluation.assessment import Assessment, Fitting
from bayessim.evaluation.forecasts import Cases, Forecasts
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.stacks import decisions
from bayessim.numerics.arrays import Floats


class ScoredRule:
    """What your own measure is called with: one rule, at weighted points of the population.

    A measure returns a number, a list or array of them, or a dict, Series or named tuple that
    names them. If it looks at the points, it is called again on each of their 16 or so
    independent parts, which gives its error.

    Attributes
    ----------
    classes : tuple of str
        The order of the columns below. With two classes the event is the second.
    predicted : ndarray, shape (points, classes)
        The rule's probabilities; for a rule that has none, 1 for the class that it names.
    true : ndarray, shape (points, classes)
        The true probabilities. They need an exact oracle.
    outcomes : ndarray, shape (points, classes)
        Class shares that are right on average under any oracle, for counting cases of a class.
        Under an exact one they are `true`.
    weights : ndarray, shape (points,)
        They sum to 1, so `weights @ values` is a mean over the population.
    points : ndarray, shape (points, columns)
        The features.
    columns : tuple of str
        Their names.
    estimator : object
        In a study, the fitted estimator. It takes arrays such as `X`, and predicts class names.
    X, y : ndarray
        In a study, the training set: features (n, columns) and class names (n,).

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> def mean_risk(scored):
    ...     return scored.weights @ scored.predicted[:, 1]
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)})
    >>> round(bs.score(population, None, [mean_risk], rng=1)["mean_risk"].value, 3)
    0.5
    """

    def __init__(self, rule: "_RuleAt", replicate: int | None = None) -> None:
        self._rule, self._replicate = rule, replicate
        self.classes = rule.assessment.problem.classes
        self.columns = rule.assessment.problem.population.columns
        self._saw_points = False

    @property
    def predicted(self) -> Floats:
        return self._part(self._rule.predicted)

    @property
    def true(self) -> Floats:
        oracle = self._rule.assessment.problem.oracle
        if not oracle.is_exact:
            raise InputError(
                f"A measure reads each case's true risk, and this oracle is {oracle.kind}. To "
                f"count the cases of a class, read `outcomes` in its place. {oracle.reason}"
            )
        return self.outcomes

    @property
    def outcomes(self) -> Floats:
        return self._part(self._rule.cases.truth[:, 0].T)

    @property
    def weights(self) -> Floats:
        shares = self._part(self._rule.cases.shares[0])
        return shares / shares.sum()

    @property
    def points(self) -> Floats:
        return self._part(self._rule.assessment.cases.rows)

    @property
    def estimator(self) -> Any:
        return self._rule.estimator

    @property
    def X(self) -> Floats:
        return self._rule.fitting.samples.table(self._rule.position)[0]

    @property
    def y(self) -> Any:
        return self._rule.fitting.samples.table(self._rule.position)[1]

    def _part(self, by_point: Floats) -> Floats:
        """A copy, since every rule and measure shares the original."""
        self._saw_points = True
        if self._replicate is None:
            return by_point.copy()
        size = len(by_point) // self._rule.assessment.cases.replicates
        return by_point[self._replicate * size : (self._replicate + 1) * size].copy()


@dataclass(frozen=True, eq=False)
class _RuleAt:
    """One rule of an assessment. Nothing is worked out until a measure asks for it."""

    assessment: Assessment
    position: int

    @property
    def cases(self) -> Cases:
        return self.assessment.cases.pooled

    @cached_property
    def predicted(self) -> Floats:
        assessment, rules = self.assessment, self.assessment.rules
        rows, which = assessment.cases.rows[None], assessment.which[[self.position]]
        if rules.posteriors is not None:
            scores = rules.posteriors.scores(rows, which)
            return Forecasts.from_scores(scores, self.cases).predicted[:, 0].T
        (actions,) = decisions(rules, rows, which, assessment.problem.costs.matrix)
        return (actions[:, None] == np.arange(len(assessment.problem.classes))).astype(float)

    @property
    def fitting(self) -> Fitting:
        if self.assessment.fitting is None:
            raise NotFitted("A rule has an estimator and a training set only within a study.")
        return self.assessment.fitting

    @cached_property
    def estimator(self) -> Any:
        return self.fitting.estimator(self.position)


class NotFitted(InputError):
    """A measure asked for the training set of a rule that has none, such as the oracle."""


def own_measure(
    assessment: Assessment, name: str, function: Callable[[ScoredRule], Any]
) -> dict[str, Measured]:
    count = len(assessment.which)
    parts: dict[str, list[Any]] = {}
    for position in range(count):
        found = _of_one_rule(_RuleAt(assessment, position), partial(_numbers, name, function))
        for quantity, measured in found.items():
            parts.setdefault(quantity, []).append((np.array([position]), measured))
    return {quantity: Measured.gathered(count, own) for quantity, own in parts.items()}


def _of_one_rule(
    rule: _RuleAt, numbers: Callable[[ScoredRule], dict[str, float]]
) -> dict[str, Measured]:
    whole = ScoredRule(rule)
    pooled = {quantity: np.array([value]) for quantity, value in numbers(whole).items()}
    if not whole._saw_points:
        return {quantity: Measured.counted(value) for quantity, value in pooled.items()}
    cases = rule.assessment.cases
    if cases.pooled.kind == "point masses":
        return {quantity: cases.summed(value) for quantity, value in pooled.items()}
    by_replicate = [numbers(ScoredRule(rule, r)) for r in range(cases.replicates)]
    return {
        quantity: Measured.from_replicates(
            value, np.array([[found.get(quantity, np.nan) for found in by_replicate]])
        )
        for quantity, value in pooled.items()
    }


def _numbers(
    name: str, function: Callable[[ScoredRule], Any], scored: ScoredRule
) -> dict[str, float]:
    try:
        result = function(scored)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".rstrip(".")
        raise InputError(
            f"The measure {name!r} raised {cause}. It is given one bs.ScoredRule, which holds "
            "NumPy arrays, and should return NaN where it is undefined."
        ) from error
    named = _by_quantity(name, result)
    check_limit("numbers from one measure", len(named))
    for value in named.values():
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            remedy = "return a number, or a list or dict of numbers"
            raise InputError(f"The measure {name!r} gave {shown(result)}; {remedy}.")
    return {quantity: float(value) for quantity, value in named.items()}


def _by_quantity(name: str, result: Any) -> dict[str, Any]:
    """One number takes the measure's name. Several add their own names, or else their positions."""
    if hasattr(result, "_asdict"):  # a named tuple, such as the result of a SciPy test
        result = result._asdict()
    if isinstance(result, Mapping | pd.Series):
        return {f"{name}_{key}": value for key, value in result.items()}
    if not isinstance(result, list | tuple):
        if np.ndim(result) == 0:
            return {name: result}
        result = np.ravel(result)
    return {f"{name}_{index}": value for index, value in enumerate(result)}
