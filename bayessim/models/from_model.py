"""A population from a `pm.Model` of one case."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from bayessim.core import InputError, Population
from bayessim.core.checks import class_priors, distinct_names
from bayessim.core.errors import suggest
from bayessim.models.density.scalars import function_of
from bayessim.models.generative import check_streams, check_value_transforms
from bayessim.models.graph.folding import as_tensors, fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import draws_in, finite_values, is_random, size_of
from bayessim.models.inference.distribution import Distribution
from bayessim.models.layout import Layout
from bayessim.models.mutable_data import data_values, following_data
from bayessim.models.population import ClassPopulation, GraphPopulation, JointPopulation
from bayessim.models.risk.reading import as_regression
from bayessim.models.validation import check_parameters, check_random_parameters, graph_faults
from bayessim.models.witness import Witness
from bayessim.numerics.arrays import Floats

_LABEL_DRAWS = 2**14


def from_model(
    model: pm.Model,
    label: str = "y",
    features: Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
) -> Population:
    """State a population by a PyMC model of one case.

    Variables that are neither the label nor a feature are integrated out. Before the first
    answer, the derived density is tested against draws from the model, and it is not used if
    they contradict it.

    Parameters
    ----------
    model : pymc.Model
        With no observed variables; for a model fitted to data, see `from_posterior`.
    label : str
        The variable that is the class. It takes finitely many values.
    features : sequence of str, optional
        The variables that a classifier sees. By default, every other random variable that none
        depends on.
    classes : sequence, optional
        Names for the label's values, in order. By default, the model's coordinate for them.
    levels : mapping, optional
        For a discrete feature, names for its codes 0, 1, ...

    Returns
    -------
    Population
        It follows later calls of `pm.set_data`.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> with pm.Model(coords={"class": ["healthy", "sick"]}) as model:
    ...     y = pm.Bernoulli("y", 0.7)
    ...     size = pm.Normal("size", 1 + 2 * y, 1)
    >>> bs.from_model(model, label="y", features=["size"])
    Population(priors={healthy: 0.3, sick: 0.7}, features=['size'])
    """
    check_is_model(model)
    _check_generative(model)
    if features is None:
        features = _leaves(model, _name(label))
    label, names = variable_names(model, label, features)

    def read() -> Population:
        return as_regression(read_model(model, label, names, classes, levels=levels))

    return following_data(read, [model[name] for name in (*names, label)])


def check_is_model(model: Any) -> None:
    if not isinstance(model, pm.Model):
        raise InputError(f"Expected a pm.Model, not a {type(model).__name__}.")


def variable_names(model: pm.Model, label: Any, features: Any) -> tuple[str, tuple[str, ...]]:
    """The names of the label and the features, which may be given as variables."""
    label = _name(label)
    listed = [features] if isinstance(features, str) else features
    names = distinct_names(map(_name, listed), "features")
    for name in (label, *names):
        if name not in model.named_vars:
            raise InputError(
                f"The model has no variable {name!r}. {suggest(name, model.named_vars)}"
            )
    if label in names:
        raise InputError(f"{label!r} is the label, so it cannot also be a feature.")
    return label, names


def _name(variable: Any) -> str:
    return getattr(variable, "name", variable)


def _check_generative(model: pm.Model) -> None:
    if model.observed_RVs:
        raise InputError(
            f"{model.observed_RVs[0].name!r} is observed. For a model fitted to data, pass it with "
            "the result of pm.sample to from_posterior(model, idata); from_model takes the model "
            "of one case before any data."
        )
    if model.potentials:
        raise InputError(
            f"{model.potentials[0].name!r} is a Potential, which changes the density but not the "
            "draws; express it as a distribution, such as Truncated."
        )


def _leaves(model: pm.Model, label: str) -> list[str]:
    others = [draw for draw in model.free_RVs if draw.name != label]
    parents = set(ancestors(each for draw in others for each in draw.owner.inputs))
    return [draw.name for draw in others if draw not in parents]


def read_model(
    model: pm.Model,
    label: str,
    names: Sequence[str],
    classes: Sequence[Any] | None,
    *,
    levels: Mapping[str, Sequence[Any]] | None = None,
    layout: Layout | None = None,
) -> GraphPopulation:
    """The population of a model of one case, at its present `pm.Data`.

    A `layout` replaces the names that the model itself would give to the classes and columns.
    """
    stated = [model[name] for name in (*names, label)]
    data = data_values(stated)
    with graph_faults("In the model"):
        tensors = as_tensors(stated)
        check_streams(tensors)
        *outputs, target = fold(tensors)
        check_parameters([*outputs, target])
        check_value_transforms(model)
    _rename(outputs, names)
    values = label_values(target, label, classes)
    if layout is None:
        axes = {
            name: axis_labels(model, name, output.type.shape)
            for name, output in zip(names, outputs, strict=True)
        }
        layout = Layout.of(class_names(model, label, names, values, classes), axes, levels)

    label_is_root = target.ndim == 0 and draws_in([target]) == [target]
    log_prior = function_of(pm.logp, target) if label_is_root else None
    if log_prior is None:
        with graph_faults("In the model"):
            check_random_parameters([*outputs, target])
        joint = Distribution([*outputs, target])
        return JointPopulation(layout, joint, values, model, Witness(stated, data))

    by_class = []
    witnesses = []
    for name, value in zip(layout.classes, values.astype(target.dtype), strict=True):
        with graph_faults(f"In class {name!r}"):
            given = fold(outputs, {target: value})
            check_parameters(given)
            check_random_parameters(given)
        _rename(given, names)
        by_class.append(Distribution(given))
        witnesses.append(Witness(stated[:-1], data | {model[label]: value}))
    priors = class_priors(np.exp(log_prior(values)), layout.classes)
    return ClassPopulation(layout, by_class, priors, model, witnesses)


def _rename(outputs: Sequence[Variable], names: Sequence[str]) -> None:
    """Some operations, such as mean, name their result themselves."""
    for output, name in zip(outputs, names, strict=True):
        output.name = name


def label_values(target: Variable, label: str, classes: Sequence[Any] | None) -> Floats:
    """The values that a folded label can take: from its family, or else from many draws."""
    if size_of(target) != 1:
        shape = target.type.shape
        raise InputError(f"The label {label!r} has shape {shape}; state the model of one case.")
    values = finite_values(target)
    if values is not None:
        return values
    noise = Noise(_LABEL_DRAWS, np.random.default_rng(0))
    seen = np.unique(Program([target]).columns(noise=noise))
    if is_random(target) or (seen != np.round(seen)).any():
        raise InputError(f"The label {label!r} must take finitely many values; use Categorical.")
    if classes is None or len(classes) == len(seen):
        return seen
    return np.arange(len(classes), dtype=float)  # a rare class may not have been drawn


def class_names(
    model: pm.Model,
    label: str,
    features: Sequence[str],
    values: Floats,
    given: Sequence[Any] | None,
    by_length: bool = True,
) -> Sequence[Any]:
    """The given names, or the one coordinate that can be meant, or else the label's values.

    Without `by_length`, a coordinate must be named for the classes to be taken for them.
    """
    if given is not None:
        if len(given) != len(values):
            raise InputError(
                f"classes has {len(given)} names, but {label!r} has {len(values)} values."
            )
        return given
    dims_of = model.named_vars_to_dims
    right_length = [dim for dim, names in model.coords.items() if len(names or ()) == len(values)]
    of_features = {dim for name in features for dim in dims_of.get(name, ())}
    of_label = {dim for parent in ancestors([model[label]]) for dim in dims_of.get(parent.name, ())}
    unclaimed = [dim for dim in right_length if dim not in of_features] if by_length else []
    for candidates in (
        [dim for dim in right_length if dim in (label, "class", "classes")],
        [dim for dim in unclaimed if dim in of_label],
        unclaimed,
    ):
        if len(candidates) == 1:
            return model.coords[candidates[0]]
    return [f"{value:g}" for value in values]


def axis_labels(model: pm.Model, name: str, shape: Sequence[int]) -> list[Sequence[Any]]:
    """The labels along each axis of a variable: its coordinates, or else 0, 1, ..."""
    dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
    return [model.coords.get(dim) or range(length) for dim, length in zip(dims, shape, strict=True)]
