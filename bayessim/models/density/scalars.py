"""Densities and inverse CDFs of single draws.

An inverse CDF turns Sobol points into draws. A draw with fixed parameters gets a table, found by
integrating PyMC's density; any other uses `pm.icdf`, where PyMC has one.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph import Constant
from pytensor.tensor import TensorType

from bayessim.models.graph.batches import with_case_axis
from bayessim.models.graph.draws import Quantile
from bayessim.models.graph.elements import element
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import (
    PARAMETER_NAMES,
    Family,
    Variable,
    draw_with_parameters,
    family,
    is_rng,
    is_scan,
    parameter,
    parameters_of,
    run_sampler,
    support_ndim,
)
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import draws_in, fixed_parameters, is_integer, size_of
from bayessim.numerics import quantiles
from bayessim.numerics.arrays import Floats
from bayessim.numerics.counts import count_quantiles
from bayessim.numerics.exponentials import quick_log
from bayessim.numerics.normals import normal_cdf

type TableLookup = Callable[[Floats, Floats], Any]  # (normal scores, the array to fill)

_SMALLEST_LEVEL, _LARGEST_LEVEL = 1e-300, 1 - 2.0**-53
_LARGEST_INTEGER = 2.0**62
_MOST_INVERTED = 512  # Sobol points gain too little on a longer vector to pay for its tables
# Their inverse CDFs are slow.
_LOCATION_SCALE = (
    Family.GAMMA,
    Family.HALF_NORMAL,
    Family.INVERSE_GAMMA,
    Family.LAPLACE,
    Family.STUDENT_T,
)
_STANDARD_VALUES = {"mu": 0.0, "scale": 1.0}
# From the parameters to a and b in Panjer's recursion, p(k) / p(k - 1) = a + b / k.
_MASS_RATIOS: dict[Family, Callable[..., tuple[Floats, Floats]]] = {
    Family.POISSON: lambda mu: (np.zeros_like(mu), mu),
    Family.BINOMIAL: lambda n, p: (p / (p - 1), (n + 1) * p / (1 - p)),
    Family.NEGATIVE_BINOMIAL: lambda n, p: (1 - p, (n - 1) * (1 - p)),
}
# PyMC looks at the values of their parameters, or draws from them, while it builds the density.
_NEEDS_CONSTANTS = (Family.CUSTOM, Family.INTERPOLATED, Family.SIMULATOR, Family.TRUNCATED_NORMAL)


def quietly(derive: Any, variable: Variable, value: Variable) -> Variable:
    """`derive`, such as `pm.logp`, without the traceback that PyMC logs for a rewrite it gives up.

    One fails wherever an exponential, a Weibull or a Gumbel is multiplied by another variable.
    """
    with pytensor.config.change_flags(on_opt_error="ignore"):
        return derive(variable, value, warn_rvs=False)


def function_of(derive: Any, scalar: Variable) -> Callable[[Floats], Floats] | None:
    """`derive`, such as `pm.logp` or `pm.logcdf`, of a scalar as a function of an array.

    None if PyMC has no such function for it, or if that depends on a latent.
    """
    function = family_function(derive, scalar)
    if function is not None:
        return function
    value = scalar.type()
    try:
        result = quietly(derive, scalar, value)
    except NotImplementedError:
        return None
    program = Program([result], [value])
    if draws_in(program.outputs):
        return None
    return lambda points: np.broadcast_to(program(cast(points, value))[0], np.shape(points))


def family_function(derive: Any, draw: Variable) -> Callable[[Floats], Floats] | None:
    """As `function_of`, for a primitive scalar with fixed parameters; None for anything else.

    Parameters are inputs of the graph, so that a family's graph is derived only once.
    """
    parameters = fixed_parameters(draw)
    if draw.ndim or parameters is None or family(draw) in _NEEDS_CONSTANTS:
        return None
    program = _family_program(derive, draw.owner.op, tuple(each.shape for each in parameters))
    if program is None:
        return None
    values = [np.asarray(each, dtype=float) for each in parameters]
    return lambda points: program(cast(points, draw), *values)[0]


@lru_cache(maxsize=256)
def _family_program(derive: Any, op: Any, shapes: tuple[tuple[int, ...], ...]) -> Program | None:
    parameters = [TensorType("float64", shape)() for shape in shapes]
    draw = draw_with_parameters(op, parameters)
    value = draw.type()
    try:
        return Program([derive(draw, value, warn_rvs=False)], [value, *parameters])
    except NotImplementedError:
        return None


def cast(values: Floats, variable: Variable) -> Any:
    """The values in the variable's own type, rounded down if that is an integer."""
    if variable.dtype.startswith("float") or values.dtype.kind != "f":
        return values
    return np.floor(np.clip(values, -_LARGEST_INTEGER, _LARGEST_INTEGER)).astype(variable.dtype)


