"""The density of a series that a scan draws, where the features show every step.

By the chain rule it is the product of each step's density given the steps before it. States that
are not seen, such as the volatility of a GARCH model, must follow from those that are; they are
worked out again by a second scan, over the observed values. Each series is then replaced by a
`CustomDist` with that density, so that maps and joins of it are handled like any other draw's.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant, clone_replace
from pytensor.tensor.basic import Join

from bayessim.models.graph.folding import fold, fold_inner
from bayessim.models.graph.internals import (
    Variable,
    is_indexing,
    is_rng,
    is_scan,
    scan_collected_count,
    scan_inputs,
    scan_lags,
)
from bayessim.models.graph.loops import body_inputs
from bayessim.models.graph.variables import draws_in, nearest_draws, nodes_above

# The joint log density of some outputs at some values, or None if it has latents or point masses.
type StepDensity = Callable[[Sequence[Variable], Sequence[Variable]], Variable | None]


class _Step(NamedTuple):
    """One step of a scan, with the observed outputs given."""

    inputs: list[Variable]  # as the scan's own body takes them
    values: list[Variable]  # stand-ins for the observed outputs
    log_density: Variable
    next_states: list[Variable]  # one for each history


def series_as_draws(
    outputs: Sequence[Variable], step_density: StepDensity
) -> dict[Variable, Variable]:
    """Replacements for the series of one scan behind the outputs; they cannot be drawn from."""
    for scan in dict.fromkeys(draw.owner for draw in nearest_draws(outputs) if is_scan(draw)):
        series = _series_of(scan, outputs)
        is_used_otherwise = scan in nodes_above(outputs, stop=set(series.values()))
        step = None if is_used_otherwise else _observed_step(scan, list(series), step_density)
        if step is not None:
            return _as_draws(scan, step, list(series.values()), outputs)
    return {}


def _series_of(scan: Apply, outputs: Sequence[Variable]) -> dict[int, Variable]:
    """The variables that hold every step of an output of the scan, by that output's position."""
    all_lags = scan_lags(scan)
    nodes = nodes_above(outputs)
    used = {*outputs, *(each for node in nodes for each in node.inputs)}
    series = {}
    for position, record in enumerate(scan.outputs[: len(all_lags) + scan_collected_count(scan)]):
        if position < len(all_lags):
            for node in nodes:
                if _drops_first_rows(node, record, -min(all_lags[position])):
                    series[position] = node.outputs[0]
        elif record in used:
            series[position] = record
    return series


def _drops_first_rows(node: Apply, array: Variable, count: int) -> bool:
    """Whether the node is `array[count:]`, by which PyTensor leaves out the initial values."""
    if array not in node.inputs or not is_indexing(node.outputs[0]):
        return False
    positions = np.indices(array.type.shape)[0]
    (result,) = fold(node.outputs, {array: positions})
    return isinstance(result, Constant) and np.array_equal(result.data, positions[count:])


def _observed_step(scan: Apply, observed: list[int], step_density: StepDensity) -> _Step | None:
    if not all(map(is_rng, scan_inputs(scan).carried)):
        return None
    inputs = body_inputs(scan)
    results = fold_inner(scan.op, inputs, inline=False)
    seen = [results[position] for position in observed]
    values = [result.type() for result in seen]
    next_states = fold(results[: len(scan_lags(scan))], dict(zip(seen, values, strict=True)))
    log_density = None if draws_in(next_states) else step_density(seen, values)
    return None if log_density is None else _Step(inputs, values, log_density, next_states)


def _as_draws(
    scan: Apply, step: _Step, series: list[Variable], outputs: Sequence[Variable]
) -> dict[Variable, Variable]:
    """The first series gets the joint density, and takes the others, with none, as parameters."""
    first, *others = series
    other_draws = [draw_with_density(each, [], lambda value: pt.zeros(())) for each in others]
    arrays = [each for each in scan.inputs if not (isinstance(each, Constant) or is_rng(each))]
    # PyMC joins densities as it joins values, as when a series follows its initial value.
    is_joined = any(isinstance(n.op, Join) and first in n.inputs for n in nodes_above(outputs))

    def logp(value: Variable, *parameters: Variable) -> Variable:
        given = dict(zip(arrays, parameters, strict=False))
        inputs = [given.get(each, each) for each in scan.inputs]
        by_step = _log_densities(scan, step, inputs, [value, *parameters[len(arrays) :]])
        return by_step if is_joined else by_step.sum()

    first_draw = draw_with_density(first, [*arrays, *other_draws], logp)
    return dict(zip(series, [first_draw, *other_draws], strict=True))


def draw_with_density(
    series: Variable, parameters: list[Variable], logp: Callable[..., Variable]
) -> Variable:
    """A draw shaped like `series` that has this log density, and no sampler."""

    def axes(variable: Variable) -> str:
        return f"({','.join(map(str, variable.type.shape))})"

    signature = f"{','.join(map(axes, parameters))}->{axes(series)}"
    draw = pm.CustomDist.dist(*parameters, logp=logp, signature=signature, dtype=series.dtype)
    draw.name = series.name
    return draw


def _log_densities(
    scan: Apply, step: _Step, inputs: list[Variable], values: list[Variable]
) -> Variable:
    """Each step's log density at the observed series."""
    outer = scan_inputs(scan, inputs)
    steps = int(outer.steps.data)
    starts = []
    for history, lags in zip(outer.histories, scan_lags(scan), strict=True):
        initial = history[0] if tuple(lags) == (-1,) else history[: -min(lags)]
        starts.append({"initial": initial, "taps": list(lags)})
    stand_ins = [*step.values, *(each for each in step.inputs if not is_rng(each))]

    def one_step(*arguments: Variable) -> list[Variable]:
        pairs = zip(stand_ins, arguments, strict=True)
        given = {old: new for old, new in pairs if not isinstance(old, Constant)}
        return clone_replace([*step.next_states, step.log_density], given)

    results = pytensor.scan(
        one_step,
        sequences=[*values, *(sequence[:steps] for sequence in outer.sequences)],
        outputs_info=[*starts, None],
        non_sequences=outer.fixed,
        n_steps=steps,
        return_updates=False,
    )
    return results[-1] if starts else results
