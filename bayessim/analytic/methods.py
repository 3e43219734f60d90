"""The ordered list of methods, and the check that each answer must pass."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bayessim.analytic.by_cells import by_cells
from bayessim.analytic.convolution.independent import independent
from bayessim.analytic.finite import ask_every_cell, finite
from bayessim.analytic.gaussian.few_directions import few_directions
from bayessim.analytic.gaussian.linear_scores import linear_scores
from bayessim.analytic.gaussian.two_classes import two_classes
from bayessim.analytic.line.one_feature import one_feature
from bayessim.analytic.scores import Scores
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import BayesRule, Declined, ExactConfusion, Population, Rule
from bayessim.numerics.arrays import Floats, log, log_sum

METHODS: tuple[Callable[[Task], Answer], ...] = (
    two_classes,
    finite,
    one_feature,
    linear_scores,
    few_directions,
    lambda task: by_cells(task, lambda rest: _first(rest, lambda answer: answer)),
    independent,
)
_NOTHING = -1e6  # a log this large has no digits to spare for a relative error
_BATCH_FLOATS = 2**21


@dataclass(frozen=True, eq=False)
class Solution:
    table: ExactConfusion
    detail: str  # the method, in a few words


def solve(population: Population, rule: Rule, accuracy: float = 0.0) -> Solution:
    """The rule's confusion table, or `Declined` with the reason.

    `accuracy` is a relative error of ECM and TPM that will do; 0 asks for each method's best.
    """
    with np.errstate(all="ignore"):  # logs of zero and their differences are routine here
        if isinstance(rule, BayesRule) or rule.form is not None:
            task = task_for(population, [rule], accuracy)
            return _first(task, lambda answer: _checked(answer, 0, population, rule, accuracy))
        structure = population.structure
        if structure.gaussians is not None or len(structure.others):
            raise Declined("the rule is neither linear nor quadratic")
        return _checked(ask_every_cell(population, rule), 0, population, rule, accuracy)


def solve_many(
    population: Population, rules: Sequence[Rule], accuracy: float = 0.0
) -> list[Solution | None]:
    """As `solve` for each rule, with None where it declines.

    On Gaussian classes, rules with the same loss and kind of form are solved as one array.
    """
    solutions: list[Solution | None] = [None] * len(rules)
    for batch in _alike(population, rules):
        with suppress(Declined), np.errstate(all="ignore"):
            answer = _first(task_for(population, [rules[i] for i in batch], accuracy), lambda a: a)
            for position, i in enumerate(batch):
                with suppress(Declined):
                    solutions[i] = _checked(answer, position, population, rules[i], accuracy)
    for i, rule in enumerate(rules):
        with suppress(Declined):
            solutions[i] = solutions[i] or solve(population, rule, accuracy)
    return solutions


def task_for(population: Population, rules: Sequence[Rule], accuracy: float = 0.0) -> Task:
    """For oracles, or for rules whose forms have one shape; all with the same loss."""
    if forms := [rule.form for rule in rules if rule.form is not None]:
        form = Scores.stack(forms)
        return Task.of(population, form.constant, form, rules[0].loss, accuracy)
    offsets = np.log([rule.population.priors for rule in rules])
    return Task.of(population, offsets, None, rules[0].loss, accuracy)


def _alike(population: Population, rules: Sequence[Rule]) -> list[list[int]]:
    """Batches of positions of rules that can be stacked."""
    structure = population.structure
    gaussians = structure.gaussians
    if gaussians is None or structure.tables or len(structure.others) or gaussians.logged.any():
        return []
    kinds: dict[object, list[int]] = {}
    for i, rule in enumerate(rules):
        if rule.form is not None or isinstance(rule, BayesRule):
            shape = rule.form and np.shape(rule.form.quadratic)  # type: ignore[arg-type]
            kinds.setdefault((shape, rule.loss.tobytes()), []).append(i)
    size = min(max(_BATCH_FLOATS // (gaussians.means.size * len(gaussians.columns)), 1), 512)
    batches = [same[i : i + size] for same in kinds.values() for i in range(0, len(same), size)]
    return [batch for batch in batches if len(batch) > 1]


def _first[T](task: Task, accept: Callable[[Answer], T]) -> T:
    reasons = []
    for method in METHODS:
        try:
            return accept(method(task))
        except Inapplicable:
            continue
        except Declined as declined:
            reasons.append(str(declined))
    unknown = "three or more classes differ in several features that are not all Gaussian or finite"
    raise Declined("; ".join(dict.fromkeys(reasons)) or unknown)


def _checked(
    answer: Answer, position: int, population: Population, rule: Rule, accuracy: float
) -> Solution:
    values, errors = answer.log_values[position], answer.log_errors[position]
    allowed = max(answer.accuracy, accuracy)
    if not (errors <= values + np.log(allowed)).all():
        reached = _relative_error(values, errors, population.priors, rule.loss)
        if not reached <= allowed:
            raise Declined(
                f"the {answer.detail} reached a relative error of {reached:.1g}, not {allowed:g}"
            )
    if population.structure.error:
        errors = np.logaddexp(errors, np.log(population.structure.error))
    return Solution(ExactConfusion(population.priors, values, errors), answer.detail)


def _relative_error(values: Floats, errors: Floats, priors: Floats, loss: Floats) -> float:
    """Of the expected loss and the chance of a wrong class, whichever is worse."""
    wrong = 1 - np.eye(*loss.shape)
    wrong[:, len(loss) :] = 0
    weights = log(priors[:, None] * [loss, wrong]).reshape(2, -1)
    value, error = log_sum(np.array([values, errors]).reshape(2, 1, -1) + weights, axis=2)
    # A rule that all but never names a wrong class is judged by its expected loss.
    scale = np.maximum(value, value[0] - log(loss.max() * 1e6))
    return float(np.exp(np.where(error < _NOTHING, -np.inf, error - scale).max()))
