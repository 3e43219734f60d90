"""Reading Gaussian structure from a graph. Anything not visibly Gaussian is reported as not."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.scan.op import Scan

from bayessim.models.graph.internals import (
    Family,
    Variable,
    drawn_by,
    family,
    is_primitive,
    keeps_affine,
    operands,
    parameters_of,
    scalar_op,
)
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program, body_of
from bayessim.models.graph.variables import (
    draws_in,
    fixed_parameters,
    is_random,
    nearest_draws,
    size_of,
)
from bayessim.numerics.arrays import Floats
from bayessim.numerics.covariances import compact
from bayessim.numerics.mixtures import GaussianMixture

_NORMALS = (Family.NORMAL, Family.MV_NORMAL)
_MOST_LOADINGS = 2**25
_SINGULAR, _NEARLY_SINGULAR = 1e-13, 1e-5


def read(outputs: Sequence[Variable]) -> GaussianMixture | None:
    """The joint distribution of the outputs, if it is one Gaussian."""
    if len(outputs) == 1 and (direct := _direct(outputs[0])) is not None:
        return direct
    return read_given(outputs, [], [], np.zeros(1))


def read_given(
    outputs: Sequence[Variable],
    latents: Sequence[Variable],
    nodes: Sequence[Any],
    log_weights: Floats,
) -> GaussianMixture | None:
    """The mixture over `nodes`, if the outputs are Gaussian given those values of `latents`.

    Each latent's nodes lie along the last axis of its array.
    """
    bases = [_log_of(output) for output in outputs]
    visibly_not = any(is_primitive(base) and family(base) not in _NORMALS for base in bases)
    if visibly_not or not all(base.dtype == "float64" for base in bases):
        return None
    program = Program(bases, latents)
    if not _is_affine(program):
        return None
    count, width = program.probe(*(node[..., 0] for node in nodes)).used, sum(map(size_of, outputs))
    if not 0 < len(log_weights) * count * width <= _MOST_LOADINGS:
        return None
    # Steps far larger than any mean keep the subtraction below from costing digits.
    step = 2.0**80
    basis = np.tile(np.hstack([np.zeros((count, 1)), step * np.eye(count)]), len(log_weights))
    noise = Noise(basis.shape[1], np.random.default_rng(0), basis)
    images = program.columns(*(node.repeat(count + 1, axis=-1) for node in nodes), noise=noise)
    images = images.reshape(width, -1, count + 1).swapaxes(0, 1)
    means, loadings = images[:, :, 0], (images[:, :, 1:] - images[:, :, :1]) / step
    covariances = loadings @ loadings.swapaxes(1, 2)
    if (least := _least_eigenvalue(covariances)) <= _SINGULAR:
        return None
    rounding = width * np.finfo(float).eps / least if least < _NEARLY_SINGULAR else 0.0
    flags = [base is not output for base, output in zip(bases, outputs, strict=True)]
    logged = np.repeat(flags, [size_of(output) for output in outputs])
    return GaussianMixture(log_weights, means.copy(), compact(covariances), logged, rounding)


def non_gaussian_draws(outputs: Sequence[Variable]) -> list[Variable]:
    """The nearest draws that are not normal, if they are independent of those that are."""
    others = [draw for draw in draws_in(outputs) if not _is_normal(draw)]
    normals = draws_in(outputs, stop=others)
    if set(outputs) & set(others) or set(normals) & set(draws_in(others)):
        return []
    reached = nearest_draws([*outputs, *(i for normal in normals for i in normal.owner.inputs)])
    return [draw for draw in others if draw in reached]


def _is_normal(draw: Variable) -> bool:
    if isinstance(draw.owner.op, Scan):
        body = body_of(draw.owner)
        return _is_affine(body, body.inputs)
    return family(draw) in _NORMALS


def _direct(output: Variable) -> GaussianMixture | None:
    kind, parameters = family(output), fixed_parameters(output)
    if parameters is None or kind not in (Family.NORMAL, Family.LOG_NORMAL, Family.MV_NORMAL):
        return None
    mean, spread = (np.asarray(parameter, dtype=float) for parameter in parameters)
    if kind is not Family.MV_NORMAL:
        covariances = np.broadcast_to(spread**2, output.type.shape).reshape(1, -1)
    elif output.ndim == 1:
        covariances = compact((spread + spread.T)[None] / 2)
    else:
        return None
    means = np.broadcast_to(mean, output.type.shape).reshape(1, -1)
    return GaussianMixture(
        np.zeros(1), means, covariances, np.full(means.size, kind is Family.LOG_NORMAL)
    )


def _log_of(output: Variable) -> Variable:
    """log(output) where that is already in the graph, or else the output itself."""
    return operands(output)[0] if isinstance(scalar_op(output), ps.Exp) else output


def _least_eigenvalue(covariances: Floats) -> float:
    """Of the correlation matrices; zero where there are none."""
    scales = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    if not (np.isfinite(covariances).all() and scales.all()):
        return 0.0
    correlations = covariances / scales[:, :, None] / scales[:, None, :]
    return float(np.linalg.eigvalsh(correlations).min())


def _is_affine(program: Program, noisy_inputs: Sequence[Variable] = ()) -> bool:
    """Whether every output is an affine function of normal draws, given the other inputs."""
    noisy = set(noisy_inputs)
    for node in program.nodes:
        flags = [i in noisy for i in node.inputs]
        if isinstance(node.op, Scan):
            body = body_of(node)
            if not _is_affine(body, body.inputs):
                return False
        elif any(map(is_random, node.outputs)):
            draw = drawn_by(node)
            if family(draw) not in _NORMALS:
                return False
            _mean, spread = parameters_of(draw)
            if spread in noisy:
                return False
        elif not any(flags):
            continue
        elif not keeps_affine(node, flags):
            return False
        noisy.update(node.outputs)
    return True
