"""PyTensor's elementwise operations, as NumPy functions."""

from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Apply
from pytensor.tensor.utils import import_func_from_string
from scipy.special import gammaln

from bayessim.models.graph.batches import Step, aligned

_SCALAR_FUNCTIONS: dict[type, Step] = {
    ps.Cast: lambda x: x,
    ps.Identity: lambda x: x,
    ps.Second: lambda x, y: np.broadcast_arrays(x, y)[1],
    ps.Clip: lambda x, low, high: np.where(x < low, low, np.minimum(x, high)),
    ps.Softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    ps.Log1mexp: lambda x: np.where(x < -0.693, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    ps.GammaLn: lambda x: _log_gamma(x),
    ps.Switch: lambda test, yes, no: _switch(test, yes, no),
}


def step_for(node: Apply) -> Step:
    scalar, dtype = node.op.scalar_op, np.dtype(node.outputs[0].dtype)
    function = _SCALAR_FUNCTIONS.get(type(scalar)) or numpy_function(scalar, len(node.inputs))
    # NumPy would add booleans as "or", and take the log of a small integer in half precision.
    widen = dtype.kind != "b" and not isinstance(scalar, ps.Switch | ps.Cast)

    def step(*values: Any) -> list[Any]:
        arrays = aligned(node.inputs, values)
        if widen:
            arrays = [np.asarray(array, dtype=dtype) for array in arrays]
        return [np.asarray(function(*arrays), dtype=dtype)]

    return step


def numpy_function(scalar: Any, arity: int) -> Step:
    if not getattr(scalar, "nfunc_spec", None):
        return np.frompyfunc(scalar.impl, arity, 1)
    function = import_func_from_string(scalar.nfunc_spec[0])
    return function if arity == scalar.nfunc_spec[1] else lambda *terms: reduce(function, terms)


def _log_gamma(x: Any) -> Any:
    # Counts take few distinct values, and a look-up is five times faster than the function.
    if x.size > 1024 and x.flat[0] % 1 == 0 and 0 <= x.min() <= (most := x.max()) < x.size / 4:
        counts = x.astype(np.intp)
        if (counts == x).all():
            return gammaln(np.arange(most + 1))[counts]
    return gammaln(x)


def _switch(test: Any, yes: Any, no: Any) -> Any:
    # Most switches in a density guard an edge case that no row meets.
    chosen = no if not test.any() else yes if test.all() else None
    if chosen is not None and chosen.shape == np.broadcast(test, yes, no).shape:
        return chosen
    return np.where(test, yes, no)
