"""Terms whose tables must be worked out for each row, because they depend on a continuous feature.

For an exponential family, the parameters are found once for each state of the unknowns, and all
the rows' tables are then one matrix product. Any other term is run on every state and row.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayessim.models.graph.batches import is_batched
from bayessim.models.graph.internals import Family, Variable, operation_of
from bayessim.models.graph.log_densities import (
    LOG_ROOT_TWO_PI,
    LogDensity,
    log_factorial,
    sum_over_levels,
)
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import nearest_draws, size_of
from bayessim.models.inference.elimination.colouring import ColouredStates, Scope
from bayessim.models.inference.elimination.factor_graph import Evidence, Term
from bayessim.numerics.arrays import POLE, Floats, Ints, as_slice, log

WORK_PER_ELEMENT = 10.0  # of a density, for one state and row
_WORK_PER_PRODUCT = 0.05
_VALUES_PER_RUN = 2**16
_MOST_RELATIVE_MEAN = 300  # in deviations; expanding a square costs its square, times 1e-16
_FEWEST_FACTORISED = 2**15  # entries
_MOST_RANK, _RANK_TOLERANCE = 96, 1e-7
# Stands for log(0) in a product, where 0 × -inf would be NaN.
LOG_OF_ZERO = -1e200


class RowTables(NamedTuple):
    """A term's log factors for some rows: `offset` plus the sum of `table(scope)` over scopes."""

    table: Callable[[Scope], Floats]  # a fresh array (*states, rows)
    offset: Floats | float


class RowTerm(Protocol):
    work: float

    def __call__(self, evidence: Evidence, count: int) -> RowTables: ...


def row_term(term: Term, states: ColouredStates, latents: Mapping[Variable, Any]) -> RowTerm:
    """`latents` holds the value of each of the term's latents in each combination of `states`."""
    values = [latents[latent] for latent in term.latents]
    op = operation_of(term.log_density)
    if isinstance(op, LogDensity) and op.family in _NATURAL_FORMS and term.latents:
        value, *parameters = term.log_density.owner.inputs
        if term.observed == [value] and value not in nearest_draws(parameters, stop=[value]):
            found = Program(parameters, term.latents)(*values)
            arrays = [
                Program.with_cases(array, parameter, states.count).astype(float)
                for array, parameter in zip(found, parameters, strict=True)
            ]
            with np.errstate(all="ignore"):
                form = _NATURAL_FORMS[op.family](value.type.shape, *arrays)
            if form is not None:
                return _LinearTerm(term, states, form)
    return _GeneralTerm(term, states, values)


def cleaned(logs: Floats) -> Floats:
    """NaN comes from a parameter that a state makes invalid, and +inf from rounding onto a pole."""
    return np.minimum(np.fmax(logs, -np.inf), POLE)


