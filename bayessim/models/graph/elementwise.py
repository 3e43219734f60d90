"""PyTensor's elementwise operations, as NumPy functions."""

from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Apply
from pytensor.scan.op import Scan
from scipy.special import gammaln

from bayessim.models.graph.batches import Step
from bayessim.models.graph.internals import library_function, scalar_op
from bayessim.models.graph.variables import ROUNDINGS
from bayessim.numerics.exponentials import quick_exp, quick_log, quick_log1p

_FEWEST_TABULATED = 1024  # a table of log Γ does not pay for fewer values
_STEP_FUNCTIONS = (*ROUNDINGS, ps.Trunc, ps.Sign, ps.IntDiv, ps.Mod)


def step_for(node: Apply, last_digit_matters: bool = True) -> Step:
    (result,) = node.outputs
    scalar, dtype = scalar_op(result), np.dtype(result.dtype)
    function = _OWN_FUNCTIONS.get(type(scalar)) or numpy_function(scalar, len(node.inputs))
    if not last_digit_matters:
        function = _QUICKER_FUNCTIONS.get(type(scalar), function)
    # NumPy would add booleans as "or", and take the log of a small integer in half precision.
    casts_inputs = dtype.kind != "b" and not isinstance(scalar, ps.Switch | ps.Cast)

    input_dtype = dtype if casts_inputs else None
    ndim = result.ndim  # every input has as many axes, and one more if it is batched

    def step(*values: Any) -> list[Any]:
        arrays = [np.asarray(value, input_dtype) for value in values]
        if ndim and any(array.ndim > ndim for array in arrays):
            arrays = [array if array.ndim > ndim else array[..., None] for array in arrays]
        return [np.asarray(function(*arrays), dtype)]

    return step


def may_jump(node: Apply) -> bool:
    """Whether an input's last digit can change the result, as in floor(log(8) / log(2))."""
    if any(getattr(output, "dtype", "") not in ("float32", "float64") for output in node.outputs):
        return True
    return isinstance(node.op, Scan) or isinstance(scalar_op(node.outputs[0]), _STEP_FUNCTIONS)


def numpy_function(scalar: Any, argument_count: int) -> Any:
    """A function of arrays for a scalar operation: a ufunc, unless it takes more arguments."""
    found = library_function(scalar)
    if found is None:
        return np.frompyfunc(scalar.impl, argument_count, 1)
    function, own_argument_count = found
    if argument_count == own_argument_count:
        return function
    return lambda *terms: reduce(function, terms)  # PyTensor adds many terms in one node


def _clip(value: Any, lower: Any, upper: Any) -> Any:
    return np.where(value < lower, lower, np.minimum(value, upper))


def _power(base: Any, exponent: Any) -> Any:
    # NumPy has quick ways for a square or a root, but only if the exponent is a plain number.
    is_plain = exponent.size == 1 and exponent.ndim <= base.ndim
    return base ** exponent.item() if is_plain else np.power(base, exponent)


def _quick_power(base: Any, exponent: Any) -> Any:
    is_fraction = exponent.size == 1 and exponent.item() % 1 > 0 and exponent.item() != 0.5
    return quick_exp(exponent * quick_log(base)) if is_fraction else _power(base, exponent)


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + quick_exp(-x))


def _softplus(x: Any) -> Any:
    return np.maximum(x, 0) + quick_log1p(quick_exp(-np.abs(x)))


def _log_one_minus_exp(x: Any) -> Any:
    return np.where(x < np.log(0.5), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def _log_gamma(x: Any) -> Any:
    # Counts take few distinct values, and a look-up is five times faster than the function.
    if x.size > _FEWEST_TABULATED and x.flat[0] % 1 == 0:
        largest = x.max()
        if x.min() >= 0 and largest < x.size / 4:
            counts = x.astype(np.intp)
            if (counts == x).all():
                return gammaln(np.arange(largest + 1))[counts]
    return gammaln(x)


def _switch(condition: Any, if_true: Any, if_false: Any) -> Any:
    # Most switches in a density guard an edge case that no row meets.
    shape = np.broadcast(condition, if_true, if_false).shape
    if if_false.shape == shape and not condition.any():
        return if_false
    if if_true.shape == shape and condition.all():
        return if_true
    return np.where(condition, if_true, if_false)


# Operations that name no NumPy function, or one that is slower or less exact than these.
_OWN_FUNCTIONS: dict[type, Step] = {
    ps.Cast: lambda x: x,
    ps.Identity: lambda x: x,
    ps.Second: lambda like, value: np.broadcast_arrays(like, value)[1],
    ps.Clip: _clip,
    ps.Pow: _power,
    ps.Sigmoid: _sigmoid,
    ps.Softplus: _softplus,
    ps.Log1mexp: _log_one_minus_exp,
    ps.GammaLn: _log_gamma,
    ps.Switch: _switch,
}
_QUICKER_FUNCTIONS: dict[type, Step] = {
    ps.Exp: quick_exp,
    ps.Log: quick_log,
    ps.Log1p: quick_log1p,
    ps.Pow: _quick_power,
}
