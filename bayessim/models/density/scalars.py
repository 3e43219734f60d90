"""Densities and inverse CDFs of single draws."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import Constant
from pytensor.tensor import TensorType
from pytensor.tensor.random.type import RandomGeneratorType
from scipy.special import ndtr

from bayessim.models.graph.batches import is_batched
from bayessim.models.graph.draws import Quantile
from bayessim.models.graph.elements import element
from bayessim.models.graph.folding import fold
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import (
    Variable,
    draws_in,
    family,
    fixed_parameters,
    is_integer,
    is_rng,
    size_of,
)
from bayessim.numerics import quantiles
from bayessim.numerics.arrays import Floats
from bayessim.numerics.counts import count_quantiles

_LARGEST_BELOW_ONE = 1 - 2.0**-53
_MOST_INVERTED = 512  # Sobol points gain too little on a longer vector to pay for its tables
_MOST_STEERED = 10  # a count costs some 100 ns, which a longer vector would feel
# From the parameters to a and b in p(k) / p(k - 1) = a + b / k.
_MASS_RATIOS: dict[str, Callable[..., tuple[Floats, Floats]]] = {
    "PoissonRV": lambda mu: (0 * mu, mu),
    "BinomialRV": lambda n, p: (p / (p - 1), (n + 1) * p / (1 - p)),
    "NegBinomialRV": lambda n, p: (1 - p, (n - 1) * (1 - p)),
}
# PyMC looks at the values of their parameters, or draws from them, while it builds the density.
_NEEDS_CONSTANTS = ("CustomDist", "Interpolated", "Simulator", "TruncatedNormal")


def function_of(derive: Any, scalar: Variable) -> Callable[[Floats], Floats] | None:
    """`pm.logp` or `pm.logcdf` of a scalar as a function of an array, if PyMC has it."""
    if (function := family_function(derive, scalar)) is not None:
        return function
    value = scalar.type()
    try:
        result = derive(scalar, value, warn_rvs=False)
    except NotImplementedError:
        return None
    program = Program([result], [value])
    if draws_in(program.outputs):
        return None
    return lambda points: np.broadcast_to(program(cast(points, value))[0], np.shape(points))


def family_function(derive: Any, draw: Variable) -> Callable[[Floats], Floats] | None:
    """As `function_of`, for a primitive scalar with fixed parameters.

    Parameters are inputs of the graph, so that a family's graph is derived only once.
    """
    parameters = None if draw.ndim else fixed_parameters(draw)
    if parameters is None or family(draw).startswith(_NEEDS_CONSTANTS):
        return None
    shapes = tuple(parameter.shape for parameter in parameters)
    if (program := _family_program(derive, draw.owner.op, shapes)) is None:
        return None
    values = [np.asarray(parameter, dtype=float) for parameter in parameters]
    return lambda points: program(cast(points, draw), *values)[0]


@lru_cache(maxsize=256)
def _family_program(derive: Any, op: Any, shapes: tuple[tuple[int, ...], ...]) -> Program | None:
    parameters = [TensorType("float64", shape)() for shape in shapes]
    draw = op.make_node(RandomGeneratorType()(), None, *parameters).default_output()
    value = draw.type()
    try:
        return Program([derive(draw, value, warn_rvs=False)], [value, *parameters])
    except NotImplementedError:
        return None


def cast(values: Floats, variable: Variable) -> Any:
    if variable.dtype.startswith("float") or values.dtype.kind != "f":
        return values
    return np.floor(np.clip(values, -(2.0**62), 2.0**62)).astype(variable.dtype)


def pilot_draws(scalar: Variable, count: int = 256) -> Floats:
    return Program([scalar]).columns(noise=Noise(count, np.random.default_rng(0)))[0]


def count_masses(scalar: Variable) -> tuple[Floats, Floats] | None:
    """The values and masses of an integer draw with fixed parameters."""
    log_mass = function_of(pm.logp, scalar)
    return log_mass and quantiles.count_masses(log_mass, pilot_draws(scalar))


def quantile_for(draw: Variable) -> Quantile | None:
    """The draw as a function of standard normals and of its node's input values."""
    if size_of(draw) > _MOST_INVERTED or family(draw) == "Scan":
        return None
    if draw.owner.op.ndim_supp:
        return _dirichlet(draw) if family(draw) == "DirichletRV" else None
    inputs = draw.owner.inputs
    varying = [i for i in dict.fromkeys(inputs) if not (isinstance(i, Constant) or is_rng(i))]
    return (None if varying else _tabulated(draw)) or _from_pymc(draw, varying)


