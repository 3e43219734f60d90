"""Random variables, drawn for many cases at once.

A draw is made in the first of these ways that applies:
- by a formula on the noise, for the commonest families;
- by its inverse CDF, when the noise carries quasi-random normals;
- by a sampler of our own, for the gamma, Student's t, Laplace, urns, truncations and LKJ families;
- by PyMC's own sampler.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size
from pytensor.compile.mode import Mode
from pytensor.graph import Apply, Constant
from scipy.special import log_ndtr, ndtri

from bayessim.core import InputError
from bayessim.models.graph import linear_algebra
from bayessim.models.graph.batches import Step, is_batched, with_case_axis
from bayessim.models.graph.internals import (
    Family,
    Variable,
    distribution_name,
    drawn_by,
    family,
    family_of_operation,
    is_primitive,
    is_rng,
    parameter,
    parameters_of,
    run_sampler,
    truncation_of,
)
from bayessim.models.graph.log_densities import LOG_DENSITIES
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.operations import Irregular, case_by_case
from bayessim.models.graph.variables import components_in, draws_in, with_streams
from bayessim.numerics import urns
from bayessim.numerics.affine import affine
from bayessim.numerics.arrays import log_sum
from bayessim.numerics.exponentials import quick_exp, quick_log
from bayessim.numerics.normals import normal_cdf
from bayessim.numerics.variates import standard_gammas, standard_normals, standard_uniforms

type Quantile = Callable[..., Any]  # (normals, *the node's input values) -> draws

_MOST_COMPARED_LEVELS = 16  # with more, a binary search is quicker
_COUNTS = (Family.POISSON, Family.BINOMIAL, Family.NEGATIVE_BINOMIAL)
_TRIES_BEFORE_LISTING, _LISTED_COUNTS, _NEGLIGIBLE_MASS = 32, 64, 1e-14


def step_for(node: Apply, quantile_for: Callable[[Variable], Quantile | None]) -> Step:
    """A function (noise, *input values) -> output values."""
    draw = drawn_by(node)
    formula = _formula_for(draw)
    quantile = cache(partial(quantile_for, draw))

    def values(noise: Noise, inputs: Sequence[Any]) -> Any:
        if formula is not None:
            parameters = with_case_axis(parameters_of(draw), parameters_of(draw, inputs))
            return formula(noise, draw.type.shape, *parameters)
        inverse_cdf = quantile() if noise.inverts else None
        if inverse_cdf is not None:
            return inverse_cdf(noise.normals(draw.type.shape), *inputs)
        noise.complete = False
        if _has_own_sampler(draw, inputs):
            parameters = with_case_axis(parameters_of(draw), parameters_of(draw, inputs))
            return _SAMPLERS[family(draw)](noise.rng, (*draw.type.shape, noise.count), *parameters)
        if draws_from_urn(node):
            return _from_urn(draw, noise, inputs)
        if family(draw) is Family.TRUNCATED:
            return _by_rejection(draw, noise, inputs)
        if family(draw) in (Family.LKJ_CORR, Family.LKJ_CHOLESKY_COV):
            return _lkj(draw, noise, inputs)
        if not is_primitive(draw):
            return by_pymc(node, noise)
        return _by_sampler(node.op, draw, noise, parameters_of(draw), parameters_of(draw, inputs))

    def step(noise: Noise, *inputs: Any) -> list[Any]:
        drawn = np.asarray(values(noise, inputs), dtype=draw.dtype)
        return [drawn if output is draw else None for output in node.outputs]

    return step


def _formula_for(draw: Variable) -> Step | None:
    """A function (noise, shape, *parameters) that is both a sampler and an inverse CDF."""
    if family(draw) is not Family.MV_NORMAL:
        return _FORMULAS.get(family(draw))
    covariance = parameter(draw, "cov")
    fixed_factor = np.linalg.cholesky(covariance.data) if isinstance(covariance, Constant) else None
    return partial(_multivariate_normal, fixed_factor)


def _normal(noise: Noise, shape: Sequence[int], mean: Any, scale: Any) -> Any:
    values = noise.normals(shape)
    values = np.multiply(values, scale, out=None if noise.inverts else values)  # Sobol's are shared
    values += mean
    return values


def _log_normal(noise: Noise, shape: Sequence[int], mean: Any, scale: Any) -> Any:
    return quick_exp(_normal(noise, shape, mean, scale))


def _multivariate_normal(
    fixed_factor: Any, noise: Noise, shape: Sequence[int], mean: Any, covariance: Any
) -> Any:
    if fixed_factor is not None and mean.shape == (*shape, 1) and len(shape) == 1:
        return affine(fixed_factor, noise.normals(shape), mean[:, 0], triangular=True)
    if fixed_factor is not None:
        values = fixed_factor @ noise.normals(shape)
    else:
        factors = linear_algebra.cholesky(covariance)
        values = np.einsum("...ijn,...jn->...in", factors, noise.normals(shape))
    values += mean
    return values


def _uniforms(noise: Noise, shape: Sequence[int]) -> Any:
    if noise.inverts:
        return normal_cdf(noise.normals(shape))
    return standard_uniforms((*shape, noise.count), noise.rng)


def _unit_weibull(noise: Noise, shape: Sequence[int], power: Any) -> Any:
    if noise.inverts:
        return (-log_ndtr(-noise.normals(shape))) ** (1 / power)
    return noise.rng.standard_exponential((*shape, noise.count)) ** (1 / power)


def _bernoulli(noise: Noise, shape: Sequence[int], probability: Any) -> Any:
    if noise.inverts and probability.shape[-1] == 1:  # one threshold serves every case
        return noise.normals(shape) >= -ndtri(np.clip(probability.astype(float), 0, 1))
    return _uniforms(noise, shape) >= 1 - probability


def categorical(noise: Noise, shape: Sequence[int], probabilities: Any) -> Any:
    """Levels (*shape, cases), from probabilities (..., levels, cases or 1)."""
    uniforms = _uniforms(noise, shape)
    level_count = probabilities.shape[-2]
    is_one_table = probabilities.size == level_count
    if is_one_table and level_count > _MOST_COMPARED_LEVELS:
        return np.searchsorted(np.cumsum(probabilities)[:-1], uniforms, side="right")
    levels = np.zeros(uniforms.shape, dtype=np.int64)
    cumulative = 0.0
    for level in range(level_count - 1):
        cumulative = cumulative + probabilities[..., level, :]
        levels += uniforms >= cumulative
    return levels


_FORMULAS: dict[Family, Step] = {
    Family.NORMAL: _normal,
    Family.LOG_NORMAL: _log_normal,
    Family.CATEGORICAL: categorical,
    Family.UNIT_WEIBULL: _unit_weibull,
    Family.BERNOULLI: _bernoulli,
}


def _gamma(rng: np.random.Generator, shape: tuple[int, ...], alpha: Any, scale: Any) -> Any:
    values = standard_gammas(alpha, shape, rng)
    values *= scale
    return values


def _student_t(
    rng: np.random.Generator, shape: tuple[int, ...], freedom: Any, centre: Any, scale: Any
) -> Any:
    freedom = freedom.astype(float)
    precisions = _gamma(rng, shape, freedom / 2, 2 / freedom)
    return centre + scale * standard_normals(shape, rng) / np.sqrt(precisions)


def _laplace(rng: np.random.Generator, shape: tuple[int, ...], centre: Any, scale: Any) -> Any:
    """The difference of two exponentials."""
    return centre + scale * quick_log(standard_uniforms(shape, rng) / standard_uniforms(shape, rng))


_SAMPLERS: dict[Family, Step] = {
    Family.GAMMA: _gamma,
    Family.STUDENT_T: _student_t,
    Family.LAPLACE: _laplace,
}


def _has_own_sampler(draw: Variable, inputs: Sequence[Any]) -> bool:
    """Parameters out of range are left to PyMC's sampler, which names the fault."""
    if family(draw) not in _SAMPLERS:
        return False
    first, *_, scale = parameters_of(draw, inputs)
    positive = [scale] if family(draw) is Family.LAPLACE else [first, scale]
    return all(np.all((each > 0) & (each < np.inf)) for each in positive)


