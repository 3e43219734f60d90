"""A folded graph made ready to run: an interpreter that takes one NumPy step for each node."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pytensor.graph import Apply, Constant
from pytensor.scan.op import Scan

from bayessim.models.graph import draws, elementwise, equations, loops, operations
from bayessim.models.graph.batches import Step, is_batched
from bayessim.models.graph.folding import fold, fold_inner
from bayessim.models.graph.internals import Variable, is_equation, scan_inputs
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import is_random, nodes_above
from bayessim.numerics.arrays import Floats

type QuantileFor = Callable[[Variable], draws.Quantile | None]
# NumPy copies a broadcast operand into its buffer if that is longer than the axis of cases.
_BUFFER_SIZE = 512


class _Instruction(NamedTuple):
    node: Apply
    step: Step
    last_uses: set[Variable]  # inputs that no later node needs
    takes_noise: bool = False  # as its first argument


def _no_quantile(draw: Variable) -> None:
    return None


class Program:
    """Computes `outputs` from `inputs`. Values may carry a trailing axis of cases.

    `quantile_for(draw)` supplies inverse CDFs, for runs whose noise carries normals.
    """

    def __init__(
        self,
        outputs: Sequence[Variable],
        inputs: Sequence[Variable] = (),
        quantile_for: QuantileFor = _no_quantile,
    ) -> None:
        self._quantile_for = quantile_for
        self.inputs = [variable.type() for variable in inputs]
        stand_ins = {
            variable: stand_in
            for variable, stand_in in zip(inputs, self.inputs, strict=True)
            if not isinstance(variable, Constant)
        }
        self.outputs = fold(outputs, stand_ins, inline=True)
        self.nodes = nodes_above(self.outputs)
        used = [*self.outputs, *(each for node in self.nodes for each in node.inputs)]
        self._constants = {each: each.data for each in used if isinstance(each, Constant)}
        last_user = {each: node for node in self.nodes for each in node.inputs if each.owner}
        for output in self.outputs:
            last_user.pop(output, None)
        self._exact_nodes = set(self._nodes_to_keep_exact())
        self._instructions = [
            self._instruction(node, {each for each in node.inputs if last_user.get(each) is node})
            for node in self.nodes
        ]

    def __call__(self, *inputs: Any, noise: Noise | None = None) -> list[Any]:
        values = self._constants | dict(zip(self.inputs, inputs, strict=True))
        with np.errstate(all="ignore"):
            np.setbufsize(_BUFFER_SIZE)  # until the end of this block
            for node, step, last_uses, takes_noise in self._instructions:
                arguments = map(values.get, node.inputs)
                results = step(noise, *arguments) if takes_noise else step(*arguments)
                for position, output in enumerate(node.outputs):
                    values[output] = results[position]
                for variable in last_uses:  # freed memory is reused while it is still in cache
                    del values[variable]
        return [values.get(output) for output in self.outputs]

    def columns(self, *inputs: Any, noise: Noise) -> Floats:
        """All outputs, flattened and stacked: shape (elements, cases)."""
        blocks = [
            self.with_cases(value, output, noise.count).reshape(-1, noise.count)
            for value, output in zip(self(*inputs, noise=noise), self.outputs, strict=True)
        ]
        return np.asarray(blocks[0] if len(blocks) == 1 else np.concatenate(blocks), dtype=float)

    @staticmethod
    def with_cases(value: Any, variable: Variable, count: int) -> Any:
        """The value with a trailing axis of `count` cases, whether or not it varies."""
        if is_batched(value, variable) and value.shape[-1] == count:
            return value
        return np.reshape(value, (*variable.type.shape, 1)).repeat(count, axis=-1)

    @cached_property
    def step_count(self) -> int:
        """How many NumPy steps a run takes, with those of a scan counted each time."""
        count = len(self.nodes)
        for node in self.nodes:
            if isinstance(node.op, Scan):
                count += int(scan_inputs(node).steps.data) * body_of(node).step_count
        return count

    def probe(self, *inputs: Any) -> Noise:
        """The noise after a run by inverse CDFs: it tells how many normals a case takes."""
        noise = Noise(2, np.random.default_rng(0), np.empty((0, 2)))
        self(*inputs, noise=noise)
        return noise

    def _nodes_to_keep_exact(self) -> list[Apply]:
        """Those that must give NumPy's values in every digit, since they may meet a threshold."""
        return self.nodes

    def _uses(self, variable: Variable) -> bool:
        return variable in self.outputs or any(variable in node.inputs for node in self.nodes)

    def _instruction(self, node: Apply, last_uses: set[Variable]) -> _Instruction:
        if isinstance(node.op, Scan):
            step = loops.step_for(node, body_of(node, self._quantile_for))
            return _Instruction(node, step, last_uses, takes_noise=True)
        if is_equation(node) and not self._uses(node.outputs[-1]):  # its sensitivities
            derivative = Program(*equations.derivative_of(node))
            return _Instruction(node, equations.step_for(node, derivative), last_uses)
        if any(map(is_random, node.outputs)):
            step = draws.step_for(node, self._quantile_for)
            return _Instruction(node, step, last_uses, takes_noise=True)
        return _Instruction(node, operations.step_for(node, node in self._exact_nodes), last_uses)


class DensityProgram(Program):
    """A program for log densities, whose last digits do not matter. That allows quicker logs."""

    def _nodes_to_keep_exact(self) -> list[Apply]:
        jumps = filter(elementwise.may_jump, self.nodes)
        return nodes_above(each for node in jumps for each in node.inputs)


def body_of(scan: Apply, quantile_for: QuantileFor = _no_quantile) -> Program:
    """One step of a scan."""
    inputs = loops.body_inputs(scan)
    return Program(fold_inner(scan.op, inputs), inputs, quantile_for)
