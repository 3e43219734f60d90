"""Many latents with the same parents and the same distribution, such as groups' random effects.

Summing one out is a product of its likelihood with a large table. Where the features are counts,
the same few likelihoods recur in every group and row, since the group's total is often all that
matters. Each distinct one is then multiplied once, and a row's log factor is a weighted sum of the
results. A likelihood that is too sharp for the grid goes through `sharp_peaks` first.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from bayessim.models.graph.variables import is_integer
from bayessim.models.inference.elimination import sharp_peaks
from bayessim.models.inference.elimination.colouring import FactorTable
from bayessim.models.inference.elimination.factor_graph import Evidence, Term
from bayessim.models.inference.elimination.row_terms import (
    LOG_OF_ZERO,
    WORK_PER_PRODUCT,
    RowTables,
    RowTerm,
    cleaned,
)
from bayessim.numerics.arrays import TINY, Floats, Ints
from bayessim.numerics.exponentials import exponentiate, quick_log

_FEWEST_ENTRIES = 2**13  # of a table; a smaller one is quicker as part of the elimination
_RECURRENCES = 32  # of a likelihood among the rows of one call, as assumed for the work
_WORK_PER_STATE = 3.0
_VALUES_PER_BLOCK = 2**21
_DENSE_SHARE = 0.03
_KEY_RESOLUTION = 2.0**-30
_ODD_MULTIPLIER = 0x2545F4914F6CDD1D  # mixes two keys into one


def sibling_sets(
    conditionals: Mapping[int, FactorTable], terms: Sequence[Term]
) -> Iterator[tuple[list[int], list[Term]]]:
    """Childless latents that share a large table, with the terms that are about them alone."""
    by_table = defaultdict(list)
    for unknown, table in conditionals.items():
        by_table[id(table.values), table.scope[:-1]].append(unknown)
    parents = {parent for table in conditionals.values() for parent in table.scope[:-1]}
    for siblings in by_table.values():
        if len(siblings) < 2 or conditionals[siblings[0]].values.size < _FEWEST_ENTRIES:
            continue
        members = set(siblings)
        own = [term for term in terms if any(map(members.intersection, term.over_latents.members))]
        if parents.isdisjoint(members) and all(_counts_one_each(term, members) for term in own):
            yield siblings, own


def _counts_one_each(term: Term, siblings: set[int]) -> bool:
    """Whether it is the density of whole numbers that each depend on one sibling and no more."""
    is_about_counts = bool(term.observed) and all(map(is_integer, term.observed))
    scopes = term.over_latents.members
    return is_about_counts and all(len(scope) == 1 and scope[0] in siblings for scope in scopes)


class SiblingSum:
    """A row term over the parents, with the `siblings` summed out.

    `table` has each sibling's log density (*parents, states) at the `nodes` of its grid, and
    `terms` all their evidence.
    """

    fewest_rows = 512

    def __init__(
        self,
        siblings: Sequence[int],
        table: FactorTable,
        nodes: Floats,
        log_weights: Floats,
        terms: Mapping[Term, RowTerm],
    ) -> None:
        *self._shape, states = table.values.shape
        self._nodes = nodes
        self._log_weights = log_weights
        chances = np.exp(table.values + log_weights) * (1 if table.signs is None else table.signs)
        self._chances = chances.reshape(-1, states)
        self._places = {sibling: place for place, sibling in enumerate(siblings)}
        self._terms = terms
        self._probes = np.random.default_rng(0).standard_normal((2, states)) / _KEY_RESOLUTION
        for_each = _WORK_PER_STATE * states + WORK_PER_PRODUCT * chances.size / _RECURRENCES
        self.work = sum(term.work for term in terms.values()) + len(siblings) * for_each

    def __call__(self, evidence: Evidence, count: int) -> RowTables:
        likelihoods = np.zeros((self._chances.shape[1], len(self._places), count))
        offset = np.zeros(count)
        for term, row_term in self._terms.items():
            found = row_term(evidence, count)
            offset += found.offset
            for scope in term.over_latents.members:
                likelihoods[:, self._places[scope[0]]] += found.table(scope)
        columns = likelihoods.reshape(len(likelihoods), -1)
        log_scales = exponentiate(columns, LOG_OF_ZERO)
        firsts, kinds = self._distinct(columns)
        is_possible = log_scales > LOG_OF_ZERO / 2
        sharp = np.flatnonzero(sharp_peaks.are_sharp(columns[:, firsts])[kinds] & is_possible)
        if len(sharp):
            log_likelihood = partial(self._log_likelihood, evidence, *np.divmod(sharp, count))
            columns[:, sharp], log_gains = sharp_peaks.resolved(
                self._nodes, self._log_weights, columns[:, sharp], log_likelihood
            )
            log_scales[sharp] += log_gains
            firsts, kinds = self._distinct(columns)
        logs = self._log_products(columns, firsts, kinds, count).reshape(*self._shape, count)
        return RowTables(lambda scope: logs, offset + log_scales.reshape(-1, count).sum(axis=0))

    def _log_likelihood(
        self, evidence: Evidence, places: Ints, rows: Ints, points: Floats, picks: Ints
    ) -> Floats:
        """At points (·, m) off the grid, for m picks among some siblings in some rows."""
        places = places[picks]
        rows, cases = np.unique(rows[picks], return_inverse=True)
        by_row = np.full((len(self._places), len(points), len(rows)), self._nodes.mean())
        by_row[places, :, cases] = points.T
        values = by_row.reshape(len(by_row), -1)
        logs = np.zeros(values.shape)
        for term in self._terms:
            latents = [values[self._places_of(term.unknowns[each])] for each in term.latents]
            observed = [np.tile(evidence[each][..., rows], len(points)) for each in term.observed]
            by_element = term.whole(*latents, *observed)[0].reshape(-1, values.shape[1])
            for (sibling,), members in term.over_latents.members.items():
                logs[self._places[sibling]] += by_element[members].sum(axis=0)
        return cleaned(logs.reshape(len(logs), len(points), -1)[places, :, cases].T)

    def _places_of(self, unknowns: Ints) -> Ints:
        """Any place will do for an element that is no sibling, since no term here reads it."""
        places = [self._places.get(unknown, 0) for unknown in unknowns.ravel().tolist()]
        return np.reshape(places, unknowns.shape)

    def _log_products(self, columns: Floats, firsts: Ints, kinds: Ints, count: int) -> Floats:
        """Σ log(chances @ column) over each row's siblings, (parents' states, rows)."""
        rows = np.tile(np.arange(count), len(self._places))
        tallies = csc_array((np.ones(len(rows)), (rows, kinds)), (count, len(firsts)))
        total = np.zeros((len(self._chances), count))
        step = max(_VALUES_PER_BLOCK // len(self._chances), 1)
        for start in range(0, len(firsts), step):
            sums = self._chances @ columns[:, firsts[start : start + step]]
            logs = quick_log(np.maximum(sums, TINY, out=sums))
            block = tallies[:, start : start + step].T
            is_dense = block.nnz > _DENSE_SHARE * count * block.shape[0]
            total += logs @ (block.toarray() if is_dense else block)
        return total

    def _distinct(self, columns: Floats) -> tuple[Ints, Ints]:
        """One column of each kind, and each column's kind. Rounding does not make a new kind."""
        first_key, second_key = np.rint(self._probes @ columns).astype(np.int64)
        keys = first_key * _ODD_MULTIPLIER + second_key
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        return firsts, kinds
