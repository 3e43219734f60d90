"""A population from a `pm.Model` of one case."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import ancestors, graph_inputs

from bayessim.core import InputError, Population
from bayessim.core.checks import class_priors, distinct_names
from bayessim.core.errors import suggest
from bayessim.models.density.scalars import function_of
from bayessim.models.generative import check_streams, check_value_transforms
from bayessim.models.graph.folding import as_tensors, fold
from bayessim.models.graph.internals import Variable, is_rng
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import draws_in, finite_values, is_random, size_of
from bayessim.models.inference.distribution import Law
from bayessim.models.layout import Layout
from bayessim.models.mutable_data import following_data
from bayessim.models.population import ClassPopulation, GraphPopulation, JointPopulation
from bayessim.models.risk.reading import as_regression
from bayessim.models.validation import check_parameters, check_random_parameters, graph_faults
from bayessim.models.witness import Witness
from bayessim.numerics.arrays import Floats

_LABEL_DRAWS = 2**14


def from_model(
    model: Any,
    label: str = "y",
    features: Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
) -> Population:
    """A population from a model of one case, with no observed variables.

    `features` defaults to every other random variable that none depends on; variables that are
    neither label nor feature are integrated out. `classes` names the label's values in order,
    and defaults to the model's coordinate for them. Before the first answer, the derived density
    is tested against draws from the model, and it is not used if they contradict it.

    >>> import pymc as pm
    >>> with pm.Model(coords={"class": ["healthy", "sick"]}) as model:
    ...     y = pm.Bernoulli("y", 0.7)
    ...     size = pm.Normal("size", 1 + 2 * y, 1)
    >>> from_model(model, label="y", features=["size"])
    Population(priors={healthy: 0.3, sick: 0.7}, features=['size'])
    """
    _check_generative(model)
    names = _leaves(model, label) if features is None else features
    names = distinct_names([names] if isinstance(names, str) else map(_name, names), "features")
    label = _name(label)
    for name in (label, *names):
        if name not in model.named_vars:
            raise InputError(
                f"The model has no variable {name!r}. {suggest(name, model.named_vars)}"
            )
    if label in names:
        raise InputError(f"{label!r} is the label, so it cannot also be a feature.")
    variables = [model[name] for name in (*names, label)]
    return following_data(
        lambda: as_regression(read_model(model, label, names, classes)), variables
    )


def _name(variable: Any) -> str:
    return getattr(variable, "name", variable)


def _check_generative(model: Any) -> None:
    if not isinstance(model, pm.Model):
        raise InputError(f"Expected a pm.Model, not a {type(model).__name__}.")
    for variable in model.observed_RVs:
        raise InputError(
            f"{variable.name!r} is observed. State the model of one case before any data: "
            "remove observed=."
        )
    for variable in model.potentials:
        raise InputError(
            f"{variable.name!r} is a Potential, which changes the density but not the draws; "
            "express it as a distribution, such as Truncated."
        )


def _leaves(model: Any, label: Any) -> list[str]:
    others = [draw for draw in model.free_RVs if draw.name != _name(label)]
    parents = set(ancestors(i for draw in others for i in draw.owner.inputs))
    return [draw.name for draw in others if draw not in parents]


def read_model(
    model: Any, label: str, names: Sequence[str], classes: Sequence[Any] | None
) -> GraphPopulation:
    """The population of a model that `from_model` has checked, at its present `pm.Data`."""
    stated = [model[name] for name in (*names, label)]
    inputs = graph_inputs(stated)
    data = {v: v.get_value() for v in inputs if isinstance(v, SharedVariable) and not is_rng(v)}
    with graph_faults("In the model"):
        tensors = as_tensors(stated)
        check_streams(tensors)
        *outputs, target = fold(tensors)
        check_parameters([*outputs, target])
        check_value_transforms(model)
    for name, output in zip(names, outputs, strict=True):
        output.name = name  # some operations, such as mean, name their result themselves
    values = _label_values(target, label, classes)
    axes = {name: _axes(model, name, output) for name, output in zip(names, outputs, strict=True)}
    layout = Layout.of(_class_names(model, label, names, values, classes), axes)
    log_prior = is_random(target) and len(draws_in([target])) == 1 and target.ndim == 0
    if not (log_prior := log_prior and function_of(pm.logp, target)):
        with graph_faults("In the model"):
            check_random_parameters([*outputs, target])
        return JointPopulation(
            layout, Law([*outputs, target]), values, model, Witness(stated, data)
        )
    laws = []
    for name, value in zip(layout.classes, values, strict=True):
        with graph_faults(f"In class {name!r}"):
            given = fold(outputs, {target: value})
            check_parameters(given)
            check_random_parameters(given)
        laws.append(Law(given))
    priors = class_priors(np.exp(log_prior(values)), layout.classes)
    typed = values.astype(model[label].dtype)
    witnesses = [Witness(stated[:-1], data | {model[label]: value}) for value in typed]
    return ClassPopulation(layout, laws, priors, model, witnesses)


def _label_values(target: Variable, label: str, classes: Sequence[Any] | None) -> Floats:
    if size_of(target) != 1:
        shape = target.type.shape
        raise InputError(f"The label {label!r} has shape {shape}; state the model of one case.")
    if (values := finite_values(target)) is not None:
        return values
    seen = np.unique(Law([target]).draw(Noise(_LABEL_DRAWS, np.random.default_rng(0))))
    if is_random(target) or (seen != np.round(seen)).any():
        raise InputError(f"The label {label!r} must take finitely many values; use Categorical.")
    return seen if classes is None or len(classes) == len(seen) else np.arange(len(classes) + 0.0)


def _class_names(
    model: Any, label: str, features: Sequence[str], values: Floats, given: Sequence[Any] | None
) -> Sequence[Any]:
    if given is not None:
        if len(given) != len(values):
            raise InputError(
                f"classes has {len(given)} names, but {label!r} has {len(values)} values."
            )
        return given
    dims = model.named_vars_to_dims
    fitting = [dim for dim, names in model.coords.items() if len(names or ()) == len(values)]
    upstream = {dim for v in ancestors([model[label]]) for dim in dims.get(v.name, ())}
    spare = [dim for dim in fitting if not any(dim in dims.get(name, ()) for name in features)]
    for candidates in (
        [dim for dim in fitting if dim in (label, "class", "classes")],
        [dim for dim in spare if dim in upstream],
        spare,
    ):
        if len(candidates) == 1:
            return model.coords[candidates[0]]
    return [f"{value:g}" for value in values]


def _axes(model: Any, name: str, output: Variable) -> list[Sequence[Any]]:
    dims = model.named_vars_to_dims.get(name) or [None] * output.ndim
    sizes = zip(dims, output.type.shape, strict=True)
    return [model.coords.get(dim) or range(size) for dim, size in sizes]
