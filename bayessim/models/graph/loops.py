"""Scans, such as an autoregression's, run one step at a time for all cases together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph import Apply, Constant
from pytensor.tensor import TensorType

from bayessim.models.graph.batches import Step, aligned
from bayessim.models.graph.internals import (
    Variable,
    scan_collected_count,
    scan_inputs,
    scan_is_regular,
    scan_lags,
)
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.operations import Irregular


def body_inputs(node: Apply) -> list[Variable]:
    """Stand-ins, with static shapes, for what one step receives. Constants stand for themselves."""
    if not scan_is_regular(node):
        raise Irregular("A scan that stops on a condition is not supported; fix its length.")
    inputs = scan_inputs(node)
    stand_ins = [_one_row_of(sequence) for sequence in inputs.sequences]
    for history, lags in zip(inputs.histories, scan_lags(node), strict=True):
        stand_ins += [_one_row_of(history) for _ in lags]
    stand_ins += [state.type() for state in inputs.carried]
    stand_ins += [each if isinstance(each, Constant) else each.type() for each in inputs.fixed]
    return stand_ins


def _one_row_of(array: Variable) -> Variable:
    return TensorType(array.dtype, array.type.shape[1:])()


def output_shapes(node: Apply, body_outputs: Sequence[Variable]) -> list[Any]:
    inputs = scan_inputs(node)
    collected = body_outputs[len(inputs.histories) :][: scan_collected_count(node)]
    return [
        *(history.type.shape for history in inputs.histories),
        *((int(inputs.steps.data), *output.type.shape) for output in collected),
        *(getattr(state.type, "shape", None) for state in inputs.carried),
    ]


def step_for(node: Apply, body: Any) -> Step:
    """A function (noise, *input values) -> output values, given the body as a `Program`."""
    all_lags = scan_lags(node)

    def step(noise: Noise, *values: Any) -> list[Any]:
        inputs = scan_inputs(node, values)
        histories = [
            list(buffer[: -min(lags)])  # the initial values
            for buffer, lags in zip(inputs.histories, all_lags, strict=True)
        ]
        records = histories + [[] for _ in range(scan_collected_count(node))]
        carried = inputs.carried
        for time in range(int(inputs.steps)):
            rows = [sequence[time] for sequence in inputs.sequences]
            for history, lags in zip(histories, all_lags, strict=True):
                rows += [history[lag] for lag in lags]
            results = body(*rows, *carried, *inputs.fixed, noise=noise)
            for record, result in zip(records, results, strict=False):
                record.append(result)
            carried = results[len(records) :]
        return [*map(_stacked, records, body.outputs), *carried]

    return step


def _stacked(record: list[Any], variable: Variable) -> Any:
    rows = aligned([variable] * len(record), record)
    shape = np.broadcast_shapes(*set(map(np.shape, rows)))
    stacked = np.empty((len(rows), *shape), dtype=variable.dtype)
    for time, row in enumerate(rows):
        stacked[time] = row
    return stacked