def values_of(variables: Sequence[Variable], rows: Floats) -> list[Any]:
    """Rows (n, d) split among the variables, each part in its own type with an axis of cases."""
    ends = np.cumsum([size_of(variable) for variable in variables])
    blocks = np.split(np.ascontiguousarray(rows.T), ends[:-1])
    return [
        cast(block, variable).reshape(*variable.type.shape, len(rows))
        for block, variable in zip(blocks, variables, strict=True)
    ]


def pilot_draws(scalar: Variable, count: int = 256) -> Floats:
    """Draws with a fixed seed, to show where the mass lies."""
    return Program([scalar]).columns(noise=Noise(count, np.random.default_rng(0)))[0]


def count_masses(scalar: Variable) -> tuple[Floats, Floats] | None:
    """The values and masses of an integer draw with fixed parameters."""
    log_mass = function_of(pm.logp, scalar)
    return None if log_mass is None else quantiles.count_masses(log_mass, pilot_draws(scalar))


def quantile_for(draw: Variable) -> Quantile | None:
    """The draw as a function of standard normals and of its node's input values."""
    if size_of(draw) > _MOST_INVERTED or is_scan(draw):
        return None
    if support_ndim(draw):
        return _dirichlet(draw) if family(draw) is Family.DIRICHLET else None
    inputs = dict.fromkeys(draw.owner.inputs)
    varying = [each for each in inputs if not (isinstance(each, Constant) or is_rng(each))]
    table = _from_standard_member(draw) or (None if varying else _tabulated(draw))
    return table or _from_pymc(draw, varying)


def transport_for(draw: Variable) -> Quantile | None:
    """As `quantile_for`, and also for counts with random parameters.

    Very large counts are drawn at random instead, so the scores may not decide them.
    """
    quantile = quantile_for(draw)
    if quantile is None and family(draw) in _MASS_RATIOS and size_of(draw) <= _MOST_INVERTED:
        return partial(_counts_by_recursion, draw)
    return quantile


def _counts_by_recursion(draw: Variable, normals: Floats, *inputs: Any) -> Floats:
    given = with_case_axis(parameters_of(draw), parameters_of(draw, inputs))
    scores, *parameters = (each.ravel() for each in np.broadcast_arrays(normals, *given))
    ratios = [np.array(each, dtype=float) for each in _MASS_RATIOS[family(draw)](*parameters)]
    counts = count_quantiles(scores, *ratios)
    too_wide = np.isnan(counts)
    if too_wide.any():  # PyMC draws these, seeded by the scores' last digits
        rng = np.random.default_rng(scores[too_wide][:4].view(np.uint64))
        counts[too_wide] = run_sampler(draw.owner.op, rng, [p[too_wide] for p in parameters], None)
    return counts.reshape(normals.shape)


