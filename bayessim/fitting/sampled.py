"""A model of N rows that the user has fitted with `pm.sample`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorType

from bayessim.core import InputError, Population
from bayessim.data.dataset import Dataset
from bayessim.fitting.case import Case
from bayessim.fitting.fit import Fit, PosteriorDraw, Scores
from bayessim.fitting.one_row import RowCutter
from bayessim.fitting.predictive import predictive_population
from bayessim.models.from_model import axis_labels, class_names, label_values
from bayessim.models.graph.folding import as_tensors, fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.variables import nearest_draws
from bayessim.models.layout import Layout
from bayessim.models.validation import graph_faults
from bayessim.numerics.arrays import Bools, Floats, log_sum, softmax

_DRAWS_IN_RULE = 16  # enough to average out a draw's own error
_SLOW_DRAWS_PER_CHAIN = 50  # where each draw must be read as a population


class SampledPosterior(Fit):
    name = "sampled"

    def __init__(
        self,
        model: pm.Model,
        idata: Any,
        label: str,
        features: Sequence[str],
        classes: Sequence[Any] | None,
    ) -> None:
        posterior = _group(idata, "posterior")
        if not {"chain", "draw"} <= set(posterior.dims):
            raise InputError("idata has no posterior draws; give the result of pm.sample.")
        self._case, self._samples = _read_case(model, posterior, label, features, classes)
        self.rows, self.data = _fitted_rows(model, idata, self._case)

    def population(self, rng: np.random.Generator) -> Population:
        pooled = {each: np.concatenate(chains) for each, chains in self._samples.items()}
        return predictive_population(self._case, pooled)

    def draws(
        self, chains: int | None, count: int | None, rng: np.random.Generator
    ) -> tuple[int, Iterator[PosteriorDraw]]:
        """Every draw by default, and otherwise evenly spaced ones."""
        chains_held, draws_held = next(iter(self._samples.values())).shape[:2]
        if count is None:
            count = _SLOW_DRAWS_PER_CHAIN if self._case.has_latents else draws_held
        chains, count = min(chains or chains_held, chains_held), min(count, draws_held)
        return chains, (
            self._case.at({each: values[chain, draw] for each, values in self._samples.items()})
            for draw in np.arange(count) * draws_held // count
            for chain in range(chains)
        )

    def held_out(
        self, population: Population, draws: Sequence[PosteriorDraw], rng: np.random.Generator
    ) -> tuple[Scores, Bools]:
        """Leave-one-out by truncated importance sampling (Ionides, 2008), with no refitting."""
        labels = self.data.labels
        logs = np.array([draw.log_joint(self.rows) for draw in draws])  # (draws, n, K)
        likelihoods = logs[:, np.arange(len(labels)), labels]
        weights = np.minimum(softmax(-likelihoods.T), 1 / np.sqrt(len(draws))).T
        left_out = log_sum(logs + np.log(weights + np.finfo(float).tiny)[..., None], axis=0)

        few = draws[:: max(len(draws) // _DRAWS_IN_RULE, 1)]

        def rule(rows: Floats) -> Floats:
            return log_sum(np.array([draw.log_joint(rows) for draw in few]), axis=0)

        return rule, left_out.argmax(axis=1) != labels

    @property
    def content(self) -> bytes:
        return b"".join(values.tobytes() for values in self._samples.values())


def default_features(model: pm.Model, label: str) -> list[str]:
    """Every other observed variable, and every `pm.Data` of rows that the label depends on."""
    observed = [each.name for each in model.observed_RVs if each.name != label]
    rows = fold(as_tensors([model[label]]))[0].type.shape[:1]
    label_inputs = model[label].owner.inputs if model[label].owner else []
    reached = nearest_draws(label_inputs, stop=model.data_vars)
    covariates = [
        each.name
        for each in model.data_vars
        if each in reached and each.get_value().shape[:1] == rows
    ]
    return [*covariates, *observed]


def _group(idata: Any, name: str) -> xr.Dataset:
    """A group of the result of `pm.sample`; empty if there is none."""
    if isinstance(idata, xr.DataTree) and name in idata.children:
        return idata[name].to_dataset()
    return xr.Dataset()


def _present_value(model: pm.Model, name: str) -> Any:
    """The data that the model now holds for an observed variable or a `pm.Data`."""
    variable = model[name]
    if variable in model.observed_RVs:
        variable = model.rvs_to_values[variable]
    elif variable not in model.data_vars:
        raise InputError(
            f"{name!r} is neither observed nor a pm.Data, so the rows have no values of it. For a "
            "model of one case before any data, use from_model."
        )
    values = fold(as_tensors([variable]))[0].data
    if not values.ndim:
        raise InputError(f"{name!r} is a single number; it needs a value for each row.")
    return values


def _read_case(
    model: pm.Model,
    posterior: xr.Dataset,
    label: str,
    features: Sequence[str],
    classes: Sequence[Any] | None,
) -> tuple[Case, dict[Variable, Floats]]:
    """The graph of one new case, and its parameters' draws, each (chain, draw, *shape)."""
    names = [label, *features]
    values = {name: _present_value(model, name) for name in names}
    data_names = [name for name in names if model[name] in model.data_vars]
    if len(data_names) == len(names):
        raise InputError(f"Neither {label!r} nor any feature is observed, so nothing relates them.")

    with graph_faults("In the model"):
        every_name = [*names, *(each.name for each in model.free_RVs)]
        stated = dict(zip(every_name, as_tensors([model[n] for n in every_name]), strict=True))
        shaped = dict(zip(stated, fold(list(stated.values())), strict=True))
    row_count = _row_count({name: shaped[name] for name in names})
    # A variable with a value for each row belongs to a case, and a new case draws its own.
    shared = [rv.name for rv in model.free_RVs if row_count not in shaped[rv.name].type.shape]
    free_inputs = {name: shaped[name].type(name) for name in (*shared, *data_names)}
    given = {stated[name]: free_input for name, free_input in free_inputs.items()}
    whole = dict(zip(names, fold([stated[name] for name in names], given), strict=True))

    stand_ins = {whole[name]: _stand_in(name, values[name], name == label) for name in data_names}
    cutter = RowCutter(
        row_count,
        label=whole[label],
        columns={whole[name]: values[name] for name in names},
        stand_ins=stand_ins,
        named_data={each.name: each.get_value() for each in model.data_vars},
    )
    target, *outputs = fold([cutter.cut(whole[name]) for name in names])
    target.name = label
    used = set(graph_inputs([target, *outputs]))
    samples = {
        free_inputs[name]: _samples_of(posterior, name, free_inputs[name])
        for name in shared
        if free_inputs[name] in used
    }
    if not samples:
        raise InputError(f"Neither {label!r} nor any feature depends on a sampled parameter.")
    cutter.check({each: draws[0, 0] for each, draws in samples.items()})

    possible = label_values(target, label, classes)
    axes = {name: axis_labels(model, name, shaped[name].type.shape)[1:] for name in features}
    case = Case(
        layout=Layout.of(class_names(model, label, features, possible, classes), axes),
        features=outputs,
        label=target,
        label_values=possible,
        parameters=list(samples),
        covariates={
            stand_ins[whole[name]]: values[name][:, None] for name in data_names if name != label
        },
    )
    return case, samples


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


def _fitted_rows(model: pm.Model, idata: Any, case: Case) -> tuple[Floats, Dataset]:
    """The rows that were sampled on, which `pm.set_data` may since have replaced in the model."""
    saved = {**_group(idata, "constant_data"), **_group(idata, "observed_data")}
    blocks = []
    for name in (*case.layout.features, case.label.name):
        values = saved[name].to_numpy() if name in saved else _present_value(model, name)
        blocks.append(values.reshape(len(values), -1))
    if len(set(map(len, blocks))) > 1:
        raise InputError("The label and the features have different numbers of rows in idata.")
    *feature_blocks, labels = blocks
    rows = np.hstack(feature_blocks).astype(float)
    codes = np.searchsorted(case.label_values, labels.ravel())
    frame = pd.DataFrame(rows, columns=list(case.layout.columns))
    frame[case.label.name] = pd.Categorical.from_codes(codes, list(case.layout.classes))
    return rows, Dataset.from_frame(frame, case.label.name, {})
