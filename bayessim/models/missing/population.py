"""A population whose cases have gaps.

The density of a case is P(its pattern | class) times the class's density of what was observed. So
the oracle integrates the missing values out, and learns from a gap that is likelier in one class.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayessim.core import (
    BestPosterior,
    MassTable,
    Missingness,
    OracleKind,
    Population,
    Source,
    Structure,
)
from bayessim.core.checks import Priors
from bayessim.core.display import html_table
from bayessim.core.population import MissingRates
from bayessim.models.derived import DerivedPopulation
from bayessim.models.layout import Layout
from bayessim.models.learning import LearnedPosterior
from bayessim.models.missing.blocks import Block, SelectedBlock, TableBlock, blocks_of
from bayessim.models.missing.rates import updated_rates
from bayessim.numerics.arrays import Floats, Ints, log

_NOT_EXACT = "The missing values cannot be integrated out exactly in every pattern of gaps."


def with_missing(population: Population, stated: MissingRates) -> Population:
    """As `Population.with_missing`."""
    never = np.zeros((len(population.classes), len(population.columns)))
    before = population.missing or Missingness(population, never)
    return _with_rates(before.complete, updated_rates(before.rates, stated, _layout(population)))


def _layout(population: Population) -> Layout:
    return Layout(population.classes, population.columns, population.features, population.levels)


def _with_rates(complete: Population, rates: Floats) -> Population:
    return IncompletePopulation(Missingness(complete, rates)) if rates.any() else complete


@dataclass(frozen=True, eq=False)
class _IncompleteSource:
    """Draws whole cases, and then one more normal for each column that can be missing."""

    source: Source
    missing: Missingness

    @property
    def dimension(self) -> int:
        return self.source.dimension + self.missing.column_count

    @property
    def pymc_cost(self) -> float:
        return self.source.pymc_cost

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        rows, labels = self.source.draw(n, rng)
        return self._hidden(rows, labels, rng.standard_normal((n, self.missing.column_count)))

    def draw_by_pymc(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        rows, labels = self.source.draw_by_pymc(n, rng)
        return self._hidden(rows, labels, rng.standard_normal((n, self.missing.column_count)))

    def transport(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        for_values, for_gaps = np.hsplit(normals, [self.source.dimension])
        rows, labels = self.source.transport(for_values, rng)
        return self._hidden(rows, labels, for_gaps)

    def _hidden(self, rows: Floats, labels: Ints, normals: Floats) -> tuple[Floats, Ints]:
        return self.missing.hidden(rows, labels, normals), labels


class IncompletePopulation(DerivedPopulation):
    missing: Missingness

    def __init__(self, missing: Missingness) -> None:
        complete = missing.complete
        sources = (_IncompleteSource(source, missing) for source in complete.sources)
        super().__init__(_layout(complete), tuple(sources))
        self.missing = missing
        self.discrete = complete.discrete
        self.recognises_rows = complete.recognises_rows
        # Neither depends on the priors, so the copies under other priors share them.
        self._densities = _Densities(missing)
        self._learned = LearnedPosterior()

    @property
    def priors(self) -> Floats:
        return self.missing.complete.priors

    @property
    def model(self) -> Any:
        """The model of a case before any of its values go missing."""
        return self.missing.complete.model

    @property
    def structure(self) -> Structure:
        return self._densities.structure

    @property
    def fingerprint(self) -> str:
        return self._fingerprint_of(self.missing.complete.fingerprint, self.missing.rates)

    @property
    def best_posterior(self) -> BestPosterior:
        complete = self.missing.complete.best_posterior
        if complete.contradicted:
            return self._learned.of(self, complete.reason, contradicted=True)
        if not self._densities.are_exact:
            return self._learned.of(self, f"{_NOT_EXACT} {complete.reason}".rstrip())
        return BestPosterior(OracleKind.EXACT, self.log_joint)

    @property
    def density_cost(self) -> int:
        return max(block.cost for block in self._densities.blocks)

    def log_joint(self, rows: Floats) -> Floats:
        log_joint = log(self.priors) + self.missing.log_chances(np.isnan(rows))
        for block in self._densities.blocks:
            log_joint += block.log_density(rows)
        return log_joint

    def with_priors(self, priors: Priors) -> Population:
        other = copy(self)
        other.missing = Missingness(self.missing.complete.with_priors(priors), self.missing.rates)
        return other

    def with_missing(self, rates: MissingRates) -> Population:
        return with_missing(self, rates)

    def select(self, names: Sequence[str]) -> Population:
        kept = self.layout.positions(names)
        return _with_rates(self.missing.marginal(kept), self.missing.rates[:, kept])

    def _repr_html_(self) -> str:
        with_gaps = np.flatnonzero(self.missing.columns)
        table = {"column": [self.columns[column] for column in with_gaps]}
        for name, rates in zip(self.classes, self.missing.rates, strict=True):
            table[f"missing if {name}"] = [f"{rate:.4g}" for rate in rates[with_gaps]]
        return super()._repr_html_() + html_table(table)

    def draw_labels(self, n: int, rng: np.random.Generator) -> Ints:
        return self.missing.complete.draw_labels(n, rng)


@dataclass(frozen=True, eq=False)
class _Densities:
    """The classes' densities, worked out at first use."""

    missing: Missingness

    def __reduce__(self) -> tuple[Any, ...]:
        return _Densities, (self.missing,)  # a structure holds functions that do not pickle

    @cached_property
    def blocks(self) -> list[Block]:
        return blocks_of(self.missing)

    @cached_property
    def are_exact(self) -> bool:
        if self.missing.complete.best_posterior.kind is not OracleKind.EXACT:
            return False
        return all(block.marginals is not None for block in self._selected)

    @cached_property
    def structure(self) -> Structure:
        """Finite columns stay tables, with NaN among their values. The rest have no known form."""
        tables = []
        others = np.ones(len(self.missing.columns), dtype=bool)
        for block in self.blocks:
            if isinstance(block, TableBlock):
                tables.append(self._with_chances(block.table))
                others[block.table.columns] = False
        error = self.missing.complete.structure.error
        if self.are_exact:
            for selected in self._selected:
                error += max((each.structure.error for each in selected.marginals or ()), default=0)
        return Structure(None, tuple(tables), np.flatnonzero(others), lambda column: None, error)

    @property
    def _selected(self) -> list[SelectedBlock]:
        return [block for block in self.blocks if isinstance(block, SelectedBlock)]

    def _with_chances(self, table: MassTable) -> MassTable:
        log_mass = table.log_mass + self.missing.log_chances(np.isnan(table.values), table.columns)
        possible = (log_mass > -np.inf).any(axis=1)
        return MassTable(table.columns, table.values[possible], log_mass[possible])
