"""The ordered list of methods, and the check that each answer must pass."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bayessim.analytic.accuracy import relative_error
from bayessim.analytic.by_cells import by_cells
from bayessim.analytic.convolution.independent import independent
from bayessim.analytic.finite import ask_every_cell, finite
from bayessim.analytic.gaussian.few_directions import few_directions
from bayessim.analytic.gaussian.linear_scores import linear_scores
from bayessim.analytic.gaussian.two_classes import two_classes
from bayessim.analytic.line.one_feature import one_feature
from bayessim.analytic.line.roots import by_roots
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import BayesRule, Declined, ExactConfusion, Population, Rule, Scores
from bayessim.numerics.arrays import Floats

type Methods = tuple[Callable[[Task], Answer], ...]

METHODS: Methods = (
    two_classes,
    finite,
    one_feature,
    linear_scores,
    few_directions,
    lambda task: by_cells(task, lambda rest: _first(rest, _as_it_is)),
    independent,
)
_PATIENCE = 6.0
_BATCH_FLOATS = 2**21
_BATCH_RULES = 512


@dataclass(frozen=True, eq=False)
class Solution:
    table: ExactConfusion
    detail: str  # the method, in a few words
    slow: bool  # too slow to repeat for many rules


def solve(
    population: Population, rule: Rule, accuracy: float = 0.0, patient: bool = False
) -> Solution:
    """The rule's confusion table, or `Declined` with the reason.

    `accuracy` is a relative error of ECM and TPM that will do; 0 asks for each method's best.
    A method declines what would take more than some seconds, or some minutes if `patient`.
    """
    with np.errstate(all="ignore"):  # logs of zero and their differences are routine here
        if isinstance(rule, BayesRule) or rule.form is not None:
            task = task_for(population, rule, accuracy)
            answer = _first(replace(task, patience=_PATIENCE) if patient else task, _accurate)
        else:
            answer = ask_every_cell(population, rule)
    errors = _with_structure_error(population, answer)
    table = ExactConfusion(population.priors, answer.log_values[0], errors[0])
    return Solution(table, answer.detail, answer.slow)


def solve_forms(
    population: Population, forms: Scores, loss: Floats, accuracy: float = 0.0
) -> Floats:
    """Confusion tables and their errors (2, M, K, A) for M linear or quadratic rules.

    They are plain probabilities, and NaN for a rule that is declined. On Gaussian classes or one
    column the rules are solved as one array, and no result depends on the others.
    """
    tables = np.full((2, len(forms), *loss.shape), np.nan)

    def fill(rules: slice, methods: Methods = METHODS) -> None:
        with suppress(Declined):
            task = Task.of(population, forms[rules].constant, forms[rules], loss, accuracy)
            answer = _first(task, _accurate if len(task.offsets) == 1 else _as_it_is, methods)
            found = np.exp([answer.log_values, _with_structure_error(population, answer)])
            tables[:, rules] = np.where(_shortfalls(task, answer)[:, None, None], np.nan, found)

    with np.errstate(all="ignore"):
        if (step := _batch_size(population)) > 1:
            for start in range(0, len(forms), step):
                fill(slice(start, start + step))
        elif len(population.columns) == 1:
            for start in range(0, len(forms), _BATCH_RULES):
                fill(slice(start, start + _BATCH_RULES), (by_roots,))
        for m in np.flatnonzero(np.isnan(tables[0, :, 0, 0])):
            fill(slice(m, m + 1))
    return tables


def task_for(population: Population, rule: Rule, accuracy: float = 0.0) -> Task:
    """For an oracle, or a rule with a form."""
    if rule.form is None:
        return Task.of(population, np.log(rule.population.priors)[None], None, rule.loss, accuracy)
    form = Scores.stack([rule.form])
    return Task.of(population, form.constant, form, rule.loss, accuracy)


def _batch_size(population: Population) -> int:
    structure = population.structure
    gaussians = structure.gaussians
    if gaussians is None or structure.tables or len(structure.others) or gaussians.logged.any():
        return 1
    return min(_BATCH_FLOATS // (gaussians.means.size * len(gaussians.columns)), _BATCH_RULES)


def _first(
    task: Task, accept: Callable[[Task, Answer], Answer], methods: Methods = METHODS
) -> Answer:
    reasons = []
    for method in methods:
        try:
            return accept(task, method(task))
        except Inapplicable:
            continue
        except Declined as declined:
            reasons.append(str(declined))
    unknown = "three or more classes differ in several features that are not all Gaussian or finite"
    raise Declined("; ".join(dict.fromkeys(reasons)) or unknown)


def _as_it_is(task: Task, answer: Answer) -> Answer:
    return answer


def _accurate(task: Task, answer: Answer) -> Answer:
    if reached := _shortfalls(task, answer)[0]:
        outcome = f"is good only to {reached:.1g}" if reached < 1 else "gives no sure digit"
        raise Declined(f"the result of the {answer.detail} {outcome}")
    return answer


def _shortfalls(task: Task, answer: Answer) -> Floats:
    """The relative error (M,) of each rule that misses the method's accuracy; else 0."""
    allowed = max(answer.accuracy, task.accuracy)
    if (answer.log_errors <= answer.log_values + math.log(allowed)).all():
        return np.zeros(len(answer.log_values))
    reached = relative_error(answer.log_values, answer.log_errors, task.priors, task.loss)
    return np.where(reached <= allowed, 0, reached)


def _with_structure_error(population: Population, answer: Answer) -> Floats:
    error = population.structure.error
    return np.logaddexp(answer.log_errors, math.log(error)) if error else answer.log_errors