def _by_sampler(
    op: Any, draw: Variable, noise: Noise, parameters: Sequence[Variable], values: Sequence[Any]
) -> Any:
    """By the sampler of a primitive operation, which wants the cases on the first axis."""
    name = draw.name or distribution_name(draw)
    size = draw.type.shape[: draw.ndim - op.ndim_supp]
    cases_first = [  # copies, since SciPy cannot broadcast every view
        np.array(np.moveaxis(value, -1, 0) if is_batched(value, variable) else value)
        for value, variable in zip(values, parameters, strict=True)
    ]
    try:
        drawn = np.asarray(run_sampler(op, noise.rng, cases_first, (noise.count, *size)))
        if drawn.shape == (noise.count, *draw.type.shape):
            return np.ascontiguousarray(np.moveaxis(drawn, 0, -1))
    except NotImplementedError:
        raise InputError(f"{name} cannot be drawn; give it `random=` or `dist=`.") from None
    except (TypeError, ValueError) as error:
        if family(draw) not in (Family.CUSTOM, Family.SIMULATOR):
            raise InputError(f"{name} cannot be drawn: {error}") from error

    # A user's function need not understand a batch.
    def one_case(*case: Any) -> list[Any]:
        return [np.reshape(run_sampler(op, noise.rng, case, size or None), draw.type.shape)]

    return case_by_case(one_case, parameters, values, noise.count)[0]


