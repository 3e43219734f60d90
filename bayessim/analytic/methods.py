"""The ordered list of analytic methods. The first whose answer meets its own accuracy is used."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayessim.analytic.accuracy import relative_error
from bayessim.analytic.by_cells import by_cells
from bayessim.analytic.by_patterns import by_patterns
from bayessim.analytic.convolution.independent import independent
from bayessim.analytic.finite import ask_every_cell, finite
from bayessim.analytic.gaussian.few_directions import few_directions
from bayessim.analytic.gaussian.linear_scores import linear_scores
from bayessim.analytic.gaussian.two_classes import two_classes
from bayessim.analytic.line.one_feature import one_feature
from bayessim.analytic.line.roots import by_roots
from bayessim.analytic.query import Answer, Inapplicable, Method, Query
from bayessim.analytic.regression import on_regression
from bayessim.core import BayesRule, Declined, ExactConfusion, Population, Rule, Scores
from bayessim.numerics.arrays import Floats

_PATIENCE = 6.0  # how many times its usual work a method may do for a `patient` caller
_BATCH_FLOATS = 2**21
_BATCH_RULES = 512
_NO_METHOD = "three or more classes differ in several features that are not all Gaussian or finite"


def _in_each_cell(query: Query) -> Answer:
    # Only the sum over the cells need be accurate, and not each cell's own table.
    return by_cells(query, lambda rest: _first_answer(rest, METHODS, checked=False))


METHODS: tuple[Method, ...] = (
    on_regression,
    two_classes,
    finite,
    one_feature,
    linear_scores,
    few_directions,
    _in_each_cell,
    independent,
)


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
        answer = _answer_for(population, rule, accuracy, _PATIENCE if patient else 1.0)
    log_errors = _with_structure_error(population, answer)
    table = ExactConfusion(population.priors, answer.log_values[0], log_errors[0])
    return Solution(table, answer.detail, answer.slow)


def solve_forms(
    population: Population, forms: Scores, loss: Floats, accuracy: float = 0.0
) -> Floats:
    """Find the confusion tables of many linear or quadratic rules at once.

    On Gaussian classes or one column the rules are solved as one array, and no result depends on
    the others.

    Parameters
    ----------
    population : Population
        Where the rules are used.
    forms : Scores
        The class scores of M rules.
    loss : ndarray, shape (K, A)
        Each rule takes the action a with the least Σ_k exp(score_k) loss[k, a].
    accuracy : float
        A relative error of the ECM and TPM that will do; 0 asks for each method's best.

    Returns
    -------
    ndarray, shape (2, M, K, A)
        P(action | class) and a bound on its error; NaN for a rule that is declined.

    Examples
    --------
    >>> import bayessim as bs, numpy as np, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)})
    >>> above_one = Scores(np.array([[0.0, -1]]), np.zeros((1, 1)), np.array([[[0.0], [1]]]))
    >>> tables, errors = solve_forms(population, above_one, 1 - np.eye(2))
    >>> tables[0, :, 1].round(4)
    array([0.1587, 0.8413])
    """
    tables = np.full((2, len(forms), *loss.shape), np.nan)
    if population.missing is not None:  # a form does not say what its rule does with a gap
        return tables
    with np.errstate(all="ignore"):
        step, methods = _batching(population, forms)
        if step > 1:
            for start in range(0, len(forms), step):
                batch = slice(start, start + step)
                tables[:, batch] = _tables(population, forms[batch], loss, accuracy, methods)
        for m in np.flatnonzero(np.isnan(tables[0, :, 0, 0])):
            alone = slice(m, m + 1)
            tables[:, alone] = _tables(population, forms[alone], loss, accuracy, METHODS)
    return tables


def query_for(
    population: Population, rule: Rule, accuracy: float = 0.0, patience: float = 1.0
) -> Query:
    """For an oracle, or a rule with a form."""
    if rule.form is None:
        log_priors = np.log(rule.population.priors)[None]
        return Query.of(population, log_priors, None, rule.loss, accuracy, patience)
    form = Scores.stack([rule.form])
    return Query.of(population, form.constant, form, rule.loss, accuracy, patience)


def _answer_for(population: Population, rule: Rule, accuracy: float, patience: float) -> Answer:
    missing = population.missing
    # A form holds on complete rows alone.
    if not isinstance(rule, BayesRule) and (rule.form is None or missing is not None):
        return ask_every_cell(population, rule)
    solve_query = partial(_first_answer, methods=METHODS, checked=True)
    if missing is not None and len(population.structure.others):
        log_priors = np.log(rule.population.priors)
        return by_patterns(missing, log_priors, rule.loss, accuracy, patience, solve_query)
    return solve_query(query_for(population, rule, accuracy, patience))


def _batching(population: Population, forms: Scores) -> tuple[int, tuple[Method, ...]]:
    """How many rules to solve as one array, and the methods that can."""
    structure = population.structure
    if structure.regression is not None:
        return _BATCH_RULES, (on_regression,)
    gaussians = structure.gaussians
    is_all_gaussian = not structure.tables and not len(structure.others)
    if gaussians is not None and is_all_gaussian and not gaussians.logged.any():
        needs_matrices = forms.quadratic is not None or len(population.classes) > 2
        floats_a_rule = gaussians.means.size * (len(gaussians.columns) if needs_matrices else 1)
        return min(_BATCH_FLOATS // floats_a_rule, _BATCH_RULES), METHODS
    if len(population.columns) == 1:
        return _BATCH_RULES, (by_roots,)
    return 1, METHODS


def _tables(
    population: Population,
    forms: Scores,
    loss: Floats,
    accuracy: float,
    methods: tuple[Method, ...],
) -> Floats:
    """As `solve_forms`, for one batch."""
    try:
        query = Query.of(population, forms.constant, forms, loss, accuracy)
        # One inaccurate rule must not send the whole batch to a slower method.
        answer = _first_answer(query, methods, checked=len(forms) == 1)
    except Declined:
        return np.full((2, len(forms), *loss.shape), np.nan)
    tables = np.exp([answer.log_values, _with_structure_error(population, answer)])
    tables[:, _shortfalls(query, answer) != 0] = np.nan
    return tables


def _first_answer(query: Query, methods: tuple[Method, ...], checked: bool) -> Answer:
    """If `checked`, a method whose answer misses its accuracy counts as having declined."""
    reasons = []
    for method in methods:
        try:
            answer = method(query)
            if checked:
                _check_accuracy(query, answer)
            return answer
        except Inapplicable:
            continue
        except Declined as declined:
            reasons.append(str(declined))
    raise Declined("; ".join(dict.fromkeys(reasons)) or _NO_METHOD)


def _check_accuracy(query: Query, answer: Answer) -> None:
    reached = _shortfalls(query, answer)[0]
    if reached:
        outcome = f"is good only to {reached:.1g}" if reached < 1 else "gives no sure digit"
        raise Declined(f"the result of the {answer.detail} {outcome}")


def _shortfalls(query: Query, answer: Answer) -> Floats:
    """The relative error (M,) of each rule that misses the method's accuracy; else 0."""
    allowed = max(answer.accuracy, query.accuracy)
    if (answer.log_errors <= answer.log_values + math.log(allowed)).all():
        return np.zeros(len(answer.log_values))
    reached = relative_error(answer.log_values, answer.log_errors, query.priors, query.loss)
    return np.where(reached <= allowed, 0, reached)


def _with_structure_error(population: Population, answer: Answer) -> Floats:
    error = population.structure.error
    return np.logaddexp(answer.log_errors, math.log(error)) if error else answer.log_errors
