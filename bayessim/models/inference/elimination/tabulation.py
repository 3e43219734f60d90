"""The factors of a factor graph as tables, once the states of its unknowns are chosen."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from bayessim.models.graph.internals import Variable
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import size_of
from bayessim.models.inference.elimination.colouring import ColouredStates, FactorTable, Scope
from bayessim.models.inference.elimination.factor_graph import (
    ElementsByScope,
    Evidence,
    FactorGraph,
    Term,
)
from bayessim.models.inference.elimination.order import MOST_JOINT_STATES, Intractable
from bayessim.models.inference.elimination.row_terms import RowTerm, cleaned, row_term
from bayessim.numerics.arrays import Bools, Floats, Ints, log, log_sum
from bayessim.numerics.moment_weights import narrow_normal_weights

_MOST_TERM_VALUES = 2**25
_MOST_COLUMN_COMBINATIONS = 4096  # beyond this, a table of all values costs more than it saves


class Tabulation:
    """`states` has each latent's values (*shape, states), and `log_weights` some unknowns' weights.

    `conditionals` maps the log density of a latent on a grid to that latent. Its weighted table is
    scaled to sum to one, so that a density that is narrower than the grid keeps its mass.
    """

    def __init__(
        self,
        graph: FactorGraph,
        states: Mapping[Variable, Any],
        log_weights: Mapping[int, Floats],
        conditionals: Mapping[Variable, Variable],
    ) -> None:
        self.graph = graph
        self._states = dict(states)
        for variable, values in graph.ranges.items():
            listed = np.array(values).astype(variable.dtype)
            self._states[variable] = np.broadcast_to(listed, (*variable.type.shape, len(listed)))
        self.sizes = [0] * (graph.count + sum(map(size_of, graph.ranges)))
        for variable, values in self._states.items():
            for number in graph.numbers[variable].ravel().tolist():
                self.sizes[number] = values.shape[-1]
        self._log_weights = log_weights
        self._conditionals = conditionals
        self._listed: set[Variable] = set()  # observed inputs that some table has axes for
        self._narrow: dict[tuple[bytes, ...], tuple[Bools, Floats]] = {}

    @property
    def scopes(self) -> list[Scope]:
        """The unknowns of each factor."""
        return [scope for term in self.graph.terms for scope in term.over_latents.members]

    def factors(self) -> tuple[list[FactorTable], list[tuple[RowTerm, Collection[Scope]]]]:
        """The log tables that hold for every row, and the other terms with their scopes."""
        fixed = [FactorTable((unknown,), logs) for unknown, logs in self._log_weights.items()]
        by_row: list[tuple[RowTerm, Collection[Scope]]] = []
        for term in self.graph.terms:
            states = ColouredStates(term.over_latents.colours, self.sizes)
            if not self._fits(term, states):
                raise Intractable("one variable depends on too many latents to list their values")
            if term.over_everything is not None and self._is_worth_listing(term, states):
                fixed += self._tables(term, term.over_everything)
                self._listed.update(term.observed)
            else:
                latents = {latent: self._values(latent, states) for latent in term.latents}
                by_row.append((row_term(term, states, latents), term.over_latents.members))
        return fixed, by_row

    def codes(self, evidence: Evidence, count: int) -> tuple[Ints, Bools]:
        """The state (columns, rows) of each listed column, and the rows where all have one."""
        codes = np.empty((len(self.sizes) - self.graph.count, count), dtype=np.intp)
        is_listed = np.ones(count, dtype=bool)
        for variable in self._listed:
            values = self.graph.ranges[variable]
            start = self.graph.numbers[variable].flat[0] - self.graph.count
            block = codes[start : start + size_of(variable)]
            given = evidence[variable].reshape(block.shape)
            np.subtract(given, values.start, block, casting="unsafe")
            if block.view(np.uintp).max() >= len(values):  # a negative code wraps around
                is_outside = (block.view(np.uintp) >= len(values)).any(axis=0)
                block[:, is_outside] = 0
                is_listed &= ~is_outside
        return codes, is_listed

    def _fits(self, term: Term, states: ColouredStates) -> bool:
        widest = max(map(size_of, [term.log_density, *term.latents]))
        return states.count <= MOST_JOINT_STATES and states.count * widest <= _MOST_TERM_VALUES

    def _is_worth_listing(self, term: Term, latent_states: ColouredStates) -> bool:
        assert term.over_everything is not None
        states = ColouredStates(term.over_everything.colours, self.sizes)
        combinations = states.count // latent_states.count
        return combinations <= _MOST_COLUMN_COMBINATIONS and self._fits(term, states)

    def _values(self, variable: Variable, states: ColouredStates) -> Any:
        return states.values(self.graph.numbers[variable], self._states[variable])

    def _tables(self, term: Term, elements: ElementsByScope) -> list[FactorTable]:
        states = ColouredStates(elements.colours, self.sizes)
        inputs = [self._values(each, states) for each in [*term.latents, *term.observed]]
        (logs,) = term.whole(*inputs)
        logs = Program.with_cases(logs, term.log_density, states.count).reshape(-1, states.count)
        tables = [
            FactorTable(scope, cleaned(logs[members].sum(axis=0)[states.positions(scope)]))
            for scope, members in elements.members.items()
        ]
        if term.log_density not in self._conditionals:
            return tables
        latent = self._conditionals[term.log_density]
        positions = [int(members[0]) for members in elements.members.values()]
        owners = self.graph.unknowns[latent].ravel()[positions].tolist()
        tables = list(map(self._normalised, tables, owners))
        if term.normal_parameters is None:
            return tables
        program, shape = term.normal_parameters, (*latent.type.shape, states.count)
        parameters = []
        for values, parameter in zip(program(*inputs), program.outputs, strict=True):
            by_state = Program.with_cases(values, parameter, states.count)
            parameters.append(np.broadcast_to(by_state, shape).reshape(-1, states.count))
        means, deviations = parameters
        nodes = self._states[latent].reshape(size_of(latent), -1)
        sharpened = []
        for table, owner, position in zip(tables, owners, positions, strict=True):
            parents = states.positions(tuple(each for each in table.scope if each != owner))
            normals = means[position, parents], deviations[position, parents]
            sharpened.append(self._sharpened(table, owner, nodes[position], *normals))
        return sharpened

    def _normalised(self, table: FactorTable, unknown: int) -> FactorTable:
        weights = FactorTable((unknown,), self._log_weights[unknown]).spread_over(table.scope)
        totals = log_sum(table.values + weights, table.scope.index(unknown), keepdims=True)
        return FactorTable(table.scope, table.values - np.where(np.isfinite(totals), totals, 0.0))

    def _sharpened(
        self, table: FactorTable, unknown: int, nodes: Floats, means: Floats, deviations: Floats
    ) -> FactorTable:
        """A normal's table, mended where its parents make it narrower than the grid's step."""
        key = nodes.tobytes(), means.tobytes(), deviations.tobytes()  # groups are often alike
        if key not in self._narrow:
            self._narrow[key] = narrow_normal_weights(nodes, means.ravel(), deviations.ravel())
        is_narrow, weights = self._narrow[key]
        if not len(weights):
            return table
        logs = np.moveaxis(table.values, table.scope.index(unknown), -1).copy()
        signs = np.ones(logs.shape, dtype=np.int8)
        logs[is_narrow.reshape(means.shape)] = log(np.abs(weights)) - self._log_weights[unknown]
        signs[is_narrow.reshape(means.shape)] = np.sign(weights)
        return FactorTable(
            (*(each for each in table.scope if each != unknown), unknown), logs, signs
        )