class _GeneralTerm:
    """Runs the term's graph on every state and row."""

    def __init__(self, term: Term, states: ColouredStates, latent_values: list[Any]) -> None:
        self._term = term
        self._states = states
        self._size = size_of(term.log_density)
        self._of_latents = term.stages.of_latents(*latent_values)
        self._positions = {scope: states.positions(scope) for scope in term.over_latents.members}
        self._width = max(self._size, sum(map(size_of, term.observed)) // 2)
        self.work = WORK_PER_ELEMENT * self._width * states.count

    def __call__(self, evidence: Evidence, count: int) -> RowTables:
        members = self._term.over_latents.members
        of_observed = self._term.stages.of_observed(
            *(evidence[each] for each in self._term.observed)
        )
        step = max(_VALUES_PER_RUN // (self._width * count), 1)
        blocks = []
        for start in range(0, self._states.count, step):
            logs = self._run(of_observed, count, start, min(start + step, self._states.count))
            blocks.append(logs.sum(axis=0, keepdims=True) if len(members) == 1 else logs)
        everything = np.concatenate(blocks, axis=1)

        def table(scope: Scope) -> Floats:
            summed = everything[0] if len(members) == 1 else everything[members[scope]].sum(axis=0)
            return cleaned(summed[self._positions[scope]])

        return RowTables(table, 0.0)

    def _run(self, of_observed: list[Any], count: int, start: int, stop: int) -> Floats:
        """The log factors (elements, states, rows) for some combinations of states."""
        stages = self._term.stages
        inputs = []
        for value, variable in zip(self._of_latents, stages.of_latents.outputs, strict=True):
            if not is_batched(value, variable):
                inputs.append(value)
            elif stop - start == 1:
                inputs.append(value[..., start])
            else:
                inputs.append(value[..., start:stop].repeat(count, axis=-1))
        for value, variable in zip(of_observed, stages.of_observed.outputs, strict=True):
            is_repeated = is_batched(value, variable) and stop - start > 1
            inputs.append(np.tile(value, stop - start) if is_repeated else value)
        (logs,) = stages.rest(*inputs)
        logs = Program.with_cases(logs, stages.rest.outputs[0], (stop - start) * count)
        return logs.reshape(self._size, stop - start, count)


class _NaturalForm(NamedTuple):
    """log p(x) = Σ coefficients × statistics(x) + constants + base(x), for each element."""

    coefficients: Floats  # (elements, statistics, states)
    constants: Floats  # (elements, states)
    # From the value (..., rows) to the statistics (elements, statistics, rows), and Σ base(x).
    read: Callable[[Any], tuple[Floats, Any]]


class _LinearTerm:
    """An exponential family, whose log density is linear in some statistics of the row."""

    def __init__(self, term: Term, states: ColouredStates, form: _NaturalForm) -> None:
        (self._value,) = term.observed
        self._read = form.read
        is_invalid = np.isnan(form.coefficients).any(axis=1) | ~np.isfinite(form.constants)
        coefficients = np.where(is_invalid[:, None], 0.0, np.fmax(form.coefficients, LOG_OF_ZERO))
        constants = np.where(is_invalid, LOG_OF_ZERO, form.constants)
        self._maps = {}
        self.work = WORK_PER_ELEMENT * size_of(self._value) / 2
        for scope, members in term.over_latents.members.items():
            positions = states.positions(scope)
            matrix = coefficients[members].reshape(-1, states.count)[:, positions.ravel()].T
            reduction, slopes = _factorised(matrix)
            affine = np.column_stack([slopes, constants[members].sum(axis=0)[positions.ravel()]])
            self._maps[scope] = _AffineMap(as_slice(members), reduction, affine, positions.shape)
            products = slopes.size + (0 if reduction is None else reduction.size)
            self.work += _WORK_PER_PRODUCT * products

    def __call__(self, evidence: Evidence, count: int) -> RowTables:
        statistics, base = self._read(evidence[self._value])
        return RowTables(lambda scope: self._maps[scope].table(statistics), base)


class _AffineMap(NamedTuple):
    """From the statistics of some of a term's elements to their log factor in each state."""

    members: Any  # those elements
    reduction: Floats | None  # to fewer statistics, which are enough
    coefficients: Floats  # (states, statistics + 1), with the constants last
    shape: tuple[int, ...]  # of the states

    def table(self, statistics: Floats) -> Floats:
        count = statistics.shape[-1]
        own = statistics[self.members].reshape(-1, count)
        if self.reduction is not None:
            own = self.reduction @ own
        # A row of ones adds the constants without another pass over the table.
        with_ones = np.concatenate([own, np.ones((1, count))])
        return (self.coefficients @ with_ones).reshape(*self.shape, count)


def _factorised(matrix: Floats) -> tuple[Floats | None, Floats]:
    """Two thin matrices to multiply by in turn, if its rank is low; otherwise None and itself.

    The rank is low where many features follow a few latents smoothly, as a topic model's words do.
    The range is found by random projection (Halko, Martinsson and Tropp).
    """
    rank = min(min(matrix.shape) // 3, _MOST_RANK)
    if matrix.size < _FEWEST_FACTORISED or rank == 0 or matrix.min() <= LOG_OF_ZERO:
        return None, matrix
    # A feature in large units has tiny coefficients, which must not pass for zero.
    scales = np.clip(np.abs(matrix).max(axis=0), np.finfo(float).tiny, 1)
    scaled = matrix / scales
    probes = np.random.default_rng(0).standard_normal((matrix.shape[1], rank))
    directions, sizes, _ = np.linalg.svd(scaled @ probes, full_matrices=False)
    directions = directions[:, sizes > _RANK_TOLERANCE]
    coordinates = directions.T @ scaled
    is_exact = np.abs(directions @ coordinates - scaled).max() < _RANK_TOLERANCE
    return (coordinates * scales, directions) if is_exact else (None, matrix)


def _by_element(array: Floats, shape: tuple[int, ...]) -> Floats:
    return np.broadcast_to(array, (*shape, array.shape[-1])).reshape(math.prod(shape), -1)


def _normal(shape: tuple[int, ...], mean: Floats, deviation: Floats) -> _NaturalForm | None:
    mean, deviation = _by_element(mean, shape), _by_element(deviation, shape)
    centre = np.median(mean, axis=1, keepdims=True)
    scores = (mean - centre) / deviation
    if not np.abs(scores).max() < _MOST_RELATIVE_MEAN:
        return None

    def read(value: Floats) -> tuple[Floats, Any]:
        statistics = np.empty((len(centre), 2, value.shape[-1]))
        np.subtract(value.reshape(len(centre), -1), centre, out=statistics[:, 0])
        np.square(statistics[:, 0], out=statistics[:, 1])
        return statistics, 0.0

    coefficients = np.stack([scores / deviation, -0.5 / deviation**2], axis=1)
    return _NaturalForm(coefficients, -0.5 * scores**2 - log(deviation) - LOG_ROOT_TWO_PI, read)


def _multivariate_normal(
    shape: tuple[int, ...], mean: Floats, covariance: Floats
) -> _NaturalForm | None:
    width, count = shape[-1], math.prod(shape[:-1])
    mean = _by_element(mean, shape).reshape(count, width, -1)
    centre = np.median(mean, axis=2, keepdims=True)
    by_state = np.moveaxis(covariance, -1, -3)
    signs, log_determinants = np.linalg.slogdet(by_state)
    if not (signs > 0).all():
        return None
    precision = np.moveaxis(np.linalg.inv(by_state), -3, -1)
    precision = _by_element(precision, (*shape, width)).reshape(count, width, width, -1)
    slopes = np.einsum("eijs,ejs->eis", precision, mean - centre)
    distances = (slopes * (mean - centre)).sum(axis=1)
    if not distances.max() < _MOST_RELATIVE_MEAN**2:
        return None
    rows, columns = np.triu_indices(width)

    def read(value: Floats) -> tuple[Floats, Any]:
        centred = value.reshape(count, width, -1) - centre
        return np.concatenate([centred, centred[:, rows] * centred[:, columns]], axis=1), 0.0

    curvatures = precision[:, rows, columns] * np.where(rows == columns, -0.5, -1.0)[:, None]
    constants = -(distances + _by_element(log_determinants, shape[:-1])) / 2
    coefficients = np.concatenate([slopes, curvatures], axis=1)
    return _NaturalForm(coefficients, constants - width * LOG_ROOT_TWO_PI, read)


def _sum_of_log_factorials(counts: Ints) -> Floats:
    """Over all but the last axis."""
    flat = counts.reshape(-1, counts.shape[-1])
    return sum_over_levels(lambda count, _: log_factorial(count), flat, np.ones((len(flat), 1)))


def _poisson(shape: tuple[int, ...], mean: Floats) -> _NaturalForm:
    mean = _by_element(mean, shape)

    def read(value: Any) -> tuple[Floats, Any]:
        counts = value.reshape(len(mean), 1, -1)
        return np.maximum(counts, 0.0), -_sum_of_log_factorials(counts)

    return _NaturalForm(log(mean)[:, None], -mean, read)


def _binomial(shape: tuple[int, ...], trials: Floats, chance: Floats) -> _NaturalForm | None:
    if np.ptp(trials, axis=-1).any():
        return None
    trials, chance = _by_element(trials, shape)[:, :1].astype(int), _by_element(chance, shape)

    def read(value: Any) -> tuple[Floats, Any]:
        successes = value.reshape(len(chance), -1)
        counts = np.stack([successes, trials - successes], axis=1)
        log_ways = log_factorial(trials).sum() - _sum_of_log_factorials(counts)
        return np.maximum(counts, 0.0), log_ways

    coefficients = np.stack([log(chance), np.log1p(-chance)], axis=1)
    return _NaturalForm(coefficients, np.zeros(chance.shape), read)


def _multinomial(shape: tuple[int, ...], trials: Floats, chances: Floats) -> _NaturalForm | None:
    if np.ptp(trials, axis=-1).any():
        return None
    trials = _by_element(trials, shape[:-1])[:, :1].astype(int)
    log_chances = log(_by_element(chances, shape)).reshape(len(trials), shape[-1], -1)

    def read(value: Any) -> tuple[Floats, Any]:
        counts = value.reshape(len(trials), shape[-1], -1)
        log_ways = log_factorial(trials).sum() - _sum_of_log_factorials(counts)
        is_valid = (counts.sum(axis=1) == trials).all(axis=0)
        return np.maximum(counts, 0.0), np.where(is_valid, log_ways, -np.inf)

    return _NaturalForm(log_chances, np.zeros((len(trials), log_chances.shape[-1])), read)


_NATURAL_FORMS: dict[Family, Callable[..., _NaturalForm | None]] = {
    Family.NORMAL: _normal,
    Family.MV_NORMAL: _multivariate_normal,
    Family.POISSON: _poisson,
    Family.BINOMIAL: _binomial,
    Family.MULTINOMIAL: _multinomial,
}
