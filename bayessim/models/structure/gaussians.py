"""Reading linear-Gaussian structure from a graph.

If every operation between some normal draws and the outputs is affine, the outputs are jointly
normal. Running the graph on zero and on each unit vector of noise then gives their mean and their
loadings. Anything that is not visibly Gaussian is reported as not.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.scalar as ps

from bayessim.models.graph.internals import (
    Family,
    Variable,
    drawn_by,
    family,
    is_primitive,
    is_scan,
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
from bayessim.numerics.arrays import Bools, Floats, log
from bayessim.numerics.covariances import compact
from bayessim.numerics.envelopes import Envelope
from bayessim.numerics.mixtures import GaussianMixture

_NORMALS = (Family.NORMAL, Family.MV_NORMAL)
_MOST_LOADINGS = 2**25
_MOST_DECOMPOSED = 16
_VALUES_PER_RUN = 2**18
_SINGULAR, _NEARLY_SINGULAR = 1e-13, 1e-5
# Noise far larger than any mean keeps the subtraction of that mean from costing digits.
_UNIT_OF_NOISE = 2.0**80


class ConditionalGaussian:
    """Outputs that are jointly normal, or log-normal, once some latents are given.

    Values of the latents lie along the last axes of their arrays.
    """

    def __init__(self, program: Program, latents: Sequence[Variable], logged: Bools) -> None:
        self.program = program  # from the latents to the outputs, or to their logs
        self.latents = latents
        self.logged = logged
        self.width = len(logged)
        drawn = Program(latents)(noise=Noise(2, np.random.default_rng(0)))
        self.examples = [Program.with_cases(*pair, 2) for pair in zip(drawn, latents, strict=True)]
        arrays = [node.outputs[-1] for node in program.nodes]
        sizes = [size_of(each) for each in arrays if hasattr(each.type, "shape")]
        self._largest_array = max([self.width, *sizes])
        self.normals = program.probe(*self.examples).used

    def mixture(self, nodes: Sequence[Any], log_weights: Floats) -> GaussianMixture | None:
        """None if it is too large, or if a covariance is singular."""
        if not 0 < len(log_weights) * self.normals * self.width <= _MOST_LOADINGS:
            return None
        blocks = [self._moments(*block) for block in self._blocks(nodes, len(log_weights))]
        means, covariances = map(np.concatenate, zip(*blocks, strict=True))
        covariances = compact(covariances)
        least = _least_eigenvalue(covariances)
        if least <= _SINGULAR:
            return None
        rounding = self.width * np.finfo(float).eps / least if least < _NEARLY_SINGULAR else 0.0
        return GaussianMixture(log_weights, means, covariances, self.logged, rounding)

    def log_density(self, points: Floats, latents: Sequence[Any]) -> Floats:
        """At points (d, n), each with its own values of the latents."""
        points = np.where(self.logged[:, None], log(np.maximum(points, 0)), points)
        logs = -points[self.logged].sum(axis=0) - self.width * math.log(2 * math.pi) / 2
        envelope = Envelope(np.zeros(self.width, dtype=np.intp))
        rows, columns = np.tril_indices(self.width)
        start = 0
        for values, count in self._blocks(latents, points.shape[1]):
            means, covariances = self._moments(values, count)
            factors = envelope.factorise(np.ascontiguousarray(covariances[:, rows, columns].T))
            scores = envelope.solve(factors, points[:, start : start + count] - means.T)
            log_scales = log(factors[envelope.diagonal]).sum(axis=0)
            logs[start : start + count] -= np.square(scores).sum(axis=0) / 2 + log_scales
            start += count
        return logs

    def _blocks(self, latents: Sequence[Any], count: int) -> list[tuple[list[Any], int]]:
        values_per_case = (self.normals + 1) * max(self._largest_array, self.normals)
        # A large matrix, such as a kernel's, is better factorised once than for each unit vector.
        step = 1 if values_per_case > _VALUES_PER_RUN / 8 else _VALUES_PER_RUN // values_per_case
        return [
            ([values[..., start : start + step] for values in latents], min(step, count - start))
            for start in range(0, count, step)
        ]

    def _moments(self, latents: Sequence[Any], count: int) -> tuple[Floats, Floats]:
        """The means (count, d) and covariances (count, d, d)."""
        runs = self.normals + 1
        basis = np.tile(_UNIT_OF_NOISE * np.eye(self.normals, runs, k=1), count)
        noise = Noise(count * runs, np.random.default_rng(0), basis)
        # With one value, what depends on the latents alone is worked out only once.
        given = [each[..., 0] if count == 1 else each.repeat(runs, axis=-1) for each in latents]
        images = self.program.columns(*given, noise=noise)
        images = images.reshape(self.width, count, runs).swapaxes(0, 1)
        loadings = (images[:, :, 1:] - images[:, :, :1]) / _UNIT_OF_NOISE
        return images[:, :, 0], loadings @ loadings.swapaxes(1, 2)


def read(outputs: Sequence[Variable]) -> GaussianMixture | None:
    """The joint distribution of the outputs, if it is one Gaussian."""
    stated = _stated(outputs[0]) if len(outputs) == 1 else None
    if stated is not None:
        return stated
    gaussian = given(outputs, [])
    return None if gaussian is None else gaussian.mixture([], np.zeros(1))


def given(outputs: Sequence[Variable], latents: Sequence[Variable]) -> ConditionalGaussian | None:
    """None unless the outputs are Gaussian given these latents."""
    bases = [_log_of(output) for output in outputs]
    visibly_not = any(is_primitive(base) and family(base) not in _NORMALS for base in bases)
    if visibly_not or not all(base.dtype == "float64" for base in bases):
        return None
    program = Program(bases, latents)
    if not _is_affine(program):
        return None
    is_logged = [base is not output for base, output in zip(bases, outputs, strict=True)]
    logged = np.repeat(is_logged, list(map(size_of, outputs)))
    gaussian = ConditionalGaussian(program, latents, logged)
    is_degenerate = bool(latents) and gaussian.mixture(gaussian.examples, np.zeros(2)) is None
    return None if is_degenerate else gaussian


def non_gaussian_draws(outputs: Sequence[Variable]) -> list[Variable]:
    """The nearest draws that are not normal, if they are independent of those that are."""
    others = [draw for draw in draws_in(outputs) if not _is_normal(draw)]
    normals = draws_in(outputs, stop=set(others))
    if set(outputs) & set(others) or set(normals) & set(draws_in(others)):
        return []
    parents = [each for normal in normals for each in normal.owner.inputs]
    reached = set(nearest_draws([*outputs, *parents]))
    return [draw for draw in others if draw in reached]


def _is_normal(draw: Variable) -> bool:
    if is_scan(draw):
        body = body_of(draw.owner)
        return _is_affine(body, body.inputs)
    return family(draw) in _NORMALS


def _stated(output: Variable) -> GaussianMixture | None:
    """The Gaussian that one draw with fixed parameters states."""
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
    if covariances.ndim == 2:
        return float(np.isfinite(covariances).all() and covariances.all())
    scales = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    if not (np.isfinite(covariances).all() and scales.all()):
        return 0.0
    correlations = covariances / scales[:, :, None] / scales[:, None, :]
    if len(correlations) > _MOST_DECOMPOSED:  # a determinant is much quicker, and finds the worst
        flattest = np.argsort(np.linalg.slogdet(correlations).logabsdet)[:_MOST_DECOMPOSED]
        correlations = correlations[flattest]
    return float(np.linalg.eigvalsh(correlations).min())


def _is_affine(program: Program, noisy_inputs: Sequence[Variable] = ()) -> bool:
    """Whether every output is an affine function of normal draws, given the other inputs."""
    noisy = set(noisy_inputs)
    for node in program.nodes:
        is_noisy = [each in noisy for each in node.inputs]
        if is_scan(node.outputs[0]):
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
        elif not any(is_noisy):
            continue
        elif not keeps_affine(node, is_noisy):
            return False
        noisy.update(node.outputs)
    return True
