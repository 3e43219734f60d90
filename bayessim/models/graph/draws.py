"""Random variables, drawn for many cases at once: by PyMC's sampler or by inverse CDF."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size
from pytensor.compile.mode import Mode
from pytensor.graph import Apply, Constant
from scipy.special import log_ndtr, ndtr

from bayessim.core import InputError
from bayessim.models.graph import linear_algebra
from bayessim.models.graph.batches import Step, is_batched
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.operations import Irregular, case_by_case
from bayessim.models.graph.variables import (
    components_in,
    draws_in,
    family,
    is_plain,
    is_random,
    is_rng,
    with_streams,
)

type Quantile = Callable[..., Any]  # (normals, *parameters) -> draws


def step_for(node: Apply, quantile_for: Callable[[Any], Quantile | None]) -> Step:
    """A function (noise, *input values) -> output values."""
    draw = next(out for out in node.outputs if not is_rng(out))
    kind = family(draw)
    quantile = cache(lambda: quantile_for(draw))

    fixed_factor = None
    if kind == "MvNormalRV" and isinstance(node.inputs[3], Constant):
        fixed_factor = np.linalg.cholesky(node.inputs[3].data)

    def values(noise: Noise, inputs: Sequence[Any]) -> Any:
        if kind == "MvNormalRV":
            return _multivariate_normal(
                noise, draw.type.shape, fixed_factor, *_with_case_axis(node, inputs)
            )
        if kind in _ALWAYS_BUILT_FROM_NOISE:
            parameters = _with_case_axis(node, inputs)
            return _ALWAYS_BUILT_FROM_NOISE[kind](noise, draw.type.shape, *parameters)
        if noise.inverts and (invert := quantile()):
            return invert(noise.normals(draw.type.shape), *inputs)
        noise.complete = False
        if kind == "TruncatedRV":
            return _by_rejection(node, noise, inputs)
        if kind in ("LKJCorrRV", "_LKJCholeskyCovRV"):
            return _lkj(node, noise, inputs)
        if not is_plain(draw):
            return by_pymc(node, noise)
        return _by_sampler(node.op, node, draw, noise, inputs[2:])

    def step(noise: Noise, *inputs: Any) -> list[Any]:
        drawn = np.asarray(values(noise, inputs), dtype=draw.dtype)
        return [drawn if out is draw else None for out in node.outputs]

    return step


def _with_case_axis(node: Apply, inputs: Sequence[Any]) -> list[Any]:
    pairs = zip(inputs[2:], node.inputs[2:], strict=True)
    return [value if is_batched(value, var) else value[..., None] for value, var in pairs]


def _normal(noise: Noise, shape: Sequence[int], mean: Any, scale: Any) -> Any:
    values = noise.normals(shape) * scale
    values += mean
    return values


def _multivariate_normal(
    noise: Noise, shape: Sequence[int], fixed_factor: Any, mean: Any, covariance: Any
) -> Any:
    if fixed_factor is not None:
        values = fixed_factor @ noise.normals(shape)
    else:
        factors = linear_algebra.cholesky(covariance)
        values = np.einsum("...ijn,...jn->...in", factors, noise.normals(shape))
    values += mean
    return values


def _uniforms(noise: Noise, shape: Sequence[int]) -> Any:
    return ndtr(noise.normals(shape)) if noise.inverts else noise.rng.random((*shape, noise.count))


def _weibull(noise: Noise, shape: Sequence[int], power: Any) -> Any:
    if noise.inverts:
        return (-log_ndtr(-noise.normals(shape))) ** (1 / power)
    return noise.rng.standard_exponential((*shape, noise.count)) ** (1 / power)


def _bernoulli(noise: Noise, shape: Sequence[int], probability: Any) -> Any:
    return _uniforms(noise, shape) >= 1 - probability


def categorical(noise: Noise, shape: Sequence[int], probabilities: Any) -> Any:
    uniforms = _uniforms(noise, shape)
    if probabilities.size == probabilities.shape[-2] > 16:
        return np.searchsorted(np.cumsum(probabilities)[:-1], uniforms, side="right")
    levels, total = np.zeros(uniforms.shape, dtype=np.int64), 0.0
    for level in range(probabilities.shape[-2] - 1):
        total = total + probabilities[..., level, :]
        levels += uniforms >= total
    return levels


# For these families the sampler is the inverse CDF, so one formula serves both.
_ALWAYS_BUILT_FROM_NOISE: dict[str, Step] = {
    "NormalRV": _normal,
    "LogNormalRV": lambda *arguments: np.exp(_normal(*arguments)),
    "CategoricalRV": categorical,
    "WeibullRV": _weibull,
    "BernoulliRV": _bernoulli,
}


def _by_sampler(op: Any, node: Apply, draw: Any, noise: Noise, values: Sequence[Any]) -> Any:
    """PyMC's sampler, which wants the cases on the first axis."""
    variables = node.inputs[2 : 2 + len(values)]
    size = draw.type.shape[: draw.ndim - op.ndim_supp]
    parameters = [  # copies, since SciPy cannot broadcast every view
        np.array(np.moveaxis(value, -1, 0) if is_batched(value, var) else value)
        for value, var in zip(values, variables, strict=True)
    ]
    custom = family(draw).startswith("CustomDist")
    try:
        drawn = np.asarray(op.rng_fn(noise.rng, *parameters, (noise.count, *size)))
    except NotImplementedError:
        name = draw.name or "A CustomDist"
        raise InputError(f"{name} cannot be drawn; give it `random=` or `dist=`.") from None
    except (TypeError, ValueError) as error:
        if not custom:
            raise InputError(f"{draw.name or family(draw)} cannot be drawn: {error}") from error
        drawn = np.empty(0)
    if drawn.shape == (noise.count, *draw.type.shape):
        return np.ascontiguousarray(np.moveaxis(drawn, 0, -1))
    # A user's `random` function need not understand a batch.
    counter = np.zeros(noise.count)
    return case_by_case(
        node,
        (counter, None, *values),
        lambda _, __, *case: [
            np.reshape(op.rng_fn(noise.rng, *case, size or None), draw.type.shape)
        ],
    )[0]


