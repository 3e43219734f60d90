"""The population of a logistic outcome on the rows of a table, each row equally likely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit, log_expit, ndtr

from bayessim.core import MassTable, Population, Source, Structure
from bayessim.core.population import MissingRates
from bayessim.models.assembly import unused_name
from bayessim.models.derived import DerivedPopulation, NarrowedSource
from bayessim.models.layout import Layout
from bayessim.models.missing.population import with_missing
from bayessim.models.witness import Witness
from bayessim.numerics.arrays import Floats, Ints, log_sum
from bayessim.numerics.log_sums import log_sum_by
from bayessim.numerics.row_index import RowIndex, distinct_rows

_MOST_CATEGORIES = 10  # a column with more distinct whole numbers, such as age, is a measurement
_FEWEST_ROWS_A_VALUE = 10  # on average, for the other columns to be averaged over


@dataclass(frozen=True, eq=False)
class TableSource:
    """Rows in order of risk, so that evenly spread normals give evenly spread risks."""

    layout: Layout
    rows: Floats  # (n, d)
    log_odds: Floats  # (n,)
    dimension: int = 2
    pymc_cost: float = 10.0

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._cases(rng.random((n, 2)))

    def transport(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._cases(ndtr(normals))

    def draw_by_pymc(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        row, outcome = self.model().free_RVs
        positions, labels = Witness([row, outcome]).draw(n, rng).T.astype(np.intp)
        return self.rows[positions], labels

    def model(self) -> Any:
        features = self.layout.features
        with pm.Model(coords={"class": list(self.layout.classes)}, model=None) as model:
            row = pm.DiscreteUniform(unused_name("row", features), 0, len(self.rows) - 1)
            for name, columns in features.items():
                values = self.rows[:, columns] if len(columns) > 1 else self.rows[:, columns[0]]
                pm.Deterministic(name, pt.as_tensor(values)[row])
            pm.Bernoulli(unused_name("y", features), logit_p=pt.as_tensor(self.log_odds)[row])
        return model

    def _cases(self, uniforms: Floats) -> tuple[Floats, Ints]:
        count = len(self.rows)
        positions = np.minimum(uniforms[:, 0] * count, count - 1).astype(np.intp)
        is_event = uniforms[:, 1] > expit(-self.log_odds[positions])
        return self.rows[positions], is_event.astype(np.intp)


class TablePopulation(DerivedPopulation):
    """Finitely many rows, with a joint mass for each row and class."""

    _row_count: int  # of the table, copies included

    def __init__(
        self,
        layout: Layout,
        rows: Floats,
        log_masses: Floats,
        source: Source,
        build_model: Callable[[], Any],
    ) -> None:
        super().__init__(layout, (source,))
        self._rows, position = distinct_rows(rows)
        self._log_masses = log_sum_by(log_masses, position, len(self._rows))
        self._index = RowIndex(self._rows)
        self._build_model = build_model
        self.discrete = np.array([_is_categorical(column) for column in self._rows.T])

    @cached_property
    def priors(self) -> Floats:
        return np.exp(log_sum(self._log_masses, axis=0))

    @cached_property
    def model(self) -> Any:
        return self._build_model()

    @cached_property
    def structure(self) -> Structure:
        columns = np.arange(len(self.columns))
        table = MassTable(columns, self._rows, self._log_masses - np.log(self.priors))
        return Structure(None, (table,), columns[:0], lambda column: None)

    @cached_property
    def fingerprint(self) -> str:
        return self._fingerprint_of(self._rows, self._log_masses)

    def log_joint(self, rows: Floats) -> Floats:
        positions = self._index.positions(rows)
        log_joint = self._log_masses[positions]
        log_joint[positions < 0] = self._log_masses_of_new(rows[positions < 0])
        return log_joint

    def with_missing(self, rates: MissingRates) -> Population:
        return with_missing(self, rates)

    def select(self, names: Sequence[str]) -> Population:
        kept = self.layout.positions(names)
        if len(kept) == len(self.columns):
            return self
        source = NarrowedSource(self.sources[0], kept)
        layout = self.layout.narrowed(kept)
        rows = self._rows[:, kept]
        narrowed = TablePopulation(layout, rows, self._log_masses, source, self._build_model)
        narrowed._row_count = self._row_count
        narrowed.recognises_rows = self._row_count < _FEWEST_ROWS_A_VALUE * len(narrowed._rows)
        return narrowed

    def _log_masses_of_new(self, rows: Floats) -> Floats:
        return np.full((len(rows), len(self.classes)), -np.inf)


class LogisticTablePopulation(TablePopulation):
    """With every predictor in view, a row that is not in the table has a risk too."""

    def __init__(
        self, layout: Layout, rows: Floats, intercept: float, coefficients: Floats
    ) -> None:
        self._intercept = intercept
        self._coefficients = coefficients
        self._row_count = len(rows)
        log_odds = intercept + rows @ coefficients
        order = np.argsort(log_odds, kind="stable")
        source = TableSource(layout, rows[order], log_odds[order])
        super().__init__(layout, rows, self._log_masses_of_new(rows), source, source.model)

    def _log_masses_of_new(self, rows: Floats) -> Floats:
        """The log masses that each row would have if the table held it once."""
        log_odds = self._intercept + rows @ self._coefficients
        return log_expit(np.column_stack([-log_odds, log_odds])) - np.log(self._row_count)


def _is_categorical(values: Floats) -> bool:
    distinct = np.unique(values)
    is_whole = bool((distinct == np.round(distinct)).all())
    return len(distinct) <= 2 or (is_whole and len(distinct) <= _MOST_CATEGORIES)
