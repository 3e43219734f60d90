"""A `pm.Model` of one case, put together from each class's graph."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.variables import components_in, draws_in, with_streams
from bayessim.models.inference.distribution import Distribution
from bayessim.numerics.arrays import Floats, Ints


def assemble(
    classes: Sequence[str],
    priors: Floats,
    features: Mapping[str, Ints],
    distributions: Sequence[Distribution],
) -> Any:
    """The label is `y`, with underscores added while a feature has that name."""
    label_name = unused_name("y", features)
    by_class = [
        [_joined(each.marginal(columns).outputs) for columns in features.values()]
        for each in distributions
    ]
    # Independent features can each be one variable with a density. Others become Deterministics.
    are_independent = all(len(Distribution(outputs).groups) == len(outputs) for outputs in by_class)
    with pm.Model(coords={"class": list(classes)}, model=None) as model:
        label = pm.Categorical(label_name, p=priors)
        if not are_independent:
            by_class = [
                _registered(model, name, outputs)
                for name, outputs in zip(classes, by_class, strict=True)
            ]
        for position, name in enumerate(features):
            options = [outputs[position] for outputs in by_class]
            if are_independent:
                axes = ",".join(f"i{axis}" for axis in range(options[0].ndim))
                choose = partial(_fresh_choice, options)
                pm.CustomDist(name, label, dist=choose, signature=f"()->({axes})")
            else:
                pm.Deterministic(name, _choice(options, label))
    return model


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def register_graph(model: Any, named: Mapping[str, Variable]) -> list[Variable]:
    """Copies of folded outputs as the model's variables, with any latents that they share."""
    outputs = with_streams(list(named.values()))
    names = dict(zip(outputs, named, strict=True))
    for position, draw in _draws_to_register(outputs):
        latent_name = unused_name(draw.name or f"latent_{position}", {*named, *model.named_vars})
        model.register_rv(draw, names.get(draw, latent_name))
    return [
        model[name] if name in model.named_vars else pm.Deterministic(name, output, model=model)
        for name, output in zip(named, outputs, strict=True)
    ]


def _joined(parts: Sequence[Variable]) -> Variable:
    if len(parts) == 1:
        return parts[0]
    return fold([pt.concatenate([part.ravel() for part in parts])])[0]


def _choice(options: Sequence[Variable], label: Variable) -> Variable:
    shape = options[0].type.shape
    alike = [each if each.type.shape == shape else each.reshape(shape) for each in options]
    return pt.stack(alike)[label]


def _fresh_choice(options: Sequence[Variable], label: Variable, size: Any) -> Variable:
    return _choice([with_streams([option])[0] for option in options], label)


def _registered(model: Any, class_name: str, outputs: Sequence[Variable]) -> list[Variable]:
    """Copies of one class's outputs, with their draws made variables of the model."""
    outputs = with_streams(outputs)
    for position, draw in _draws_to_register(outputs):
        model.register_rv(draw, f"{draw.name or position} in {class_name}")
    return outputs


def _draws_to_register(outputs: Sequence[Variable]) -> list[tuple[int, Variable]]:
    """The numbered draws, less those that only describe another, as a Mixture's components do."""
    draws = draws_in(outputs)
    components = components_in(draws) - set(outputs)
    return [(position, draw) for position, draw in enumerate(draws) if draw not in components]
