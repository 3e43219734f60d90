"""The data in a model of N rows: which of it is a covariate, and whether it can be read so.

A `pm.Data` may hold a covariate, the label's codes, or the values given as `observed=`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph import Constant

from bayessim.core import InputError
from bayessim.models.graph.folding import as_tensors, fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.variables import value_ancestors


def default_features(model: pm.Model, label: str) -> list[str]:
    """Every other observed variable, and every `pm.Data` of rows that the label depends on."""
    observed = [each.name for each in model.observed_RVs if each.name != label]
    row_axis = fold(as_tensors([model[label]]))[0].type.shape[:1]
    reached = set(value_ancestors([model[label]])) - {model[label], *_observations(model)}
    covariates = [
        each.name
        for each in model.data_vars
        if each in reached and each.get_value().shape[:1] == row_axis
    ]
    return [*covariates, *observed]


def present_value(model: pm.Model, name: str) -> Any:
    """The data that the model now holds for an observed variable or a `pm.Data`."""
    # PyMC splits a variable with gaps into an observed and an unobserved part.
    stem = name.removesuffix("_observed")
    if f"{stem}_unobserved" in model.named_vars:
        raise InputError(f"{stem!r} is observed with gaps; fit the model to complete rows.")
    variable = model[name]
    if variable in model.observed_RVs:
        values = observed_value(model, variable)
    elif variable in model.data_vars:
        values = variable.get_value()
    else:
        raise InputError(
            f"{name!r} is neither observed nor a pm.Data, so the rows have no values of it. For a "
            "model of one case before any data, use from_model."
        )
    if not values.ndim:
        raise InputError(f"{name!r} is a single number; it needs a value for each row.")
    return values.astype(float) if values.dtype.kind == "f" else values


def observed_value(model: pm.Model, variable: Variable) -> Any:
    (values,) = fold(as_tensors([model.rvs_to_values[variable]]))
    if not isinstance(values, Constant):
        raise InputError(
            f"{variable.name!r} is observed in minibatches; state the model on all the rows."
        )
    return values.data


def check_roles(model: pm.Model, label: str, features: Sequence[str]) -> None:
    """Refuse a `pm.Data` whose tie to the label would be lost in a new case."""
    variables = [model[name] for name in (label, *features)]
    used = set(value_ancestors(variables))
    for data, observed in _observations(model).items():
        if data in variables:
            raise InputError(
                f"{data.name!r} only holds the values of {observed.name!r}; name that instead."
            )
        values = data.get_value()
        if data in used and values.ndim and (values == values[0]).all():
            raise InputError(
                f"{data.name!r} is the same in every row, as a placeholder is, yet the model reads "
                f"it; give it its real values, or use {observed.name!r} in its place."
            )
    covariates = [name for name in features if model[name] in model.data_vars]
    if covariates and model[label] in model.data_vars:
        raise InputError(
            f"{label!r} and {covariates[0]!r} are both pm.Data, so the model does not say how they "
            "are related; make one of them an observed variable."
        )


def check_unchanged(model: pm.Model, fitted_data: xr.Dataset, summarised: Iterable[str]) -> None:
    """A slope fitted to a standardised covariate holds only with the mean that it was fitted at."""
    for name in summarised:
        if name in fitted_data and not np.array_equal(fitted_data[name], model[name].get_value()):
            raise InputError(
                f"The model computes a summary of {name!r}, such as its mean, and {name!r} has "
                "been replaced since sampling, so the parameters no longer mean what they did. "
                "Compute the summary from the fitted rows, in NumPy."
            )


def reads_outcomes(model: pm.Model, variable: Variable, label: str) -> bool:
    """Whether it depends on the label's values or on those of an observed variable."""
    outcomes = [present_value(model, label)]
    outcomes += [observed_value(model, observed) for observed in model.observed_RVs]
    ancestors = value_ancestors([variable])
    arrays = [each.data for each in ancestors if isinstance(each, Constant)]
    arrays += [each.get_value() for each in ancestors if each in model.data_vars]
    row_count = len(outcomes[0])
    by_row = [values for values in outcomes if values.shape[:1] == (row_count,)]
    return any(np.array_equal(array, values) for array in arrays for values in by_row)


def _observations(model: pm.Model) -> dict[Variable, Variable]:
    """Each `pm.Data` that is given as `observed=`, with the variable that it is given to."""
    return {
        data: observed
        for observed in model.observed_RVs
        for data in value_ancestors([model.rvs_to_values[observed]])
        if data in model.data_vars
    }