def draws_from_urn(node: Apply) -> bool:
    """Whether it counts fewer draws than it has levels. NumPy would draw a binomial for each."""
    kind = family_of_operation(node.op)
    if kind not in (Family.MULTINOMIAL, Family.DIRICHLET_MULTINOMIAL):
        return False
    draw = drawn_by(node)
    trials = parameter(draw, "n")
    if draw.ndim != 1 or draw.type.shape == (None,) or not isinstance(trials, Constant):
        return False
    is_fixed = kind is Family.MULTINOMIAL or isinstance(parameter(draw, "a"), Constant)
    return is_fixed and int(trials.data) < draw.type.shape[0]


def _from_urn(draw: Variable, noise: Noise, inputs: Sequence[Any]) -> Any:
    trials = int(parameter(draw, "n", inputs))
    if family(draw) is Family.DIRICHLET_MULTINOMIAL:
        weights = np.asarray(parameter(draw, "a", inputs), dtype=float)
        return urns.dirichlet_multinomial(trials, weights, noise.count, noise.rng)
    (chances,) = with_case_axis([parameter(draw, "p")], [parameter(draw, "p", inputs)])
    return urns.multinomial(trials, chances, noise.count, noise.rng)


def _lkj(draw: Variable, noise: Noise, inputs: Sequence[Any]) -> Any:
    """By the onion method of Lewandowski, Kurowicka and Joe (2009), as in PyMC.

    PyMC's own loop changes shape at each step, and so cannot be batched.
    """
    order, eta = int(parameter(draw, "n", inputs)), parameter(draw, "eta", inputs)
    is_packed = family(draw) is Family.LKJ_CHOLESKY_COV
    batch = draw.type.shape[:-1] if is_packed else draw.type.shape[:-2]
    cases = (*batch, noise.count)
    factor = np.zeros((order, order, *cases))
    factor[0, 0] = 1
    for row in range(1, order):
        off_diagonal = noise.rng.beta(row / 2, eta + (order - 1 - row) / 2, cases)
        direction = noise.rng.standard_normal((row, *cases))
        factor[row, :row] = direction * np.sqrt(off_diagonal / np.square(direction).sum(axis=0))
        factor[row, row] = np.sqrt(1 - off_diagonal)
    factor = np.moveaxis(factor, (0, 1), (-3, -2))
    if not is_packed:
        return factor
    (deviations,) = with_case_axis([parameter(draw, "sd")], [parameter(draw, "sd", inputs)])
    rows, columns = np.tril_indices(order)
    return factor[..., rows, columns, :] * deviations[..., rows, :]


