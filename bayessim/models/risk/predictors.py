"""The two ways to state a risk model's predictors: as distributions, or as a table."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayessim.core import InputError, NormalRegression, Population
from bayessim.core.checks import distinct_names
from bayessim.core.errors import suggest
from bayessim.models.assembly import register_graph, unused_name
from bayessim.models.from_distributions import folded_features
from bayessim.models.from_model import read_model
from bayessim.models.layout import Layout
from bayessim.models.risk.copula import correlated
from bayessim.models.risk.normal import RegressionPopulation
from bayessim.models.risk.table import LogisticTablePopulation
from bayessim.models.risk.targets import Index, NormalIndex, WeightedIndex
from bayessim.numerics.arrays import Floats
from bayessim.numerics.sobol import SobolNormals

_KEY = ("predictors",)
_MOST_CELLS = 2**20
_SOBOL_POINTS = 2**18
_VALUES_AT_ONCE = 2**22


class Predictors(Protocol):
    layout: Layout

    def index(self, coefficients: Floats) -> Index:
        """The distribution of coefficients·x."""

    def population(self, intercept: float, coefficients: Floats) -> Population: ...


def read_predictors(
    given: Any, classes: Sequence[str], correlation: Any, wanted: Collection[str] | None
) -> Predictors:
    """Of a table, only the `wanted` columns are taken, if any are named."""
    if isinstance(given, list | tuple) and any(isinstance(each, TensorVariable) for each in given):
        raise InputError("Give the predictors by name: {'age': pm.Normal.dist(60, 10), ...}.", _KEY)
    values = given.values() if isinstance(given, Mapping) else [given]
    if any(isinstance(value, TensorVariable) for value in values):
        return DistributedPredictors(given, classes, correlation)
    if correlation is not None:
        raise InputError("A table's rows have their own correlations; remove it.", ("correlation",))
    return TablePredictors(given, classes, wanted)


class DistributedPredictors:
    def __init__(self, given: Any, classes: Sequence[str], correlation: Any) -> None:
        self._outputs = folded_features(given, "The predictors", _KEY)
        axes = {name: list(map(range, each.type.shape)) for name, each in self._outputs.items()}
        self.layout = Layout.of(classes, axes)
        if correlation is not None:
            joined = correlated(self._outputs, correlation, self.layout.columns)
            self._outputs = folded_features(joined, "The predictors", _KEY)

    def index(self, coefficients: Floats) -> Index:
        """Exact for normal or finite predictors, and otherwise from Sobol points."""
        regression = self._regression(0.0, coefficients)
        if regression is not None:
            return NormalIndex(regression.index_mean, regression.index_deviation)
        structure = self._without_outcome.structure
        is_finite = structure.gaussians is None and not len(structure.others)
        if is_finite and math.prod(len(table.values) for table in structure.tables) <= _MOST_CELLS:
            terms = [table.values @ coefficients[table.columns] for table in structure.tables]
            log_masses = [table.log_mass[:, 0] for table in structure.tables]
            values = reduce(np.add.outer, terms).ravel()
            weights = np.exp(reduce(np.add.outer, log_masses)).ravel()
            return WeightedIndex.of(values, weights)
        return WeightedIndex.of(self._sampled(coefficients), np.ones(_SOBOL_POINTS))

    def population(self, intercept: float, coefficients: Floats) -> Population:
        def outcome(name: str, variables: list[TensorVariable]) -> None:
            terms = [
                pt.sum(variable * coefficients[columns].reshape(variable.type.shape))
                for variable, columns in zip(variables, self.layout.features.values(), strict=True)
            ]
            pm.Bernoulli(name, logit_p=pt.add(intercept, *terms))

        joint = self._with_outcome(outcome)
        regression = self._regression(intercept, coefficients)
        if regression is None:
            return joint
        return RegressionPopulation(self.layout, regression, joint.sources[0], joint.model)

    @cached_property
    def _without_outcome(self) -> Population:
        """Two identical classes, whose structure and draws are those of the predictors."""
        return self._with_outcome(lambda name, variables: pm.Bernoulli(name, 0.5))

    def _with_outcome(self, outcome: Callable[[str, list[TensorVariable]], object]) -> Population:
        label = unused_name("y", self._outputs)
        with pm.Model(coords={"class": list(self.layout.classes)}, model=None) as model:
            outcome(label, register_graph(model, self._outputs))
        return read_model(model, label, list(self._outputs), self.layout.classes)

    def _regression(self, intercept: float, coefficients: Floats) -> NormalRegression | None:
        structure = self._without_outcome.structure
        normal = structure.gaussians
        if normal is None or len(normal.columns) < len(coefficients) or structure.error:
            return None
        if normal.is_mixture or normal.logged.any():
            return None
        return NormalRegression(normal.means[0], normal.covariances[0], intercept, coefficients)

    def _sampled(self, coefficients: Floats) -> Floats:
        source = self._without_outcome.sources[0]
        rng = np.random.default_rng(0)
        sequence = SobolNormals(source.dimension, rng)
        shift = sequence.shifts(1, rng)
        step = max(_VALUES_AT_ONCE // len(coefficients), 1)
        indices = []
        for start in range(0, _SOBOL_POINTS, step):
            normals = sequence.normals(shift, start, min(step, _SOBOL_POINTS - start))
            rows, _ = source.transport(normals.T, rng)
            indices.append(rows @ coefficients)
        return np.concatenate(indices)


class TablePredictors:
    def __init__(self, given: Any, classes: Sequence[str], wanted: Collection[str] | None) -> None:
        frame = _as_frame(given)
        if isinstance(given, np.ndarray | list):
            if not all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
                raise InputError("An array must hold numbers; put text in a DataFrame.", _KEY)
            axes: dict[str, Any] = {"x": [range(frame.shape[1])]}
        else:
            frame = frame if wanted is None else _with_columns(frame, wanted)
            axes = {name: [] for name in frame.columns}
        levels = {}
        columns = []
        for name, column in frame.items():
            values, named_levels = _as_numbers(str(name), column)
            columns.append(values)
            if named_levels:
                levels[str(name)] = named_levels
        self.layout = Layout.of(classes, axes, levels)
        self._rows = np.column_stack(columns)

    def index(self, coefficients: Floats) -> Index:
        return WeightedIndex.of(self._rows @ coefficients, np.ones(len(self._rows)))

    def population(self, intercept: float, coefficients: Floats) -> Population:
        return LogisticTablePopulation(self.layout, self._rows, intercept, coefficients)


def _as_frame(given: Any) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(given).infer_objects()
    except (TypeError, ValueError):
        raise InputError(
            f"The predictors are a {type(given).__name__} that is no table. Give a PyMC "
            "distribution, a mapping of them, an array or a DataFrame; read_table reads a file.",
            _KEY,
        ) from None
    if frame.empty:
        raise InputError("The table of predictors is empty.", _KEY)
    return frame.set_axis(list(distinct_names(frame.columns, "columns")), axis="columns")


def _with_columns(frame: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    unknown = [name for name in wanted if name not in frame.columns]
    if unknown:
        message = f"The table has no column {unknown[0]!r}. {suggest(unknown[0], frame.columns)}"
        raise InputError(message, ("coefficients", unknown[0]))
    return frame[[name for name in frame.columns if name in wanted]]


def _as_numbers(name: str, column: pd.Series) -> tuple[Floats, list[str]]:
    """The values, and for a column of two categories, their names in the order of 0 and 1."""
    if column.isna().any():
        gaps = np.flatnonzero(column.isna())
        raise InputError(
            f"The predictor {name!r} is missing in {len(gaps):,} of the rows, first in case "
            f"{gaps[0] + 1:,}; drop or fill them. To study gaps, add them with with_missing, "
            "or a config's `missing`.",
            _KEY,
        )
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=float)
        if not np.isfinite(values).all():
            raise InputError(f"The predictor {name!r} has an infinite value.", _KEY)
        return values, []
    categories = pd.Categorical(column)
    if len(categories.categories) > 2:  # two declared levels keep their codes, used or not
        categories = categories.remove_unused_categories()
    if len(categories.categories) > 2:
        raise InputError(
            f"The predictor {name!r} has {len(categories.categories):,} categories, and one "
            "coefficient suits two. Leave it out, or give each category but one a 0/1 column.",
            _KEY,
        )
    return categories.codes.astype(float), [str(level) for level in categories.categories]
