"""Terms whose tables are worked out for each row, because a feature has too many values to list.

For an exponential family, the parameters are found once for each state of the unknowns, and all
the rows' tables are then one matrix product. Any other term about counts is run once on every state
and usual count. The rest are run on every state and row.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from bayessim.models.graph.batches import is_batched
from bayessim.models.graph.internals import Variable, operation_of
from bayessim.models.graph.log_densities import (
    LogDensity,
)
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import nearest_draws, size_of
from bayessim.models.graph.work import work_of
from bayessim.models.inference.elimination.colouring import ColouredStates, Scope
from bayessim.models.inference.elimination.factor_graph import Evidence, Term
from bayessim.models.inference.elimination.natural_forms import NATURAL_FORMS, NaturalForm
from bayessim.numerics.arrays import POLE, Floats, as_slice

WORK_PER_ELEMENT = 10.0  # of a density, for one state and row
WORK_PER_PRODUCT = 0.05
FEWEST_ROWS = 32  # in a chunk, however wide its tables
_VALUES_PER_RUN = 2**16
_FEWEST_FACTORISED = 2**15  # entries
_FEWEST_STATES_TO_LOOK_UP, _MOST_LOOKED_UP = 16, 2**22
_WORK_PER_LOOKUP = 0.7
_MOST_RANK, _RANK_TOLERANCE = 96, 1e-7
# Stands for log(0) in a product, where 0 × -inf would be NaN.
LOG_OF_ZERO = -1e200


class RowTables(NamedTuple):
    """A term's log factors for some rows: `offset` plus the sum of `table(scope)` over scopes."""

    table: Callable[[Scope], Floats]  # a fresh array (*states, rows)
    offset: Floats | float


class RowTerm(Protocol):
    work: float
    fewest_rows: int  # that it should be called on at once

    def __call__(self, evidence: Evidence, count: int) -> RowTables: ...


def row_term(term: Term, states: ColouredStates, latents: Mapping[Variable, Any]) -> RowTerm:
    """`latents` holds the value of each of the term's latents in each combination of `states`."""
    values = [latents[latent] for latent in term.latents]
    op = operation_of(term.log_density)
    if isinstance(op, LogDensity) and op.family in NATURAL_FORMS and term.latents:
        value, *parameters = term.log_density.owner.inputs
        if term.observed == [value] and value not in nearest_draws(parameters, stop=[value]):
            found = Program(parameters, term.latents)(*values)
            arrays = [
                Program.with_cases(array, parameter, states.count).astype(float)
                for array, parameter in zip(found, parameters, strict=True)
            ]
            with np.errstate(all="ignore"):
                form = NATURAL_FORMS[op.family](value.type.shape, *arrays)
            if form is not None:
                return _LinearTerm(term, states, form)
    general = _GeneralTerm(term, states, values)
    usual = term.usual_counts if states.count >= _FEWEST_STATES_TO_LOOK_UP else None
    most_counts = _MOST_LOOKED_UP // (size_of(term.log_density) * states.count)
    if usual and usual.stop - usual.start <= most_counts:
        return _CountTerm(term, states, usual, general)
    return general


def cleaned(logs: Floats) -> Floats:
    """NaN comes from a parameter that a state makes invalid, and +inf from rounding onto a pole."""
    return np.minimum(np.fmax(logs, -np.inf), POLE)


class _GeneralTerm:
    """Runs the term's graph on every state and row."""

    fewest_rows = FEWEST_ROWS

    def __init__(self, term: Term, states: ColouredStates, latent_values: list[Any]) -> None:
        self._term = term
        self._states = states
        self._size = size_of(term.log_density)
        self._of_latents = term.stages.of_latents(*latent_values)
        self._positions = {scope: states.positions(scope) for scope in term.over_latents.members}
        self._width = max(self._size, sum(map(size_of, term.observed)) // 2)
        self.work = states.count * max(WORK_PER_ELEMENT * self._width, work_of(term.stages.rest))

    def __call__(self, evidence: Evidence, count: int) -> RowTables:
        members = self._term.over_latents.members
        everything = self.logs(evidence, count, summed=len(members) == 1)

        def table(scope: Scope) -> Floats:
            summed = everything[0] if len(members) == 1 else everything[members[scope]].sum(axis=0)
            return cleaned(summed[self._positions[scope]])

        return RowTables(table, 0.0)

    def logs(self, evidence: Evidence, count: int, summed: bool = False) -> Floats:
        """The log factors (elements, states, rows), perhaps `summed` into one element."""
        of_observed = self._term.stages.of_observed(
            *(evidence[each] for each in self._term.observed)
        )
        step = max(_VALUES_PER_RUN // (self._width * count), 1)
        blocks = []
        for start in range(0, self._states.count, step):
            logs = self._run(of_observed, count, start, min(start + step, self._states.count))
            blocks.append(logs.sum(axis=0, keepdims=True) if summed else logs)
        return np.concatenate(blocks, axis=1)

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


class _CountTerm:
    """Looks up each element's log factors by its count. Rows with an unusual count are run."""

    fewest_rows = FEWEST_ROWS

    def __init__(
        self, term: Term, states: ColouredStates, usual: range, general: _GeneralTerm
    ) -> None:
        (self._value,) = term.observed
        self._members = term.over_latents.members
        self._positions = {scope: states.positions(scope) for scope in self._members}
        self._usual = usual
        self._general = general
        self.work = _WORK_PER_LOOKUP * size_of(self._value) * states.count

    def __call__(self, evidence: Evidence, count: int) -> RowTables:
        values = evidence[self._value]
        codes = values.reshape(-1, count).astype(np.intp) - self._usual.start
        unusual = np.flatnonzero(((codes < 0) | (codes >= len(self._usual))).any(axis=0))
        codes[:, unusual] = 0
        run = None
        if len(unusual):
            run = self._general({self._value: values[..., unusual]}, len(unusual))

        def table(scope: Scope) -> Floats:
            own, by_count = codes[self._members[scope]], self._by_count[scope]
            lines = own.T + len(self._usual) * np.arange(len(own))
            starts = len(own) * np.arange(count + 1)
            picks = csr_array((np.ones(lines.size), lines.ravel(), starts), (count, len(by_count)))
            logs = (picks @ by_count).T.reshape(*self._positions[scope].shape, count)
            if run is not None:
                logs[..., unusual] = run.table(scope)
            return logs

        return RowTables(table, 0.0)

    @cached_property
    def _by_count(self) -> dict[Scope, Floats]:
        """For each scope, a line of log factors for each of its elements and usual counts."""
        counts = np.tile(self._usual, (*self._value.type.shape, 1)).astype(self._value.dtype)
        logs = cleaned(self._general.logs({self._value: counts}, len(self._usual)))
        tables = {}
        for scope, members in self._members.items():
            positions = self._positions[scope].ravel()
            by_count = logs[members][:, positions].swapaxes(1, 2)
            tables[scope] = np.ascontiguousarray(by_count).reshape(-1, len(positions))
        return tables


class _LinearTerm:
    """An exponential family, whose log density is linear in some statistics of the row."""

    fewest_rows = FEWEST_ROWS

    def __init__(self, term: Term, states: ColouredStates, form: NaturalForm) -> None:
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
            self.work += WORK_PER_PRODUCT * products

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
