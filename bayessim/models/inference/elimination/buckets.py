"""The sum of a product of factors over all unknowns, for many rows: bucket elimination (Dechter).

Each factor goes into the bucket of its first unknown in the order of elimination. A bucket's
factors are multiplied, that unknown is summed out, and the result goes into a later bucket. On a
chain this is the forward algorithm.

As much as possible is done before any row is seen, by keeping observed columns as axes of the
tables. What remains for each row is some look-ups and products, with the rows on the last axis.
Tables hold probabilities, rescaled against underflow. Outliers are redone, slowly, in logs.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from bayessim.models.inference.elimination.colouring import FactorTable, Scope
from bayessim.models.inference.elimination.factor_graph import Evidence
from bayessim.models.inference.elimination.order import elimination_order
from bayessim.models.inference.elimination.row_terms import (
    FEWEST_ROWS,
    LOG_OF_ZERO,
    WORK_PER_PRODUCT,
    RowTables,
)
from bayessim.models.inference.elimination.tabulation import Tabulation
from bayessim.numerics.arrays import Floats, Ints, log, log_sum
from bayessim.numerics.exponentials import exponentiate, quick_log

_MOST_LOOKUP_ENTRIES = 2**16
_MOST_SUMMED_ENTRIES = 2**20
_MERGE_CANDIDATES = 8
_VALUES_PER_CHUNK, _MOST_VALUES_PER_CHUNK = 2**17, 2**23
_MOST_ROWS = 8192  # in a chunk
_PRODUCTS_PER_RESCALING = 6
# Nothing that underflows can matter to a sum that is within this of its factors' largest entries.
_SAFE_LOG_DEFICIT = -600.0
_WORK_PER_ENTRY, _WORK_PER_EXPONENTIAL = 1.0, 3.0


@dataclass(frozen=True, eq=False)
class _Lookup:
    """A table over unknowns and observed columns, from which each row takes its slice."""

    scope: Scope  # the unknowns
    columns: list[tuple[int, int]]  # each column's place among the codes, and its count of values
    values: Floats  # (*states, combinations of the columns)

    def at(self, codes: Ints) -> FactorTable:
        combination = np.zeros(codes.shape[1], dtype=np.intp)
        for place, size in self.columns:
            combination *= size
            combination += codes[place]
        return FactorTable(self.scope, self.values.take(combination, axis=-1, mode="clip"))


@dataclass(eq=False)
class _Bucket:
    fixed: list[FactorTable] = field(default_factory=list)  # the same for every row
    row_factors: list[tuple[int, Scope]] = field(default_factory=list)  # a row term, and a scope
    row_scopes: list[Scope] = field(default_factory=list)  # of those, and of earlier results


@dataclass(frozen=True, eq=False)
class _Step:
    """What a bucket leaves to do for each row. The last one has no unknown to sum out."""

    place: int
    scope: Scope  # of the product of all that varies by row
    lookups: list[_Lookup]
    row_factors: list[tuple[int, Scope]]
    fixed: FactorTable | None


class Elimination:
    """Raises `Intractable` if the sum cannot be planned."""

    def __init__(self, tabulation: Tabulation) -> None:
        self._tabulation = tabulation
        self._sizes = tabulation.sizes
        self._count = tabulation.graph.count
        order = elimination_order(tabulation.scopes, self._sizes[: self._count])
        self._rank = [*np.argsort(order).tolist(), *range(self._count, len(self._sizes))]
        log_tables, self._row_terms = tabulation.factors()
        self._log_tables = [table.sorted_by(self._rank) for table in log_tables]
        self._has_signs = any(table.signs is not None for table in log_tables)
        self._log_scale = 0.0
        self._steps: list[_Step] = []
        self._widest = 1
        self.work = sum(term.work for term, _ in self._row_terms)
        self._plan()

    def __call__(self, evidence: Evidence, count: int, careful: bool = False) -> Floats:
        """The log of the sum, for `count` rows. If `careful`, it is right for outliers too."""
        logs, deficits = np.empty((2, count))
        for rows in self._chunks(count, self._widest):
            chunk = {variable: value[..., rows] for variable, value in evidence.items()}
            with np.errstate(all="ignore"):
                logs[rows], deficits[rows] = self._scaled(chunk, rows.stop - rows.start)
        if careful and not self._has_signs:
            # Without a continuous feature, a zero is one of the model's own.
            could_underflow = np.isfinite(deficits) | bool(self._row_terms)
            doubtful = np.flatnonzero((deficits < _SAFE_LOG_DEFICIT) & could_underflow)
            for rows in self._chunks(len(doubtful), self._largest_product):
                chunk = {name: value[..., doubtful[rows]] for name, value in evidence.items()}
                with np.errstate(all="ignore"):
                    logs[doubtful[rows]] = self._in_logs(chunk, rows.stop - rows.start)
        logs[~(logs > LOG_OF_ZERO / 2)] = -np.inf
        return logs

    def _chunks(self, count: int, width: int) -> list[slice]:
        wanted = max((term.fewest_rows for term, _ in self._row_terms), default=FEWEST_ROWS)
        fewest = min(wanted, _MOST_VALUES_PER_CHUNK // width)
        step = min(max(_VALUES_PER_CHUNK // width, fewest, 1), _MOST_ROWS)
        return [slice(start, min(start + step, count)) for start in range(0, count, step)]

    # Planning

    def _plan(self) -> None:
        buckets = [_Bucket() for _ in range(self._count + 1)]
        for table in self._log_tables:
            peak = float(table.values.max())
            peak = peak if np.isfinite(peak) else 0.0
            self._log_scale += peak
            values = np.exp(table.values - peak)
            if table.signs is not None:
                values *= table.signs
            buckets[self._place(table.scope)].fixed.append(FactorTable(table.scope, values))
        for index, (_, scopes) in enumerate(self._row_terms):
            for scope in scopes:
                bucket = buckets[self._place(self._union([scope]))]
                bucket.row_factors.append((index, scope))
                bucket.row_scopes.append(scope)
                self.work += _WORK_PER_EXPONENTIAL * self._size(scope)
        self._largest_product = 1
        for place, bucket in enumerate(buckets):
            scope = self._union([*(table.scope for table in bucket.fixed), *bucket.row_scopes])
            unknowns = self._unknowns(scope)
            self._largest_product = max(self._largest_product, self._size(unknowns))
            if not (bucket.fixed or bucket.row_scopes):
                continue
            if unknowns and not bucket.row_scopes and self._can_sum_ahead(scope):
                summed = np.maximum(self._product(bucket.fixed).values.sum(axis=0), 0)
                buckets[self._place(scope[1:])].fixed.append(self._normalised(scope[1:], summed))
            else:
                self._add_step(place, bucket, unknowns)
                if unknowns:
                    buckets[self._place(unknowns[1:])].row_scopes.append(unknowns[1:])

    def _can_sum_ahead(self, scope: Scope) -> bool:
        is_small = self._size(scope[1:]) <= _MOST_LOOKUP_ENTRIES
        return self._unknowns(scope) == scope or (
            is_small and self._size(scope) <= _MOST_SUMMED_ENTRIES
        )

    def _add_step(self, place: int, bucket: _Bucket, unknowns: Scope) -> None:
        plain = [table for table in bucket.fixed if self._unknowns(table.scope) == table.scope]
        with_columns = [table for table in bucket.fixed if table not in plain]
        lookups = [self._lookup(table) for table in self._merged(with_columns)]
        scopes = [*bucket.row_scopes, *(lookup.scope for lookup in lookups)]
        scope = self._union(scopes)
        fixed = self._product(plain) if plain else None
        self._steps.append(_Step(place, scope, lookups, bucket.row_factors, fixed))
        self._widest = max(self._widest, self._size(scope), self._size(unknowns[1:]))
        self.work += _WORK_PER_ENTRY * (len(scopes) * (self._size(scope) + 2))
        self.work += WORK_PER_PRODUCT * self._size(unknowns)

    def _merged(self, tables: Iterable[FactorTable]) -> list[FactorTable]:
        """Fewer and larger tables, so long as no row's slice of one grows."""
        merged: list[FactorTable] = []
        for table in sorted(tables, key=lambda table: -self._size(self._unknowns(table.scope))):
            latest = range(len(merged))[-_MERGE_CANDIDATES:]
            for position in reversed(latest):
                host = merged[position]
                union = self._union([host.scope, table.scope])
                is_covered = self._unknowns(union) == self._unknowns(host.scope)
                if is_covered and self._size(union) <= _MOST_LOOKUP_ENTRIES:
                    merged[position] = self._product([host, table])
                    break
            else:
                merged.append(table)
        return merged

    def _product(self, tables: Sequence[FactorTable]) -> FactorTable:
        """Rescaled after each factor, since there may be thousands."""
        product, *others = sorted(tables, key=lambda table: table.values.size)
        for table in others:
            scope = self._union([product.scope, table.scope])
            product = self._normalised(scope, product.spread_over(scope) * table.spread_over(scope))
        return product

    def _normalised(self, scope: Scope, values: Floats) -> FactorTable:
        peak = float(np.abs(values).max())
        if 1e-3 < peak <= 1 or peak == 0:
            return FactorTable(scope, np.asarray(values))
        self._log_scale += math.log(peak)
        return FactorTable(scope, np.asarray(values / peak))

    def _lookup(self, table: FactorTable) -> _Lookup:
        unknowns = self._unknowns(table.scope)
        columns = [(n - self._count, self._sizes[n]) for n in table.scope[len(unknowns) :]]
        values = np.ascontiguousarray(table.values).reshape(
            *table.values.shape[: len(unknowns)], -1
        )
        return _Lookup(unknowns, columns, values)

    def _union(self, scopes: Iterable[Scope]) -> Scope:
        return tuple(sorted(set().union(*scopes), key=self._rank.__getitem__))

    def _unknowns(self, scope: Scope) -> Scope:
        return tuple(number for number in scope if number < self._count)

    def _size(self, scope: Scope) -> int:
        return math.prod(self._sizes[number] for number in scope)

    def _place(self, scope: Scope) -> int:
        """The bucket of a sorted scope."""
        return min(self._rank[scope[0]], self._count) if scope else self._count

    # Running

    def _scaled(self, evidence: Evidence, count: int) -> tuple[Floats, Floats]:
        """The log of the sum, and how far that lies below the product of the factors' peaks."""
        codes, is_listed = self._tabulation.codes(evidence, count)
        row_tables = [term(evidence, count) for term, _ in self._row_terms]
        log_peaks = np.where(is_listed, self._log_scale, -np.inf)
        log_peaks += sum(tables.offset for tables in row_tables)
        deficits = np.zeros(count)
        products: dict[int, _Products] = {}
        for step in self._steps:
            own = products.pop(step.place, None) or _Products(deficits)
            for lookup in step.lookups:
                own.include(lookup.at(codes))
            for index, scope in step.row_factors:
                own.include(self._exponentiated(row_tables[index], scope, log_peaks))
            if step.place == self._count:
                deficits += own.log_total() + (0 if step.fixed is None else log(step.fixed.values))
                continue
            result = own.summed(step.scope, step.fixed).sorted_by(self._rank)
            if self._has_signs:
                np.maximum(result.values, 0, out=result.values)
            later = products.setdefault(self._place(result.scope), _Products(deficits))
            later.include(result, own.depth + 1)
        return log_peaks + deficits, np.where(log_peaks > LOG_OF_ZERO / 2, deficits, 0.0)

    def _exponentiated(self, tables: RowTables, scope: Scope, log_peaks: Floats) -> FactorTable:
        table = np.ascontiguousarray(tables.table(scope))
        log_peaks += exponentiate(table.reshape(-1, len(log_peaks)), LOG_OF_ZERO)
        return FactorTable(scope, table).sorted_by(self._rank)

    def _in_logs(self, evidence: Evidence, count: int) -> Floats:
        codes, _ = self._tabulation.codes(evidence, count)
        buckets: list[list[FactorTable]] = [[] for _ in range(self._count + 1)]
        tables = []
        for table in self._log_tables:
            lookup = self._lookup(table)
            tables.append(
                lookup.at(codes) if lookup.columns else FactorTable(table.scope, lookup.values)
            )
        for term, scopes in self._row_terms:
            found = term(evidence, count)
            tables += [
                FactorTable(scope, found.table(scope)).sorted_by(self._rank) for scope in scopes
            ]
            tables.append(FactorTable((), np.zeros(count) + found.offset))
        for table in tables:
            buckets[self._place(table.scope)].append(table)
        for bucket in filter(None, buckets[:-1]):
            scope = self._union(table.scope for table in bucket)
            logs = reduce(np.add, (table.spread_over(scope) for table in bucket))
            buckets[self._place(scope[1:])].append(FactorTable(scope[1:], log_sum(logs, axis=0)))
        return reduce(np.add, (table.values for table in buckets[-1]), np.zeros(count))


