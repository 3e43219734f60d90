"""Scans, such as an autoregression's, stepping all cases together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph import Apply, Constant
from pytensor.tensor import TensorType

from bayessim.models.graph.batches import Step, aligned
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.operations import Irregular
from bayessim.models.graph.variables import Variable


def body_inputs(node: Apply) -> list[Variable]:
    """Stand-ins, with static shapes, for what one step receives. Constants stand for themselves."""
    if node.op.info.as_while or node.op.info.mit_mot_in_slices:
        raise Irregular("A scan that stops on a condition is not supported; fix its length.")
    sequences, histories, carried, fixed = _split(node.op, node.inputs)
    lagged = [h for h, lags in zip(histories, _taps(node.op), strict=True) for _ in lags]
    return [
        *(TensorType(v.dtype, v.type.shape[1:])() for v in [*sequences, *lagged]),
        *(v.type() for v in carried),
        *(v if isinstance(v, Constant) else v.type() for v in fixed),
    ]


def output_shapes(node: Apply, body_outputs: Sequence[Variable]) -> list[Any]:
    _, histories, carried, _ = _split(node.op, node.inputs)
    fresh = body_outputs[len(histories) : len(histories) + node.op.info.n_nit_sot]
    return [
        *(history.type.shape for history in histories),
        *((int(node.inputs[0].data), *output.type.shape) for output in fresh),
        *(getattr(state.type, "shape", None) for state in carried),
    ]


def step_for(node: Apply, body: Any) -> Step:
    """A function (noise, *input values) -> output values, given the body as a program."""
    taps, fresh = _taps(node.op), node.op.info.n_nit_sot

    def step(noise: Noise, *values: Any) -> list[Any]:
        sequences, starts, carried, fixed = _split(node.op, values)
        traces = [list(start[: -min(lags)]) for start, lags in zip(starts, taps, strict=True)]
        traces += [[] for _ in range(fresh)]
        for time in range(int(values[0])):
            past = [trace[lag] for trace, lags in zip(traces, taps, strict=False) for lag in lags]
            results = body(*(s[time] for s in sequences), *past, *carried, *fixed, noise=noise)
            for trace, result in zip(traces, results, strict=False):
                trace.append(result)
            carried = results[len(traces) :]
        return [*map(_stack, traces, body.outputs), *carried]

    return step


def _taps(op: Any) -> list[Sequence[int]]:
    return [*op.info.mit_sot_in_slices, *op.info.sit_sot_in_slices]


def _split(op: Any, inputs: Sequence[Any]) -> list[list[Any]]:
    """Sequences, buffers of earlier outputs, carried states and fixed inputs."""
    histories = [*op.outer_mitsot(inputs), *op.outer_sitsot(inputs)]
    carried, fixed = op.outer_untraced_sit_sot(inputs), op.outer_non_seqs(inputs)
    return [list(op.outer_seqs(inputs)), histories, list(carried), list(fixed)]


def _stack(trace: list[Any], variable: Variable) -> Any:
    return np.array(np.broadcast_arrays(*aligned([variable] * len(trace), trace)))
