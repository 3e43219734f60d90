"""Scans and time series written out step by step, so that each step is a draw of its own."""

from collections.abc import Callable
from typing import Any

import pytensor.tensor as pt

from bayessim.models.graph.folding import fold, fold_inner
from bayessim.models.graph.internals import (
    Variable,
    inner_graph,
    is_composite,
    is_mixture,
    is_rng,
    is_scan,
    scan_collected_count,
    scan_inputs,
    scan_is_regular,
    scan_lags,
    support_ndim,
)
from bayessim.models.graph.operations import Irregular
from bayessim.models.graph.variables import draws_in, is_integer, is_random, nodes_above
from bayessim.models.inference.branches import Branch

_MOST_STEPS = 20_000


def has_discrete_steps(variable: Variable) -> bool:
    """Whether it comes from a scan that draws whole numbers, as a Markov chain does."""
    if not is_scan(variable):
        return False
    return any(map(is_integer, draws_in(inner_graph(variable.owner.op).outputs)))


def has_random_steps(variable: Variable) -> bool:
    return is_scan(variable) and is_random(variable)


def is_series(variable: Variable) -> bool:
    """Whether it has a random step at each time: drawn by a scan, fed to one, or a composite."""
    if is_scan(variable):
        return is_random(variable) or bool(draws_in(scan_inputs(variable.owner).sequences))
    return is_composite(variable) and support_ndim(variable) > 0 and not is_mixture(variable)


def unrolled(branch: Branch, is_wanted: Callable[[Variable], bool]) -> Branch:
    """With each wanted variable opened up. A composite feature keeps PyMC's own density."""
    for node in nodes_above([*branch.outputs, *branch.terms]):
        results = [result for result in node.outputs if not is_rng(result)]
        if not is_wanted(results[0]):
            continue
        if is_scan(results[0]):
            if not scan_is_regular(node) or scan_inputs(node).steps.data > _MOST_STEPS:
                continue
            opened = _steps_of(node)
        elif results[0] in branch.outputs:
            continue
        else:
            try:
                opened = fold_inner(node.op, node.inputs, inline=False)
            except Irregular:  # its steps change shape, as an LKJ factor's do
                continue
        replacements = {
            old: new for old, new in zip(node.outputs, opened, strict=True) if not is_rng(old)
        }
        return unrolled(branch.given(replacements), is_wanted)
    return branch


def _steps_of(node: Any) -> list[Variable]:
    inputs, all_lags = scan_inputs(node), scan_lags(node)
    histories = [
        [_row(buffer, time) for time in range(-min(lags))]
        for buffer, lags in zip(inputs.histories, all_lags, strict=True)
    ]
    records = histories + [[] for _ in range(scan_collected_count(node))]
    carried = inputs.carried
    for time in range(int(inputs.steps.data)):
        rows = [_row(sequence, time) for sequence in inputs.sequences]
        for history, lags in zip(histories, all_lags, strict=True):
            rows += [history[lag] for lag in lags]
        results = fold_inner(node.op, [*rows, *carried, *inputs.fixed], inline=False)
        for record, result in zip(records, results, strict=False):
            record.append(result)
        carried = results[len(records) :]
    return [*fold([pt.stack(record) for record in records]), *carried]


def _row(array: Variable, time: int) -> Variable:
    return fold([array[time]], {array: array})[0]  # what lies above the array is folded already
