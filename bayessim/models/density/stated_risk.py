"""P(y | x) read straight from the model, as in a logistic regression.

If everything random that the label shares with the features reaches it through the features
themselves, the label's own density is the posterior. The features then need no density, and
their latents need no integrating.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from pytensor.graph import Constant
from pytensor.graph.basic import equal_computations

from bayessim.models.density.factors import density_without_latents
from bayessim.models.density.scalars import values_of
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable, operation_of
from bayessim.models.graph.program import DensityProgram, Program
from bayessim.models.graph.variables import draws_in, is_random, nodes_above
from bayessim.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class StatedRisk:
    """A function from rows (n, d) to log P(y = k | x), shape (n, K)."""

    _stand_ins: Sequence[Variable]
    _logs: Sequence[Variable]  # for each class, a graph of the stand-ins

    @classmethod
    def of(cls, features: Sequence[Variable], label: Variable, values: Floats) -> Self | None:
        """From a folded graph and the label's values; None if it does not state the risk."""
        stand_ins = {feature: feature.type() for feature in features}
        seen = _as_features(label, stand_ins)
        if not set(draws_in([label], stop=seen)).isdisjoint(draws_in(features)):
            return None
        (label_given_features,) = fold([label], seen)
        factors = density_without_latents([label_given_features])
        if factors is None:
            return None
        (label_value,) = factors.values
        logs = [
            fold([factors.log_density], {label_value: np.full(label.type.shape, value)})[0]
            for value in values
        ]
        return cls([stand_ins[feature] for feature in features], logs)

    @cached_property
    def _program(self) -> Program:
        return DensityProgram(self._logs, self._stand_ins)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._stand_ins, self._logs)  # without the program

    def __call__(self, rows: Floats) -> Floats:
        values = values_of(self._stand_ins, rows)
        logs = np.array([np.broadcast_to(each, len(rows)) for each in self._program(*values)])
        return np.fmax(logs, -np.inf).T  # NaN comes from a feature that no case can have


def _as_features(label: Variable, stand_ins: dict[Variable, Variable]) -> dict[Variable, Variable]:
    """The stand-in for each feature, and for each copy of a feature in the label's graph."""
    seen = {old: new for old, new in stand_ins.items() if not isinstance(old, Constant)}
    computed = [feature for feature in seen if not is_random(feature)]
    for node in nodes_above([label], stop=seen):
        part = node.outputs[0]
        for feature in computed:
            if operation_of(feature) == node.op and equal_computations([feature], [part]):
                seen[part] = stand_ins[feature]
    return seen