class _Products:
    """The tables in a bucket that vary by row. Those with the same scope are multiplied at once.

    What rescaling takes out of them is added to `deficits`.
    """

    def __init__(self, deficits: Floats) -> None:
        self._deficits = deficits
        self._by_scope: dict[Scope, Floats] = {}
        self._depths: dict[Scope, int] = {}  # factors multiplied in since the last rescaling

    @property
    def depth(self) -> int:
        return sum(self._depths.values())

    def include(self, table: FactorTable, depth: int = 1) -> None:
        """The table's array may be overwritten."""
        values = table.values
        if table.scope in self._by_scope:
            values *= self._by_scope[table.scope]
            depth += self._depths[table.scope]
        if depth >= _PRODUCTS_PER_RESCALING:
            peaks = values.max(axis=tuple(range(len(table.scope))))
            np.maximum(peaks, np.finfo(float).tiny, out=peaks)
            self._deficits += quick_log(peaks)
            values /= peaks
            depth = 0
        self._by_scope[table.scope] = values
        self._depths[table.scope] = depth

    def log_total(self) -> Floats | float:
        return quick_log(self._by_scope[()]) if self._by_scope else 0.0

    def summed(self, scope: Scope, fixed: FactorTable | None) -> FactorTable:
        """The product of all, and of `fixed`, summed over the first unknown of `scope`."""
        tables = [FactorTable(*entry).spread_over(scope) for entry in self._by_scope.items()]
        *smaller, largest = sorted(tables, key=np.size)
        if fixed is not None:
            return _matrix_product(
                fixed, FactorTable(scope, reduce(np.multiply, [*smaller, largest]))
            )
        if not smaller:
            return FactorTable(scope[1:], largest.sum(axis=0))
        return FactorTable(
            scope[1:], np.einsum("i...,i...->...", reduce(np.multiply, smaller), largest)
        )


def _matrix_product(fixed: FactorTable, by_row: FactorTable) -> FactorTable:
    """The product of two tables, summed over the first unknown of both."""
    if len(by_row.scope) == 1:  # as on a chain
        flat = fixed.values.reshape(len(fixed.values), -1).T @ by_row.values
        return FactorTable(fixed.scope[1:], flat.reshape(*fixed.values.shape[1:], -1))
    summed = by_row.scope[:1]
    shared = tuple(each for each in by_row.scope[1:] if each in fixed.scope)
    only_fixed = tuple(each for each in fixed.scope if each not in by_row.scope)
    only_rows = tuple(each for each in by_row.scope if each not in fixed.scope)
    left = fixed.values.transpose([fixed.scope.index(u) for u in shared + only_fixed + summed])
    right = by_row.values.transpose([*map(by_row.scope.index, shared + summed + only_rows), -1])
    batch, length = math.prod(left.shape[: len(shared)]), len(fixed.values)
    product = left.reshape(batch, -1, length) @ right.reshape(batch, length, -1)
    shape = left.shape[:-1] + right.shape[len(shared) + 1 :]
    return FactorTable(shared + only_fixed + only_rows, product.reshape(shape))