def by_pymc(node: Apply, noise: Noise) -> Any:
    """By `pm.draw`, for a composite distribution whose own graph cannot be batched."""
    draw = drawn_by(node)
    random_parents = set(draws_in([draw])) - components_in([draw]) - {draw}
    has_given_input = any(
        not (each.owner or is_rng(each) or isinstance(each, Constant)) for each in node.inputs
    )
    if random_parents or has_given_input:
        name = draw.name or distribution_name(draw)
        raise Irregular(f"{name} can be drawn only with fixed parameters.")
    batch = change_dist_size(with_streams([draw])[0], (noise.count,), expand=True)
    drawn = pm.draw(batch, random_seed=noise.rng, mode=Mode(linker="py", optimizer=None))
    return np.moveaxis(drawn, 0, -1)


def _by_rejection(draw: Variable, noise: Noise, inputs: Sequence[Any]) -> Any:
    """Draw from the base distribution again for the cases that still have an element outside."""
    stated, given = truncation_of(draw), truncation_of(draw, inputs)
    bounds = with_case_axis([stated.lower, stated.upper], [given.lower, given.upper])
    result = np.empty((*draw.type.shape, noise.count), dtype=draw.dtype)
    unfilled = np.ones(result.shape, dtype=bool)
    cases = np.arange(noise.count)
    for tries in range(stated.most_rejections):
        values = [
            value[..., cases] if is_batched(value, variable) else value
            for value, variable in zip(given.parameters, stated.parameters, strict=True)
        ]
        lower, upper = (bound if bound.shape[-1] == 1 else bound[..., cases] for bound in bounds)
        retry = Noise(len(cases), noise.rng)
        proposed = _by_sampler(stated.base, draw, retry, stated.parameters, values)
        if tries == _TRIES_BEFORE_LISTING and family_of_operation(stated.base) in _COUNTS:
            parameters = with_case_axis(stated.parameters, values)
            proposed = _from_upper_tail(stated.base, proposed, parameters, lower, upper, noise.rng)
        wanted = unfilled[..., cases]
        result[..., cases] = np.where(wanted, proposed, result[..., cases])
        rejected = wanted & ((proposed < lower) | (proposed > upper))
        unfilled[..., cases] = rejected
        cases = cases[rejected.reshape(-1, len(cases)).any(axis=0)]
        if not len(cases):
            return result
    raise InputError(f"{draw.name or 'A Truncated'} keeps too little of its mass to be drawn.")


def _from_upper_tail(
    op: Any, proposed: Any, parameters: Sequence[Any], lower: Any, upper: Any, rng: Any
) -> Any:
    """Counts drawn from the masses that start at `lower`, as a hurdle with a tiny mean needs.

    The `proposed` ones are kept where those masses are not all that matter.
    """
    first = np.broadcast_to(np.ceil(np.maximum(lower, 0)), proposed.shape).astype(np.int64)
    counts = np.add.outer(np.arange(_LISTED_COUNTS), first)
    logs = LOG_DENSITIES[family_of_operation(op)](counts, *parameters)
    logs[counts > upper] = -np.inf
    masses = np.exp(logs - log_sum(logs, axis=0))
    listed = first + (masses.cumsum(axis=0)[:-1] < rng.random(proposed.shape)).sum(axis=0)
    return np.where(masses[-1] < _NEGLIGIBLE_MASS, listed, proposed)
