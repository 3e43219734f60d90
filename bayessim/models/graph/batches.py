"""A value carries a trailing axis of cases when it has one more dimension than its variable."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.graph import Apply

type Step = Callable[..., Any]


def is_batched(value: Any, variable: Any) -> bool:
    return getattr(value, "ndim", 0) > getattr(variable.type, "ndim", 0)


def batched_inputs(node: Apply, values: Sequence[Any]) -> list[bool]:
    return [is_batched(value, var) for value, var in zip(values, node.inputs, strict=True)]


def aligned(variables: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    """The values, each with a trailing axis (of length one where it had none) if any has it."""
    flags = [is_batched(value, var) for value, var in zip(values, variables, strict=True)]
    if all(flags) or not any(flags):
        return list(values)
    return [v if flag else np.asarray(v)[..., None] for v, flag in zip(values, flags, strict=True)]
