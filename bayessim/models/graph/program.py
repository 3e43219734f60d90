"""A folded graph made ready to run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.graph import Apply, Constant
from pytensor.scan.op import Scan

from bayessim.models.graph import draws, loops, operations
from bayessim.models.graph.batches import Step, is_batched
from bayessim.models.graph.folding import fold, fold_inner
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import Variable, is_random, nodes_above
from bayessim.numerics.arrays import Floats

type QuantileFor = Callable[[Variable], draws.Quantile | None]


class Program:
    """Computes `outputs` from `inputs`. Values may carry a trailing axis of cases.

    `quantile_for(draw)` supplies inverse CDFs, for runs whose noise carries normals.
    """

    def __init__(
        self,
        outputs: Sequence[Variable],
        inputs: Sequence[Variable] = (),
        quantile_for: QuantileFor = lambda draw: None,
    ) -> None:
        self._quantile_for = quantile_for
        self.inputs = [variable.type() for variable in inputs]
        pairs = zip(inputs, self.inputs, strict=True)
        given = {old: new for old, new in pairs if not isinstance(old, Constant)}
        self.outputs = fold(outputs, given, inline=True)
        self.nodes = nodes_above(self.outputs)
        leaves = [*self.outputs, *(i for node in self.nodes for i in node.inputs)]
        self._constants = {i: i.data for i in leaves if isinstance(i, Constant)}
        last_use = {i: node for node in self.nodes for i in node.inputs if i.owner}
        for output in self.outputs:
            last_use.pop(output, None)
        self._steps = [
            (node, *self._step_for(node), {i for i in node.inputs if last_use.get(i) is node})
            for node in self.nodes
        ]

    def __call__(self, *inputs: Any, noise: Noise | None = None) -> list[Any]:
        values = self._constants | dict(zip(self.inputs, inputs, strict=True))
        with np.errstate(all="ignore"):
            for node, step, needs_noise, spent in self._steps:
                arguments = map(values.get, node.inputs)
                results = step(noise, *arguments) if needs_noise else step(*arguments)
                values.update(zip(node.outputs, results, strict=True))
                for variable in spent:  # freed memory is reused while it is still in cache
                    del values[variable]
        return [values.get(output) for output in self.outputs]

    def columns(self, *inputs: Any, noise: Noise) -> Floats:
        """All outputs, flattened and stacked: shape (elements, cases)."""
        values = zip(self(*inputs, noise=noise), self.outputs, strict=True)
        blocks = [self.with_cases(*pair, noise.count).reshape(-1, noise.count) for pair in values]
        return np.asarray(blocks[0] if len(blocks) == 1 else np.concatenate(blocks), dtype=float)

    @staticmethod
    def with_cases(value: Any, variable: Variable, count: int) -> Any:
        """The value with a trailing axis of `count` cases, whether or not it varies."""
        if is_batched(value, variable) and value.shape[-1] == count:
            return value
        return np.reshape(value, (*variable.type.shape, 1)).repeat(count, axis=-1)

    def probe(self, *inputs: Any) -> Noise:
        """The noise after a run by inverse CDFs: it tells how many normals a case takes."""
        noise = Noise(2, np.random.default_rng(0), np.empty((0, 2)))
        self(*inputs, noise=noise)
        return noise

    def _step_for(self, node: Apply) -> tuple[Step, bool]:
        """The node's function, and whether it takes the noise first."""
        if isinstance(node.op, Scan):
            return loops.step_for(node, body_of(node, self._quantile_for)), True
        if any(map(is_random, node.outputs)):
            return draws.step_for(node, self._quantile_for), True
        return operations.step_for(node), False


def body_of(scan: Apply, quantile_for: QuantileFor = lambda draw: None) -> Program:
    """One step of a scan."""
    inputs = loops.body_inputs(scan)
    return Program(fold_inner(scan.op, inputs), inputs, quantile_for)
