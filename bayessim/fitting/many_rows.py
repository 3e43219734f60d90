"""Reading the model of one new case from a model of N rows and its posterior."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorType

from bayessim.core import InputError
from bayessim.fitting import model_data
from bayessim.fitting.case import Case
from bayessim.fitting.one_row import RowCutter
from bayessim.models.from_model import axis_labels, class_names, label_values
from bayessim.models.graph.folding import as_tensors, fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.variables import value_ancestors
from bayessim.models.layout import Layout
from bayessim.models.validation import graph_faults
from bayessim.numerics.arrays import Floats


def read_case(
    model: pm.Model,
    posterior: xr.Dataset,
    fitted_data: xr.Dataset,
    label: str,
    features: Sequence[str],
    classes: Sequence[Any] | None,
) -> tuple[Case, dict[Variable, Floats]]:
    """The graph of one new case, and its parameters' draws, each (chain, draw, *shape).

    `fitted_data` holds each `pm.Data` as it was when the model was sampled.
    """
    names = [label, *features]
    values = {name: model_data.present_value(model, name) for name in names}
    model_data.check_roles(model, label, features)
    data_names = [name for name in names if model[name] in model.data_vars]
    covariates = [name for name in data_names if name != label]

    with graph_faults("In the model"):
        variables = [*model.basic_RVs, *model.potentials, *(model[name] for name in data_names)]
        stated = dict(zip((each.name for each in variables), as_tensors(variables), strict=True))
        folded = dict(zip(stated, fold(list(stated.values())), strict=True))
    row_count = _row_count({name: folded[name] for name in names})
    for potential in model.potentials:
        _check_potential(model, potential, folded[potential.name], label, row_count)

    # A variable with a value for each row belongs to a case, and a new case draws its own.
    parameters = [rv.name for rv in model.free_RVs if row_count not in folded[rv.name].type.shape]
    free_inputs = {name: folded[name].type(name) for name in (*parameters, *data_names)}
    given = {stated[name]: free_input for name, free_input in free_inputs.items()}
    for observed in model.observed_RVs:
        if row_count not in folded[observed.name].type.shape:  # such as a measure of each group
            given[stated[observed.name]] = model_data.observed_value(model, observed)
    all_rows = dict(zip(names, fold([stated[name] for name in names], given), strict=True))

    stand_ins = {name: _stand_in(name, values[name], name == label) for name in data_names}
    cutter = RowCutter(
        row_count,
        label=all_rows[label],
        columns={all_rows[name]: values[name] for name in names},
        stand_ins={all_rows[name]: stand_in for name, stand_in in stand_ins.items()},
        named_data={each.name: each.get_value() for each in model.data_vars},
    )
    target, *outputs = fold([cutter.cut(all_rows[name]) for name in names])
    target.name = label
    model_data.check_unchanged(model, fitted_data, [each.name for each in cutter.summarised])

    used = set(graph_inputs([target, *outputs]))
    samples = {
        free_inputs[name]: _samples_of(posterior, name, free_inputs[name])
        for name in parameters
        if free_inputs[name] in used
    }
    if not samples:
        raise InputError(f"Neither {label!r} nor any feature depends on a sampled parameter.")
    cutter.check({each: draws[0, 0] for each, draws in samples.items()})

    possible = label_values(target, label, classes)
    # A binary regression has no axis of classes: a coordinate of length two names something else.
    is_binary_regression = bool(covariates) and len(possible) == 2
    classes = class_names(
        model, label, features, possible, classes, by_length=not is_binary_regression
    )
    axes = {name: axis_labels(model, name, folded[name].type.shape)[1:] for name in features}
    case = Case(
        layout=Layout.of(classes, axes),
        features=outputs,
        label=target,
        label_values=possible,
        parameters=list(samples),
        covariates={stand_ins[name]: values[name][:, None] for name in covariates},
    )
    return case, samples


def _check_potential(
    model: pm.Model, potential: Variable, folded: Variable, label: str, row_count: int
) -> None:
    """One on the parameters alone is part of the prior, and the posterior draws allow for it."""
    ancestors = value_ancestors([folded])
    has_rows = any(row_count in getattr(each.type, "shape", ()) for each in ancestors)
    # Folding leaves no trace of the rows in a summary of them, such as their mean.
    if has_rows or model_data.reads_outcomes(model, potential, label):
        raise InputError(
            f"The Potential {potential.name!r} changes the likelihood of the rows, but a new case "
            "cannot be drawn from it; express it as a distribution, such as Truncated or Censored."
        )


def _row_count(variables: Mapping[str, Variable]) -> int:
    lengths = {name: each.type.shape[0] for name, each in variables.items()}
    if len(set(lengths.values())) > 1:
        shown = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise InputError(f"The first axis must count the same rows, but {shown}.")
    row_count = next(iter(lengths.values()))
    if row_count < 2:
        raise InputError("The model has one row. For a model of one case, use from_model.")
    return row_count


def _stand_in(name: str, values: Any, is_label: bool) -> Variable:
    """One row of a `pm.Data`: a free input, or for the label a draw at the classes' shares."""
    if not np.isfinite(values).all():
        raise InputError(f"{name!r} has missing or infinite values; drop or fill those rows.")
    shape = (1, *values.shape[1:])
    if not is_label:
        return TensorType(values.dtype.name, shape)(name)
    codes = values.astype(int)
    if (codes != values).any() or codes.min() < 0 or values.size != len(values):
        raise InputError(f"The label {name!r} must hold one code 0, 1, ... for each row.")
    shares = np.bincount(codes.ravel()) / len(codes)
    return fold([pm.Categorical.dist(shares, shape=shape).astype(values.dtype.name)])[0]


def _samples_of(posterior: xr.Dataset, name: str, parameter: Variable) -> Floats:
    if name not in posterior:
        raise InputError(
            f"The posterior has no draws of {name!r}; give the result of sampling this model, "
            "with all of its free variables kept."
        )
    samples = posterior[name].transpose("chain", "draw", ...).to_numpy()
    if samples.shape[2:] != parameter.type.shape:
        raise InputError(
            f"{name!r} has the shape {parameter.type.shape} in the model but {samples.shape[2:]} "
            "in the posterior; give the result of sampling this model."
        )
    if not np.isfinite(samples).all():
        raise InputError(f"Some posterior draws of {name!r} are missing or infinite.")
    return samples.astype(parameter.dtype)
