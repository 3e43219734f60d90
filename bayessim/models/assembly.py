"""A `pm.Model` of one case, put together from each class's graph."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.variables import components_in, draws_in, with_streams
from bayessim.models.inference.distribution import Law
from bayessim.numerics.arrays import Floats, Ints


def assemble(
    classes: Sequence[str], priors: Floats, features: Mapping[str, Ints], laws: Sequence[Law]
) -> Any:
    """The label is `y`, with underscores added while a feature has that name."""
    label_name = unused_name("y", features)
    by_class = [[_joined(law.marginal(c).outputs) for c in features.values()] for law in laws]
    separate = all(len(Law(outputs).groups) == len(outputs) for outputs in by_class)
    with pm.Model(coords={"class": list(classes)}, model=None) as model:
        label = pm.Categorical(label_name, p=priors)
        if not separate:
            by_class = [_registered(model, c, o) for c, o in zip(classes, by_class, strict=True)]
        for name, options in zip(features, zip(*by_class, strict=True), strict=True):
            if separate:
                signature = f"()->({','.join(f'i{axis}' for axis in range(options[0].ndim))})"
                pm.CustomDist(
                    name, label, dist=partial(_fresh_choice, options), signature=signature
                )
            else:
                pm.Deterministic(name, _choice(options, label))
    return model


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _joined(parts: Sequence[Variable]) -> Variable:
    return parts[0] if len(parts) == 1 else fold([pt.concatenate([p.ravel() for p in parts])])[0]


def _choice(options: Sequence[Variable], label: Variable) -> Variable:
    shape = options[0].type.shape
    return pt.stack([o if o.type.shape == shape else o.reshape(shape) for o in options])[label]


def _fresh_choice(options: Sequence[Variable], label: Variable, size: Any) -> Variable:
    return _choice([with_streams([option])[0] for option in options], label)


def _registered(model: Any, owner: str, outputs: Sequence[Variable]) -> list[Variable]:
    outputs = with_streams(outputs)
    draws = draws_in(outputs)
    components = components_in(draws)
    for index, draw in enumerate(draws):
        if draw not in components:
            model.register_rv(draw, f"{draw.name or index} in {owner}")
    return outputs
