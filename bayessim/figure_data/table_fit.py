"""A table's rows beside draws from the population fitted to them, one column at a time."""

import numpy as np
import xarray as xr

from bayessim.core import InputError, Population, Seed
from bayessim.core.checks import generator
from bayessim.figure_data.cases import Cases, affordable_rows
from bayessim.numerics.arrays import Floats

_CASES = 40_000
_MOST_COLUMNS, _MOST_BINS = 4, 24


def table_fit_data(population: Population, rng: Seed = None) -> xr.Dataset:
    """Histograms of the `observed` and `fitted` values in each class, as shares of the class.

    They are of the columns that the model fits worst, by the Kolmogorov-Smirnov distance, worst
    first. A column with fewer bins than another is padded with NaN.
    """
    if population.observed is None:
        raise InputError("This population has no table; fit one with from_data().")
    table = Cases.unweighted(*population.observed)
    drawn = Cases.draw(population, affordable_rows(population, _CASES), generator(rng))
    misfits = np.array([_misfit(table, drawn, j) for j in range(len(population.columns))])
    worst = np.argsort(-misfits, kind="stable")[:_MOST_COLUMNS]
    classes = len(population.classes)
    edges = np.full((len(worst), _MOST_BINS + 1), np.nan)
    observed, fitted = np.full((2, len(worst), classes, _MOST_BINS), np.nan)
    for i, column in enumerate(worst):
        cuts = _bin_edges(table, drawn, column)
        edges[i, : len(cuts)] = cuts
        for cases, shares in ((table, observed), (drawn, fitted)):
            for k in range(classes):
                values = cases.rows[cases.labels == k, column]
                shares[i, k, : len(cuts) - 1] = np.histogram(values, cuts)[0] / max(len(values), 1)
    variables = {
        "edges": (("column", "edge"), edges),
        "observed": (("column", "true", "bin"), observed),
        "fitted": (("column", "true", "bin"), fitted),
    }
    names = [population.columns[column] for column in worst]
    return xr.Dataset(variables, {"column": names, "true": list(population.classes)})


def _misfit(table: Cases, drawn: Cases, column: int) -> float:
    """The largest distance in any class, scaled by √rows so that small classes do not lead."""
    distances = [0.0]
    for k in np.intersect1d(table.labels, drawn.labels):
        observed = np.sort(table.rows[table.labels == k, column])
        fitted = np.sort(drawn.rows[drawn.labels == k, column])
        observed_cdf = np.searchsorted(observed, observed, side="right") / len(observed)
        fitted_cdf = np.searchsorted(fitted, observed, side="right") / len(fitted)
        distances.append(np.abs(observed_cdf - fitted_cdf).max() * np.sqrt(len(observed)))
    return max(distances)


def _bin_edges(table: Cases, drawn: Cases, column: int) -> Floats:
    """They cover the table and the fit. Whole numbers get bins of a whole width."""
    observed = table.rows[:, column]
    spans = np.vstack([table.spans(observed), drawn.spans(drawn.rows[:, column], tail=0.01)])
    low, high = spans.min(), spans.max()
    if (observed == observed.round()).all():
        low, high = np.floor(low) - 0.5, np.ceil(high) + 0.5
        width = np.ceil((high - low) / _MOST_BINS)
        return low + width * np.arange(np.ceil((high - low) / width) + 1)
    return np.histogram_bin_edges(observed, _MOST_BINS, (low, high))
