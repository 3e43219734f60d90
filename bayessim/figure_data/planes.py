"""The two axes on which cases with several features are drawn.

They are two of the features, or Fisher's two best discriminant directions. Where the class means
span fewer than two, directions in which the classes differ in spread complete them, as in sliced
average variance estimation (SAVE).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from bayessim.core import Population
from bayessim.figure_data.cases import Cases
from bayessim.numerics.arrays import Floats, Ints, nearest_quantiles

_MOST_PROJECTED, _CASES_A_PROJECTED_COLUMN = 200, 10
_CASES_FOR_QUARTILES, _CASES_FOR_SCALES = 500, 2500  # of each class
_RIDGE = 1e-6
_WEIGHT_OF_SPREAD = 0.1  # against differences in the means
_MARGIN = 0.04  # of the range, on each side


@dataclass(frozen=True, eq=False)
class Axis:
    """`position` gives each row's place on the axis, in logs where `logged`."""

    label: str
    position: Callable[[Floats], Floats]
    logged: bool = False
    steps: Floats | None = None  # the values of a discrete feature
    levels: tuple[str, ...] = ()  # their names

    def grid(self, cases: Cases, points: int) -> Floats:
        spans = cases.spans(self.position(cases.rows), tail=0.003)
        margin = _MARGIN * np.ptp(spans) or 1.0
        if self.steps is not None:
            margin = max(margin, self.step_width / 2)
        return np.linspace(spans.min() - margin, spans.max() + margin, points)

    def in_units(self, positions: Floats) -> Floats:
        return np.exp(positions) if self.logged else positions

    def nearest_values(self, positions: Floats) -> Floats:
        """The values that the feature can take at these positions."""
        if self.steps is None:
            return self.in_units(positions)
        edges = (self.steps[1:] + self.steps[:-1]) / 2
        return self.steps[np.searchsorted(edges, positions)]

    @property
    def step_width(self) -> float:
        return 0.0 if self.steps is None else float(np.diff(self.steps).min(initial=1.0))


def feature_axis(population: Population, cases: Cases, column: int) -> Axis:
    name, values = population.columns[column], cases.rows[:, column]
    if population.discrete[column]:
        levels = population.levels.get(name, ())
        return Axis(name, lambda rows: rows[:, column], steps=np.unique(values), levels=levels)
    if cases.needs_log_scale(values):
        return Axis(name, lambda rows: _log(rows[:, column]), logged=True)
    return Axis(name, lambda rows: rows[:, column])


def discriminant_axes(cases: Cases) -> list[Axis]:
    columns = _most_informative(cases)
    some = cases.of_each_class(_CASES_FOR_SCALES, columns)
    scalers = {j: _robust_scaler(some, some.rows[:, at]) for at, j in enumerate(columns)}

    def scaled(rows: Floats) -> Floats:
        return np.array([scale(rows[:, j]) for j, scale in scalers.items()]).T

    scaled_cases = scaled(cases.rows)

    def along(direction: Floats) -> Callable[[Floats], Floats]:
        return lambda rows: (scaled_cases if rows is cases.rows else scaled(rows)) @ direction

    directions = _directions(cases.by_class(scaled_cases))
    return [Axis(f"discriminant {i + 1}", along(each)) for i, each in enumerate(directions.T)]


def _directions(classes: list[Floats]) -> Floats:
    """The best two, (d, 2), for rows centred on zero. The last class lies towards the positive."""
    classes = [rows for rows in classes if len(rows) > 1]
    means = np.array([np.ones(len(rows)) @ rows / len(rows) for rows in classes])
    second_moments = np.array([rows.T @ rows / len(rows) for rows in classes])
    covariances = second_moments - means[:, :, None] * means[:, None]
    within = covariances.mean(axis=0) + _RIDGE * np.eye(means.shape[1])
    between_means = means.T @ means / len(classes)
    departures = covariances - within
    between_spreads = (departures @ np.linalg.solve(within, departures)).mean(axis=0)
    _, worst_to_best = eigh(between_means + _WEIGHT_OF_SPREAD * between_spreads, within)
    best = worst_to_best[:, [-1, -2]]
    return best * np.where(means[-1] @ best < means[0] @ best, -1, 1)


def _most_informative(cases: Cases) -> Ints:
    """Every column, or among very many, those whose quartiles differ most between the classes."""
    count, columns = cases.rows.shape
    most = int(np.clip(count // _CASES_A_PROJECTED_COLUMN, 2, _MOST_PROJECTED))
    if columns <= most:
        return np.arange(columns)
    some = cases.of_each_class(_CASES_FOR_QUARTILES, np.arange(columns))
    quartiles = [nearest_quantiles(rows, [0.25, 0.75]) for rows in some.by_class(some.rows)]
    spread = np.maximum(some.rows.std(axis=0), np.finfo(float).tiny)
    contrast = np.std(quartiles, axis=0).sum(axis=0) / spread
    return np.argsort(contrast)[-most:]


def _robust_scaler(cases: Cases, values: Floats) -> Callable[[Floats], Floats]:
    """A function that takes logs if the column is skewed, clips outliers and standardises."""
    unskewed = _log if cases.needs_log_scale(values) else np.asarray
    spans = cases.spans(unskewed(values))

    def clipped(column: Floats) -> Floats:
        return np.clip(unskewed(column), spans.min(), spans.max())

    seen = clipped(values)
    mean, deviation = seen.mean(), seen.std() or 1.0
    return lambda column: (clipped(column) - mean) / deviation


def _log(values: Floats) -> Floats:
    """A table's row may hold a value that its fitted model never draws."""
    return np.log(np.maximum(values, np.finfo(float).tiny))