def _lkj(node: Apply, noise: Noise, inputs: Sequence[Any]) -> Any:
    """PyMC's onion method, whose own loop changes shape at each step and so cannot be batched."""
    shape, packed = node.outputs[1].type.shape, family(node.outputs[1]) != "LKJCorrRV"
    n, eta = inputs[1:3] if packed else inputs[2:]
    n, cases = int(n), (*shape[: -1 if packed else -2], noise.count)
    factor = np.zeros((n, n, *cases))
    factor[0, 0] = 1
    for row in range(1, n):
        share = noise.rng.beta(row / 2, eta + (n - 1 - row) / 2, cases)
        direction = noise.rng.standard_normal((row, *cases))
        factor[row, :row] = direction * np.sqrt(share / np.square(direction).sum(axis=0))
        factor[row, row] = np.sqrt(1 - share)
    factor = np.moveaxis(factor, (0, 1), (-3, -2))
    if not packed:
        return factor
    rows, columns = np.tril_indices(n)
    return factor[..., rows, columns, :] * _with_case_axis(node, inputs)[1][..., rows, :]


def by_pymc(node: Apply, noise: Noise) -> Any:
    """A batch of a distribution whose own graph is irregular."""
    draw = next(filter(is_random, node.outputs))
    parents = draws_in([draw])[:-1]
    if set(parents) - components_in([draw]) or not all(
        i.owner or is_rng(i) or isinstance(i, Constant) for i in node.inputs
    ):
        raise Irregular(f"{draw.name or family(draw)} can be drawn only with fixed parameters.")
    batch = change_dist_size(with_streams([draw])[0], (noise.count,), expand=True)
    drawn = pm.draw(batch, random_seed=noise.rng, mode=Mode(linker="py", optimizer=None))
    return np.moveaxis(drawn, 0, -1)


def _by_rejection(node: Apply, noise: Noise, inputs: Sequence[Any]) -> Any:
    draw, base = node.outputs[0], node.op.base_rv_op
    *values, low, high = inputs[2:]
    *_, low, high = _with_case_axis(node, inputs)
    result = np.empty((*draw.type.shape, noise.count), dtype=draw.dtype)
    missing = np.ones(result.shape, dtype=bool)
    cases = np.arange(noise.count)
    for _ in range(node.op.max_n_steps):
        pairs = zip(values, node.inputs[2:-2], strict=True)
        subset = [value[..., cases] if is_batched(value, var) else value for value, var in pairs]
        tried = _by_sampler(base, node, draw, Noise(len(cases), noise.rng), subset)
        lows, highs = (b if b.shape[-1] == 1 else b[..., cases] for b in (low, high))
        wanted = missing[..., cases]
        result[..., cases] = np.where(wanted, tried, result[..., cases])
        missing[..., cases] = wanted = wanted & ((tried < lows) | (tried > highs))
        cases = cases[wanted.reshape(-1, len(cases)).any(axis=0)]
        if not len(cases):
            return result
    raise InputError(f"{draw.name or 'A Truncated'} keeps too little of its mass to be drawn.")