def thorough_quantile_for(draw: Variable) -> Quantile | None:
    """Also for counts with random parameters: too slow for Sobol points alone, but it lets
    importance sampling steer them.
    """
    quantile = quantile_for(draw)
    if quantile or family(draw) not in _MASS_RATIOS or size_of(draw) > _MOST_STEERED:
        return quantile

    def count(normals: Floats, *inputs: Any) -> Floats:
        pairs = zip(inputs[2:], draw.owner.inputs[2:], strict=True)
        given = [value if is_batched(value, of) else value[..., None] for value, of in pairs]
        scores, *parameters = (v.ravel() for v in np.broadcast_arrays(normals, *given))
        counts = np.empty(len(scores))
        ratios = (np.array(v, dtype=float) for v in _MASS_RATIOS[family(draw)](*parameters))
        count_quantiles(scores.copy(), *ratios, counts)
        if (wide := np.isnan(counts)).any():  # PyMC draws these, seeded by the scores' last digits
            rng = np.random.default_rng(scores[wide][:4].view(np.uint64))
            counts[wide] = draw.owner.op.rng_fn(rng, *(p[wide] for p in parameters), None)
        return counts.reshape(normals.shape)

    return count


def _dirichlet(draw: Variable) -> Quantile | None:
    if (parameters := fixed_parameters(draw)) is None:
        return None
    gammas = _tabulated(fold([pm.Gamma.dist(parameters[0], 1, shape=draw.type.shape)])[0])
    if gammas is None:
        return None
    return lambda normals, *_: (parts := gammas(normals)) / parts.sum(axis=-2, keepdims=True)


def _tabulated(draw: Variable) -> Quantile | None:
    """A table costs 2 ns a value, where a gamma or beta inverse CDF costs 1,000."""
    fillers = []
    for position in range(size_of(draw)):
        scalar = element(draw, position)
        if scalar is None or (filler := _filler(scalar)) is None:
            return None
        fillers.append(filler)

    def quantile(normals: Floats, *_: Any) -> Floats:
        scores = normals.reshape(len(fillers), -1)
        values = np.empty(scores.shape)
        for fill, row, out in zip(fillers, scores, values, strict=True):
            fill(np.ascontiguousarray(row), out)
        return values.reshape(normals.shape)

    return quantile


def _filler(scalar: Variable) -> Callable[[Floats, Floats], Any] | None:
    if is_integer(scalar):
        if (counts := count_masses(scalar)) is None:
            return None
        first, steps = counts[0][0], quantiles.edge_scores(counts[1])
        return lambda scores, out: np.add(first, np.searchsorted(steps, scores), out=out)
    log_density = function_of(pm.logp, scalar)
    table = log_density and quantiles.continuous_table(log_density, pilot_draws(scalar))
    return None if table is None else lambda scores, out: quantiles.interpolate(table, scores, out)


def _from_pymc(draw: Variable, varying: list[Variable]) -> Quantile | None:
    level = TensorType("float64", draw.type.shape)()
    try:
        program = Program([pm.icdf(draw, level, warn_rvs=False)], [level, *varying])
    except NotImplementedError:
        return None
    positions = [draw.owner.inputs.index(i) for i in varying]
    return lambda normals, *values: program(
        np.clip(ndtr(normals), 1e-300, _LARGEST_BELOW_ONE), *(values[at] for at in positions)
    )[0]
