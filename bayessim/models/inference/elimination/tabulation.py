"""The factors of a factor graph as tables, once the states of its unknowns are chosen."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np

from bayessim.models.graph.internals import Variable
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import size_of
from bayessim.models.inference.elimination.colouring import (
    ColouredStates,
    FactorTable,
    Scope,
    greedy_colours,
)
from bayessim.models.inference.elimination.factor_graph import (
    ElementsByScope,
    Evidence,
    FactorGraph,
    Term,
)
from bayessim.models.inference.elimination.order import MOST_JOINT_STATES, Intractable
from bayessim.models.inference.elimination.row_terms import RowTerm, cleaned, row_term
from bayessim.models.inference.elimination.siblings import SiblingSum, sibling_sets
from bayessim.numerics.arrays import Bools, Floats, Ints, log_sum
from bayessim.numerics.moment_weights import normal_on_grid

type _ByRow = tuple[RowTerm, Collection[Scope]]

_TOO_MANY = "one variable depends on too many latents to list their values"
_MOST_TERM_VALUES = 2**25
# Beyond these, a table of all the columns' values costs more than it saves.
_FEW_COLUMN_COMBINATIONS, _MOST_COLUMN_COMBINATIONS, _MOST_LISTED = 64, 4096, 2**19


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
        self._nodes: dict[int, Floats] = {}  # the states of each element
        for variable, values in self._states.items():
            numbers = graph.numbers[variable].ravel().tolist()
            for number, nodes in zip(numbers, values.reshape(len(numbers), -1), strict=True):
                self.sizes[number], self._nodes[number] = len(nodes), nodes
        self._log_weights = log_weights
        self._conditionals = conditionals
        self._listed: set[Variable] = set()  # observed inputs that some table has axes for
        self._normals: dict[Hashable, tuple[Floats, Ints | None]] = {}

    @property
    def scopes(self) -> list[Scope]:
        """The unknowns of each factor."""
        return [scope for term in self.graph.terms for scope in term.over_latents.members]

    def factors(self) -> tuple[list[FactorTable], list[_ByRow]]:
        """The log tables that hold for every row, and the other terms with their scopes."""
        conditionals: dict[int, FactorTable] = {}
        others = []
        for term in self.graph.terms:
            if self._is_normal(term):
                conditionals |= self._normal_tables(term)
            else:
                others.append(term)
        by_row: list[_ByRow] = []
        summed_out: set[int] = set()
        for siblings, terms in sibling_sets(conditionals, others):
            by_row.append(self._sibling_sum(siblings, conditionals[siblings[0]], terms))
            others = [term for term in others if term not in terms]
            summed_out.update(siblings)
        weights = {each: FactorTable((each,), logs) for each, logs in self._log_weights.items()}
        fixed = [
            table
            for unknown, table in [*weights.items(), *conditionals.items()]
            if unknown not in summed_out
        ]
        for term in others:
            if term.over_everything is not None and self._is_worth_listing(term):
                fixed += self._tables(term, term.over_everything)
                self._listed.update(term.observed)
            else:
                by_row.append(self._by_row(term))
        return fixed, by_row

    def _by_row(self, term: Term) -> _ByRow:
        states = ColouredStates(term.over_latents.colours, self.sizes)
        if not self._fits(term, states):
            raise Intractable(_TOO_MANY)
        latents = {latent: self._values(latent, states) for latent in term.latents}
        return row_term(term, states, latents), term.over_latents.members

    def _sibling_sum(self, siblings: list[int], table: FactorTable, terms: list[Term]) -> _ByRow:
        grid = self._nodes[siblings[0]], self._log_weights[siblings[0]]
        row_terms = {term: self._by_row(term)[0] for term in terms}
        return SiblingSum(siblings, table, *grid, row_terms), [table.scope[:-1]]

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

    def _is_worth_listing(self, term: Term) -> bool:
        assert term.over_everything is not None
        states = ColouredStates(term.over_everything.colours, self.sizes)
        combinations = states.count // ColouredStates(term.over_latents.colours, self.sizes).count
        is_small = combinations <= _MOST_COLUMN_COMBINATIONS and states.count <= _MOST_LISTED
        return (is_small or combinations <= _FEW_COLUMN_COMBINATIONS) and self._fits(term, states)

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
        owners = self._owners(term, elements)
        return [self._normalised(table, owners[table.scope]) for table in tables]

    def _owners(self, term: Term, elements: ElementsByScope) -> dict[Scope, int]:
        """For the density of a latent on a grid, the element of it that each scope is about."""
        unknowns = self.graph.unknowns[self._conditionals[term.log_density]].ravel()
        return {scope: int(unknowns[members[0]]) for scope, members in elements.members.items()}

    def _normalised(self, table: FactorTable, unknown: int) -> FactorTable:
        weights = FactorTable((unknown,), self._log_weights[unknown]).spread_over(table.scope)
        totals = log_sum(table.values + weights, table.scope.index(unknown), keepdims=True)
        return FactorTable(table.scope, table.values - np.where(np.isfinite(totals), totals, 0.0))

    def _is_normal(self, term: Term) -> bool:
        """Whether it is the density of a normal latent on a grid, given other latents."""
        is_conditional = term.log_density in self._conditionals and not term.observed
        return is_conditional and term.normal_parameters is not None

    def _normal_tables(self, term: Term) -> dict[int, FactorTable]:
        """By element of the latent, which is last in its scope. Like elements share an array."""
        latent, program = self._conditionals[term.log_density], term.normal_parameters
        assert program is not None
        owners = self._owners(term, term.over_latents)
        parents = {
            owner: tuple(each for each in scope if each != owner) for scope, owner in owners.items()
        }
        states = ColouredStates(greedy_colours(parents.values(), self.graph.kind_of), self.sizes)
        if not self._fits(term, states):
            raise Intractable(_TOO_MANY)
        found = program(*(self._values(each, states) for each in term.latents))
        parameters = []
        for values, parameter in zip(found, program.outputs, strict=True):
            by_state = Program.with_cases(values, parameter, states.count)
            by_element = np.broadcast_to(by_state, (*latent.type.shape, states.count))
            parameters.append(by_element.reshape(-1, states.count))
        means, deviations = parameters
        tables = {}
        for position, owner in enumerate(self.graph.unknowns[latent].ravel().tolist()):
            picks = states.positions(parents[owner])
            normals = np.asarray(means[position, picks]), np.asarray(deviations[position, picks])
            logs, signs = self._normal_table(self._nodes[owner], self._log_weights[owner], *normals)
            tables[owner] = FactorTable((*parents[owner], owner), logs, signs)
        return tables

    def _normal_table(
        self, nodes: Floats, log_weights: Floats, means: Floats, deviations: Floats
    ) -> tuple[Floats, Ints | None]:
        key = means.shape, *(each.tobytes() for each in (nodes, log_weights, means, deviations))
        if key not in self._normals:
            entries = sum(logs.size for logs, _ in self._normals.values())
            if entries + means.size * len(nodes) > _MOST_TERM_VALUES:
                raise Intractable(_TOO_MANY)
            self._normals[key] = normal_on_grid(nodes, log_weights, means, deviations)
        return self._normals[key]
