"""The axis of cases, by which one run of a graph serves many cases.

A value that differs between cases is "batched": it has one more axis than its variable, at the end.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.graph import Apply

type Step = Callable[..., Any]  # from a node's input values to its output values


def is_batched(value: Any, variable: Any) -> bool:
    return getattr(value, "ndim", 0) > getattr(variable.type, "ndim", 0)


def batched_inputs(node: Apply, values: Sequence[Any]) -> list[bool]:
    return [is_batched(value, each) for value, each in zip(values, node.inputs, strict=True)]


def with_case_axis(variables: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    """The values, with an axis of cases of length one added to those that have none."""
    return [
        value if is_batched(value, variable) else np.asarray(value)[..., None]
        for value, variable in zip(values, variables, strict=True)
    ]


def aligned(variables: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    """The values, ready to broadcast: if any has an axis of cases, all get one."""
    if any(map(is_batched, values, variables)):
        return with_case_axis(variables, values)
    return list(values)