def _from_standard_member(draw: Variable) -> Quantile | None:
    """A shift and a scaling of one table, where the draws differ in nothing else."""
    if family(draw) not in _LOCATION_SCALE:
        return None
    names = PARAMETER_NAMES[family(draw)]
    standard = []
    for name, stated in zip(names, parameters_of(draw), strict=True):
        if name in _STANDARD_VALUES:
            standard.append(_STANDARD_VALUES[name])
        elif isinstance(stated, Constant) and not np.ptp(stated.data):
            standard.append(float(stated.data.flat[0]))
        else:
            return None
    look_up = _standard_lookup(draw.owner.op, tuple(standard))
    if look_up is None:
        return None

    def quantile(normals: Floats, *inputs: Any) -> Floats:
        values = with_case_axis(parameters_of(draw), parameters_of(draw, inputs))
        given = dict(zip(names, values, strict=True))
        standard_draws = np.empty(normals.shape)
        look_up(normals.ravel(), standard_draws.ravel())
        scale = np.where(given["scale"] >= 0, given["scale"], np.nan)
        return given.get("mu", 0.0) + scale * standard_draws

    return quantile


@lru_cache(maxsize=256)
def _standard_lookup(op: Any, parameters: tuple[float, ...]) -> TableLookup | None:
    (scalar,) = fold([draw_with_parameters(op, list(map(np.float64, parameters)))])
    return _laplace_quantiles if family(scalar) is Family.LAPLACE else _table_lookup(scalar)


def _laplace_quantiles(scores: Floats, out: Floats) -> None:
    """Its kink would spoil a table."""
    np.copysign(quick_log(2 * normal_cdf(-np.abs(scores))), scores, out=out)


def _dirichlet(draw: Variable) -> Quantile | None:
    """Independent gammas, divided by their sum."""
    concentration = parameter(draw, "a")
    if not isinstance(concentration, Constant):
        return None
    gamma_quantile = _tabulated(fold([pm.Gamma.dist(concentration, 1, shape=draw.type.shape)])[0])
    if gamma_quantile is None:
        return None

    def quantile(normals: Floats, *_: Any) -> Floats:
        gammas = gamma_quantile(normals)
        return gammas / gammas.sum(axis=-2, keepdims=True)

    return quantile


def _tabulated(draw: Variable) -> Quantile | None:
    """A table costs 2 ns a value, where a gamma or beta inverse CDF costs 1,000."""
    lookups = []
    for position in range(size_of(draw)):
        scalar = element(draw, position)
        lookup = None if scalar is None else _table_lookup(scalar)
        if lookup is None:
            return None
        lookups.append(lookup)

    def quantile(normals: Floats, *_: Any) -> Floats:
        scores = normals.reshape(len(lookups), -1)
        values = np.empty(scores.shape)
        for look_up, row, out in zip(lookups, scores, values, strict=True):
            look_up(np.ascontiguousarray(row), out)
        return values.reshape(normals.shape)

    return quantile


def _table_lookup(scalar: Variable) -> TableLookup | None:
    if is_integer(scalar):
        counts = count_masses(scalar)
        if counts is None:
            return None
        values, masses = counts
        return quantiles.count_lookup(values[0], masses)
    log_density = function_of(pm.logp, scalar)
    if log_density is None:
        return None
    table = quantiles.continuous_table(log_density, pilot_draws(scalar))
    return None if table is None else partial(quantiles.interpolate, table)


def _from_pymc(draw: Variable, varying: list[Variable]) -> Quantile | None:
    level = TensorType("float64", draw.type.shape)()
    try:
        program = Program([quietly(pm.icdf, draw, level)], [level, *varying])
    except NotImplementedError:
        return None
    positions = [draw.owner.inputs.index(each) for each in varying]

    def quantile(normals: Floats, *values: Any) -> Floats:
        levels = np.clip(normal_cdf(normals), _SMALLEST_LEVEL, _LARGEST_LEVEL)
        return program(levels, *(values[position] for position in positions))[0]

    return quantile
