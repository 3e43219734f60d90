"""The values that discrete variables can take."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.scalar as ps
from pytensor.graph import Constant

from bayessim.models.graph.internals import (
    Family,
    Variable,
    copies_elements,
    family,
    is_indexing,
    is_sum,
    operands,
    parameter,
    scalar_op,
    support_ndim,
)
from bayessim.models.graph.log_densities import has_formula, log_density_of
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import (
    components_in,
    draws_in,
    finite_values,
    is_integer,
    is_random,
    nodes_above,
    size_of,
)
from bayessim.numerics.arrays import Floats

_PILOT_VALUES, _PILOT_CASES = 2**21, (2**12, 2**15)
_TAIL_LEVELS = (1 / 64, 1 / 2048)


class Counts(NamedTuple):
    values: range
    missed: float  # the chance that some element lies outside them


def discrete_latents(outputs: Sequence[Variable], terms: Sequence[Variable] = ()) -> list[Variable]:
    """The hidden draws of whole numbers, parents first."""
    draws = draws_in([*outputs, *terms])
    not_hidden = {*outputs, *components_in(draws)}
    return [draw for draw in draws if is_integer(draw) and draw not in not_hidden]


def listed_values(variable: Variable) -> Floats | None:
    """Sorted values that include all an element can take, or None if there is no finite list."""
    values = finite_values(variable)
    if values is not None or not is_integer(variable):
        return values
    low, high = _bounds(variable)
    return np.arange(low, high + 1, dtype=float) if high - low < 2**16 else None


def joint_states(latents: Sequence[Variable]) -> float:
    """How many combinations of values some discrete latents have; infinite if one is a count."""
    log_count = 0.0
    for latent in latents:
        values = finite_values(latent)
        log_count += math.inf if values is None else size_of(latent) * math.log(len(values))
    return round(math.exp(log_count)) if log_count < 100 else math.inf


def all_combinations(latents: Sequence[Variable]) -> list[Floats]:
    """Each finite latent's value (*shape, combinations) in every combination of all."""
    axes = [finite_values(latent) for latent in latents for _ in range(size_of(latent))]
    columns = np.array(list(product(*axes))).T  # type: ignore[arg-type]
    blocks = np.split(columns, np.cumsum([size_of(latent) for latent in latents])[:-1])
    return [
        block.reshape(*latent.type.shape, -1).astype(latent.dtype)
        for block, latent in zip(blocks, latents, strict=True)
    ]


def log_mass_of(latents: Sequence[Variable], values: Sequence[Floats]) -> Floats:
    """The joint log mass of latents that have no other parents, at values (*shape, n)."""
    stand_ins = [latent.type() for latent in latents]
    terms = [
        log_density_of(latent, value)
        if has_formula(latent)
        else pm.logp(latent, value, warn_rvs=False)
        for latent, value in zip(latents, stand_ins, strict=True)
    ]
    program = Program(terms, [*stand_ins, *latents])
    noise = Noise(values[0].shape[-1], np.random.default_rng(0))
    return np.fmax(program.columns(*values, *values, noise=noise).sum(axis=0), -np.inf)


def counts_of(latents: Sequence[Variable], stretch: float = 1) -> list[Counts]:
    """The values to sum each latent over. A count goes `stretch` spreads past its draws."""
    listed = [listed_values(latent) for latent in latents]
    unbounded = [latent for latent, values in zip(latents, listed, strict=True) if values is None]
    pilots = {}
    if unbounded:
        cases = int(np.clip(_PILOT_VALUES // sum(map(size_of, unbounded)), *_PILOT_CASES))
        drawn = Program(unbounded)(noise=Noise(cases, np.random.default_rng(0)))
        pilots = dict(zip(unbounded, drawn, strict=True))
    return [
        _beyond(pilots[latent].reshape(size_of(latent), -1), stretch)
        if values is None
        else Counts(range(int(values[0]), int(values[-1]) + 1), 0.0)
        for latent, values in zip(latents, listed, strict=True)
    ]


def is_summable(latent: Variable) -> bool:
    """Whether each element of a discrete latent has a factor of its own."""
    return not support_ndim(latent)


def _beyond(pilot: Floats, stretch: float) -> Counts:
    low, high = int(pilot.min()), int(pilot.max())
    margin = round(stretch * (high - low + 8))
    values = range(low - margin if low < 0 else max(low - margin, 0), high + margin + 1)
    # The tail is continued as a power law, which overstates that of any usual count.
    largest = pilot.max(axis=0)
    centre = np.median(largest) - 1
    near, far = np.quantile(largest, 1 - np.array(_TAIL_LEVELS)) - centre
    power = math.log(_TAIL_LEVELS[0] / _TAIL_LEVELS[1]) / math.log((far + 0.5) / near)
    return Counts(values, _TAIL_LEVELS[1] * (far / (values[-1] - centre)) ** power)


def _bounds(variable: Variable) -> tuple[float, float]:
    """The least and greatest values of a function of finite variables, by interval arithmetic."""
    known: dict[Variable, tuple[float, float]] = {}

    def bounds(each: Variable) -> tuple[float, float]:
        if isinstance(each, Constant):
            return float(each.data.min()), float(each.data.max())
        return known.get(each, (-math.inf, math.inf))

    for node in nodes_above([variable]):
        result = node.outputs[-1]
        if not hasattr(result, "dtype"):
            continue
        values = finite_values(result)
        if values is not None:
            known[result] = values[0], values[-1]
        elif family(result) is Family.BINOMIAL:
            known[result] = 0, bounds(parameter(result, "n"))[1]
        elif is_sum(result):
            (summed,) = node.inputs
            terms = size_of(summed) // size_of(result)
            low, high = bounds(summed)
            known[result] = terms * low, terms * high
        elif copies_elements(result) and not is_random(result):
            first, *_ = node.inputs
            sources = [first] if is_indexing(result) else node.inputs
            known[result] = _hull([bounds(each) for each in sources])
        elif scalar_op(result) is not None:
            known[result] = _elementwise(scalar_op(result), list(map(bounds, operands(result))))
    return bounds(variable)


def _hull(intervals: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def _elementwise(scalar: object, inputs: list[tuple[float, float]]) -> tuple[float, float]:
    if isinstance(scalar, ps.Switch):
        return _hull(inputs[1:])
    if isinstance(scalar, ps.Maximum | ps.Minimum | ps.Clip):
        return _hull(inputs)
    if isinstance(scalar, ps.OR | ps.AND | ps.XOR) and _hull([*inputs, (0, 1)]) == (0, 1):
        return 0, 1
    if isinstance(scalar, ps.Add | ps.Sub | ps.Mul | ps.Neg) and np.isfinite(inputs).all():
        corners = [scalar.impl(*corner) for corner in product(*inputs)]
        return min(corners), max(corners)
    return -math.inf, math.inf
