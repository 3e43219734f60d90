"""A population from a logistic risk model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import InputError, Population
from bayessim.core.checks import number
from bayessim.core.display import html_table
from bayessim.core.population import MissingRates
from bayessim.models.layout import Layout
from bayessim.models.mutable_data import ForwardingPopulation
from bayessim.models.risk.predictors import read_predictors
from bayessim.models.risk.targets import solve
from bayessim.numerics.arrays import Floats

_KEY = ("coefficients",)
_RAREST = 1e-12


class RiskModel(ForwardingPopulation):
    """A population in which P(event | x) = expit(intercept + coefficients·x)."""

    def __init__(self, population: Population, intercept: float, coefficients: Floats) -> None:
        self.current = population
        self.intercept = intercept
        self.coefficients = coefficients  # (d,) in the order of `columns`

    def with_missing(self, rates: MissingRates) -> "RiskModel":
        """As `Population.with_missing`. The formula still gives the risk before any gap."""
        return RiskModel(self.current.with_missing(rates), self.intercept, self.coefficients)

    def _repr_html_(self) -> str:
        values = [f"{value:.6g}" for value in (self.intercept, *self.coefficients)]
        terms = html_table({"term": ["intercept", *self.columns], "log odds": values})
        return self.current._repr_html_() + terms


def from_risk_model(
    predictors: Any,
    coefficients: float | Sequence[float] | Floats | Mapping[str, Any],
    *,
    prevalence: float | None = None,
    auc: float | None = None,
    intercept: float | None = None,
    correlation: float | Sequence[Sequence[float]] | Floats | None = None,
    classes: Sequence[Any] = ("control", "event"),
) -> RiskModel:
    """State a binary outcome whose log odds are linear in its predictors.

    Normal predictors and tables give analytic values for the oracle and for linear rules.

    Parameters
    ----------
    predictors : distribution, mapping, DataFrame or array
        A PyMC distribution, which is the feature `x`; `{name: distribution}`, where one may be
        built on another; or a table, whose rows are then the equally likely cases.
    coefficients : float, sequence or mapping
        One number for all columns, one for each in order, or numbers by feature or column name.
        Names also choose which of a table's columns are predictors.
    prevalence : float, optional
        The probability of the event, for which the intercept is solved. Give this or `intercept`.
    auc : float, optional
        The AUC of the true risks, from 0.5 up. One factor scales all the coefficients to reach it.
    intercept : float, optional
        The log odds where every predictor is 0.
    correlation : float or matrix, optional
        Joins independent distributions by a Gaussian copula. It is the correlation of the
        normals behind the columns, for every pair or as a matrix. A DataFrame is read by name.
    classes : pair of str
        Names for the outcomes. The event is the second.

    Returns
    -------
    Population
        It also has the solved `intercept` and `coefficients`.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_risk_model(pm.Normal.dist(0, 1), [1], prevalence=0.2, auc=0.8)
    >>> round(population.intercept, 6), population.coefficients.round(6)
    (-1.825888, array([1.34171]))
    """
    _check_targets(prevalence, auc, intercept)
    if np.shape(classes) != (2,):
        raise InputError(f"classes is {classes!r}; give two names, the event last.", ("classes",))
    by_name = _by_name(coefficients)
    stated = read_predictors(predictors, classes, correlation, wanted=by_name)
    if by_name is None:
        slopes = _numbers(coefficients, len(stated.layout.columns), "coefficients", _KEY)
    else:
        slopes = _in_column_order(by_name, stated.layout)
    index = stated.index(slopes)
    intercept, scale = solve(index, intercept, prevalence, auc)
    implied = index.scaled(scale).prevalence(intercept)
    if prevalence is None and not _RAREST <= implied <= 1 - _RAREST:
        message = f"This intercept gives the event a probability of {implied:.3g}; check it."
        raise InputError(message, ("intercept",))
    slopes = scale * slopes
    return RiskModel(stated.population(intercept, slopes), intercept, slopes)


def _check_targets(prevalence: Any, auc: Any, intercept: Any) -> None:
    if (prevalence is None) == (intercept is None):
        raise InputError("Give either prevalence or intercept, since each settles the other.")
    if intercept is not None:
        number(intercept, "intercept", ("intercept",))
    elif not _RAREST <= number(prevalence, "prevalence", ("prevalence",)) <= 1 - _RAREST:
        message = f"prevalence is {prevalence}; it must be between 0 and 1, by at least {_RAREST}."
        raise InputError(message, ("prevalence",))
    if auc is not None and not 0.5 <= number(auc, "auc", ("auc",)) < 1:
        raise InputError(f"auc is {auc}; it must be at least 0.5 and below 1.", ("auc",))


def _by_name(coefficients: Any) -> dict[str, Any] | None:
    is_named_series = isinstance(coefficients, pd.Series) and coefficients.index.dtype.kind != "i"
    if isinstance(coefficients, Mapping) or is_named_series:
        return {str(name): value for name, value in coefficients.items()}
    return None


def _in_column_order(by_name: Mapping[str, Any], layout: Layout) -> Floats:
    slopes = np.full(len(layout.columns), np.nan)
    for name, columns in layout.assigned(by_name):
        what = f"The coefficient of {name!r}"
        slopes[columns] = _numbers(by_name[name], len(columns), what, (*_KEY, name))
    if np.isnan(slopes).any():
        name = layout.columns[np.isnan(slopes).argmax()]
        raise InputError(f"{name!r} has no coefficient; give it 0 if it is only noise.", _KEY)
    return slopes


def _numbers(given: Any, count: int, what: str, key: tuple[str, ...]) -> Floats:
    values = [number(value, what, key) for value in np.array(given, dtype=object).flat]
    if np.ndim(given) and len(values) != count:
        raise InputError(f"{what} has {len(values)} values for {count} columns.", key)
    return np.resize(values, count)
