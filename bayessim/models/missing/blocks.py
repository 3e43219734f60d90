"""The density of the observed part of a row, as a product over independent blocks of columns.

Gaussians, regressions and tables integrate out any pattern of gaps directly. Any other block is
selected from the complete population once for each pattern, and so must have few of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bayessim.core import Gaussians, MassTable, Missingness, NormalRegression, Population
from bayessim.core.errors import NoDensity
from bayessim.core.oracle import OracleKind
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.incomplete_normals import given_observed
from bayessim.numerics.log_sums import log_sum_by
from bayessim.numerics.row_index import RowIndex, distinct_rows

_MOST_SELECTED_PATTERNS = 64
_MOST_TABLE_VALUES = 2**23
_SHARED_FACTORS = 256  # with more patterns than this, most rows need a factorisation of their own


class Block(Protocol):
    @property
    def cost(self) -> int:
        """As `Population.density_cost`."""

    def log_density(self, rows: Floats) -> Floats:
        """log f_k of the block's observed values, (n, K), for whole rows (n, d)."""


@dataclass(frozen=True, eq=False)
class GaussianBlock:
    gaussians: Gaussians
    cost: int

    def log_density(self, rows: Floats) -> Floats:
        mixture = self.gaussians
        values = rows[:, mixture.columns]
        is_impossible = (values[:, mixture.logged] <= 0).any(axis=1)
        values[is_impossible] = 1
        values[:, mixture.logged] = np.log(values[:, mixture.logged])
        log_jacobians = np.nansum(values[:, mixture.logged], axis=1)
        terms = [
            log_weight + given_observed(values, mean, covariance).log_density
            for log_weight, mean, covariance in zip(
                mixture.log_weights, mixture.means, mixture.covariances, strict=True
            )
        ]
        logs = log_sum_by(np.array(terms), mixture.owner, mixture.owner[-1] + 1) - log_jacobians
        logs[:, is_impossible] = -np.inf
        return logs.T


@dataclass(frozen=True, eq=False)
class RegressionBlock:
    regression: NormalRegression
    cost: int

    def log_density(self, rows: Floats) -> Floats:
        regression = self.regression
        observed = given_observed(
            rows, regression.mean, regression.covariance, regression.index_covariances
        )
        unexplained = regression.index_deviation**2 - observed.explained
        log_chances = regression.log_chances(regression.index_mean + observed.shift, unexplained)
        return (log_chances + observed.log_density).T - regression.log_priors


@dataclass(frozen=True, eq=False)
class TableBlock:
    """A table in which NaN is one more value, whose mass is summed over those it could hide."""

    table: MassTable
    cost: int = 1

    @staticmethod
    def of(table: MassTable, missing: Missingness) -> "TableBlock | None":
        """None if the table would grow too large."""
        values, log_mass = table.values, table.log_mass
        for position in np.flatnonzero(missing.columns[table.columns]):
            if 2 * (values.size + log_mass.size) > _MOST_TABLE_VALUES:
                return None
            hidden = values.copy()
            hidden[:, position] = np.nan
            hidden, group = distinct_rows(hidden)
            values = np.vstack([values, hidden])
            log_mass = np.vstack([log_mass, log_sum_by(log_mass, group, len(hidden))])
        return TableBlock(MassTable(table.columns, values, log_mass))

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.table.values)

    def log_density(self, rows: Floats) -> Floats:
        positions = self._index.positions(rows[:, self.table.columns])
        return np.where(positions[:, None] < 0, -np.inf, self.table.log_mass[positions])


@dataclass(frozen=True, eq=False)
class SelectedBlock:
    missing: Missingness
    columns: Ints

    @cached_property
    def marginals(self) -> list[Population] | None:
        """One for each pattern that leaves something; None if too many, or if any is not exact."""
        if self.missing.pattern_count(self.columns) > _MOST_SELECTED_PATTERNS:
            return None
        marginals = []
        # The patterns with most gaps are the likeliest to have no exact density.
        for gaps in reversed(list(self.missing.patterns(self.columns))):
            if gaps.all():
                continue
            marginals.append(self.missing.marginal(self.columns[~gaps]))
            if not _has_exact_density(marginals[-1]):
                return None
        return marginals

    @property
    def cost(self) -> int:
        return max((marginal.density_cost for marginal in self.marginals or ()), default=1)

    def log_density(self, rows: Floats) -> Floats:
        log_priors = log(self.missing.complete.priors)
        logs = np.zeros((len(rows), len(log_priors)))
        patterns, pattern_of_row = distinct_rows(np.isnan(rows[:, self.columns]).astype(float))
        for pattern, gaps in enumerate(patterns):
            observed = self.columns[gaps == 0]
            if len(observed):
                members = np.flatnonzero(pattern_of_row == pattern)
                values = rows[np.ix_(members, observed)]
                logs[members] = self.missing.marginal(observed).log_joint(values) - log_priors
        return logs


def _has_exact_density(population: Population) -> bool:
    """An exact oracle may come from a stated risk alone."""
    try:
        population.log_joint(np.empty((0, len(population.columns))))
    except NoDensity:
        return False
    return population.best_posterior.kind is OracleKind.EXACT


def blocks_of(missing: Missingness) -> list[Block]:
    complete = missing.complete
    structure = complete.structure
    every_column = np.arange(len(complete.columns))
    if structure.regression is not None:
        regression = structure.regression
        return [RegressionBlock(regression, _cost(missing, every_column, regression.covariance))]
    blocks: list[Block] = []
    remaining = np.ones(len(every_column), dtype=bool)
    gaussians = structure.gaussians
    if gaussians is not None:
        cost = _cost(missing, gaussians.columns, gaussians.covariances[0])
        blocks.append(GaussianBlock(gaussians, cost * complete.density_cost))
        remaining[gaussians.columns] = False
    for table in structure.tables:
        block = TableBlock.of(table, missing)
        if block is not None:
            blocks.append(block)
            remaining[table.columns] = False
    for column in np.flatnonzero(remaining & missing.columns):
        if structure.line(int(column)) is not None:
            blocks.append(SelectedBlock(missing, every_column[[column]]))
            remaining[column] = False
    if remaining.any():
        blocks.append(SelectedBlock(missing, every_column[remaining]))
    return blocks


def _cost(missing: Missingness, columns: Ints, covariance: Floats) -> int:
    if covariance.ndim == 1 or missing.pattern_count(columns) <= _SHARED_FACTORS:
        return 1
    return 1 + len(columns) ** 2 // 100
