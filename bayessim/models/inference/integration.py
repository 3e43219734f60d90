"""The density of one branch, with its continuous latents integrated out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from bayessim.core import NoDensity
from bayessim.models.density.factors import Factors, derive
from bayessim.models.density.scalars import cast, family_function, quantile_for
from bayessim.models.graph.batches import is_batched
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable, scalar_op
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import (
    independent_of,
    is_integer,
    nearest_draws,
    nodes_above,
    size_of,
)
from bayessim.models.inference.branches import Branch
from bayessim.models.structure import gaussians
from bayessim.numerics.arrays import POLE, Bools, Floats, log_sum
from bayessim.numerics.mixtures import GaussianMixture
from bayessim.numerics.sobol import sobol_normals

_DEFAULT_LATENT_DRAWS = 1024
_CASES_PER_RUN = 8192
_TERMS_PER_SUM = 16
_PILOT_ROWS = 256
_LOG_DENSITY_BESIDE_POLE = 400
_MARGIN = 4  # on a change that is measured on a sample
_WIDEST_AUDITED = 16  # beyond this many columns, the audit takes fewer nodes


@dataclass(frozen=True)
class _Quadrature:
    """The trapezoid rule on normal scores, which converges geometrically on smooth models."""

    reach: float
    most_nodes: int
    aim: float
    rim: float  # the width of the outermost band of scores


_QUADRATURES = {1: _Quadrature(7.5, 1200, 1e-11, 1.0), 2: _Quadrature(6.0, 6000, 1e-7, 0.5)}
# A kink or an edge slows convergence to a power of the step. These errors are then worth
# stopping at, and still better than the bracket's.
_ROUGH_AIM, _ACCEPTABLE = 1e-4, 3e-3


@dataclass(frozen=True, eq=False)
class BranchDensity:
    """A weighted sum, over nodes, of the density given the latents' values at that node."""

    branch: Branch
    latents: Sequence[Variable]
    factors: Factors | None  # None where the branch is only known as a Gaussian
    nodes: Sequence[Any]  # an array for each latent, with the nodes on its last axis
    log_weights: Floats
    error: float = 0.0  # in total variation
    sampled: bool = False
    inner: Bools | None = None  # which nodes of a quadrature lie inside its rim
    direct: Callable[[Floats], Floats] | None = None  # for a lone primitive scalar

    @cached_property
    def mixture(self) -> GaussianMixture | None:
        outputs = self.branch.outputs
        if self.branch.terms or self.direct:
            return None
        if not self.latents:
            return gaussians.read(outputs)
        return gaussians.read_given(outputs, self.latents, self.nodes, self.log_weights)

    @cached_property
    def _programs(self) -> tuple[Program, Program]:
        """What depends on the values alone, which is worked out once, and then the rest."""
        factors = self.factors or derive(self.branch)
        results = [factors.log_density, factors.masses]
        shared = independent_of(self.latents, results)
        return Program(shared, factors.values), Program(results, [*shared, *self.latents])

    def __call__(self, points: Floats) -> tuple[Floats, Any]:
        """The log density (n,) at points (d, n), and how many elements sit on a point mass."""
        if self.mixture is not None:
            return self.mixture.log_density(points), 0
        logs, masses = self._evaluated(points)
        if np.isneginf(logs).any():
            logs = np.where(self._on_pole(points, logs), POLE, logs)
        return logs, masses

    def _on_pole(self, points: Floats, logs: Floats) -> Bools:
        """Tiny draws underflow to zero, which PyMC calls impossible even if it is a pole."""
        outputs = self.branch.outputs
        continuous = np.repeat([not is_integer(o) for o in outputs], list(map(size_of, outputs)))
        zeros = (points == 0) & continuous[:, None]
        suspect = np.isneginf(logs) & zeros.any(axis=0)
        if suspect.any():
            nearby = np.where(zeros, np.finfo(float).tiny, points)[:, suspect]
            suspect[suspect] = self._evaluated(nearby)[0] > _LOG_DENSITY_BESIDE_POLE
        return suspect

    def _evaluated(self, points: Floats) -> tuple[Floats, Any]:
        values, valid = _values(self.branch.outputs, points)
        if self.direct is not None:
            logs, masses = _cleaned(self.direct(values[0])), int(valid is not None)
        else:
            logs, masses = self._summed(values, points.shape[1])
        return (logs if valid is None else np.where(valid, logs, -np.inf)), masses

    def _summed(self, values: list[Any], count: int) -> tuple[Floats, Any]:
        shared = self._programs[0](*values)
        step = max(_CASES_PER_RUN // max(count, 1), 1)
        terms: list[tuple[Floats, Any]] = []
        for start in range(0, len(self.log_weights), step):
            terms += self._terms(shared, count, slice(start, start + step))
            if len(terms) >= _TERMS_PER_SUM:
                terms = [log_total(terms)]
        return log_total(terms)

    def _terms(self, shared: list[Any], count: int, which: slice) -> list[tuple[Floats, Any]]:
        weights, (first, rest) = self.log_weights[which], self._programs
        if len(weights) == 1:
            nodes = [node[..., which.start] for node in self.nodes]
        else:
            nodes = [node[..., which].repeat(count, axis=-1) for node in self.nodes]
            pairs = zip(shared, first.outputs, strict=True)
            shared = [np.tile(v, len(weights)) if is_batched(v, of) else v for v, of in pairs]
        logs, masses = rest(*shared, *nodes)
        logs = np.broadcast_to(_cleaned(logs), len(weights) * count).reshape(len(weights), count)
        masses = masses.reshape(logs.shape) if np.ndim(masses) else [int(masses)] * len(logs)
        return list(zip(logs + weights[:, None], masses, strict=True))

    def without_rim(self) -> "BranchDensity":
        if self.inner is None:
            return self
        nodes = [node[..., self.inner] for node in self.nodes]
        return replace(self, nodes=nodes, log_weights=self.log_weights[self.inner], inner=None)

    def with_latent_draws(self, count: int, rng: np.random.Generator) -> "BranchDensity":
        normals = sobol_normals(self.latent_program.probe().used, count, rng)
        return self.at_nodes(Noise(count, rng, normals), np.full(count, -math.log(count)), True)

    @cached_property
    def latent_program(self) -> Program:
        return Program(self.latents, quantile_for=quantile_for)

    def at_nodes(self, noise: Noise, log_weights: Floats, sampled: bool = False) -> "BranchDensity":
        """The same density, summed over the latents' values for this noise."""
        nodes = _node_values(self.latent_program, noise)
        other = replace(self, nodes=nodes, log_weights=log_weights, error=0.0, sampled=sampled)
        vars(other)["latent_program"] = self.latent_program
        if self.factors is not None:
            vars(other)["_programs"] = self._programs
        return other


def dominant(pairs: Sequence[tuple[Floats, Any]]) -> tuple[Floats, Any]:
    """Stack (log density, masses) pairs; at each point, those with fewer masses become -inf."""
    logs, counts = np.array([pair[0] for pair in pairs]), [pair[1] for pair in pairs]
    if all(isinstance(count, int) and count == counts[0] for count in counts):
        return logs, counts[0]
    masses = np.where(logs > -np.inf, [np.broadcast_to(c, logs.shape[1]) for c in counts], -1)
    most = masses.max(axis=0)
    return np.where(masses == most, logs, -np.inf), most


def log_total(pairs: Sequence[tuple[Floats, Any]]) -> tuple[Floats, Any]:
    """The sum of (log density, masses) pairs."""
    if len(pairs) == 1:
        return pairs[0]
    logs, masses = dominant(pairs)
    return log_sum(logs, axis=0), masses


def density_of(branch: Branch) -> BranchDensity:
    """Raises `NoDensity` if none can be derived."""
    plain = BranchDensity(branch, [], None, [], np.zeros(1))
    if plain.mixture is not None:
        return plain
    lone = len(branch.outputs) == 1 and not branch.terms
    if lone and (direct := family_function(pm.logp, branch.outputs[0])):
        return replace(plain, direct=direct)
    if (conditional := _conditionally_gaussian(branch)) is not None:
        return _integrated(conditional)
    try:
        factors = derive(branch)
    except NoDensity:
        opened = replace(branch, outputs=tuple(fold(branch.outputs, inline=True)))
        if (conditional := _conditionally_gaussian(opened)) is None:
            raise
        return _integrated(conditional)
    density = replace(plain, latents=factors.latents, factors=factors)
    return _integrated(density) if factors.latents else density


def _conditionally_gaussian(branch: Branch) -> BranchDensity | None:
    """Normal latents need no nodes when the outputs are Gaussian given the others."""
    if branch.terms or not (latents := gaussians.non_gaussian_draws(branch.outputs)):
        return None
    nodes = _node_values(Program(latents), Noise(2, np.random.default_rng(0)))
    trial = BranchDensity(branch, latents, None, nodes, np.zeros(2))
    return None if trial.mixture is None else trial


def _integrated(density: BranchDensity) -> BranchDensity:
    """By quadrature where that converges on draws of the outputs, and else by latent draws."""
    rng = np.random.default_rng(0)
    probe = density.latent_program.probe()
    if probe.complete and (rule := _QUADRATURES.get(probe.used)) and not _jumps(density):
        pilot = Program(density.branch.outputs).columns(noise=Noise(_PILOT_ROWS, rng))
        if (converged := _refined(density, probe.used, rule, pilot)) is not None:
            error = max(converged.error, _audit(converged, probe.used, rule, pilot))
            if error < _ACCEPTABLE:
                return replace(converged, error=error)
    return density.with_latent_draws(_DEFAULT_LATENT_DRAWS, rng)


def _jumps(density: BranchDensity) -> bool:
    """Whether a latent is tested or rounded. Any grid can step over a window between two jumps."""
    known = {*density.latents, *density.branch.outputs}
    for node in nodes_above([*density.branch.outputs, *density.latents]):
        result = node.outputs[0]
        if scalar_op(result) and is_integer(result) and not all(map(is_integer, node.inputs)):
            causes = set(nearest_draws(node.inputs, known))
            if causes <= known and not causes.isdisjoint(density.latents):
                return True
    return False


def _audit(density: BranchDensity, dimension: int, rule: _Quadrature, pilot: Floats) -> float:
    """The error by a far finer grid, since two coarse ones can agree by missing the same peak."""
    affordable = rule.most_nodes * min(1, (_WIDEST_AUDITED / len(pilot)) ** 2)
    count = max(affordable, 1.5 * len(density.log_weights))
    volume = 2 * rule.reach if dimension == 1 else math.pi * rule.reach**2
    scores, log_weights = _grid(dimension, rule.reach, step=(volume / count) ** (1 / dimension))
    if dimension == 2:  # once turned, no two nodes share a value of either latent
        scores = np.array([[math.cos(1), -math.sin(1)], [math.sin(1), math.cos(1)]]) @ scores
    fine = density.at_nodes(Noise(len(log_weights), np.random.default_rng(0), scores), log_weights)
    if fine.factors is None and fine.mixture is None:
        return math.inf
    points, rows = np.unique(pilot, axis=1, return_inverse=True)
    return _MARGIN * _change(density(points)[0][rows], fine(points)[0][rows])


def _change(coarse_logs: Floats, logs: Floats) -> float:
    """The mean relative change of a density over draws from it."""
    finite = np.isfinite(logs)
    if not finite.any():
        return math.inf
    return float(np.abs(np.expm1(np.minimum(coarse_logs[finite] - logs[finite], 1))).mean())


def _refined(
    density: BranchDensity, dimension: int, rule: _Quadrature, pilot: Floats
) -> BranchDensity | None:
    best, coarse, coarse_logs, coarse_inner = None, None, np.zeros(0), None
    for level in range(20):
        scores, log_weights = _grid(dimension, rule.reach, step=0.9 * 0.75**level)
        if len(log_weights) > rule.most_nodes:
            break
        fine = density.at_nodes(
            Noise(len(log_weights), np.random.default_rng(0), scores), log_weights
        )
        if fine.factors is None and fine.mixture is None:
            break
        logs, radii = fine(pilot)[0], np.linalg.norm(scores, axis=0)
        if coarse is not None and np.isfinite(logs).any():
            change = _change(coarse_logs, logs)
            error = _MARGIN * change + math.exp(-0.5 * rule.reach**2)  # the grid omits the tails
            slow = best is not None and best.error < min(3 * error, _ROUGH_AIM)
            best = replace(coarse, error=error, inner=coarse_inner)
            if change < rule.aim or slow:
                break
        coarse, coarse_logs, coarse_inner = fine, logs, radii < radii.max() - rule.rim
    return best if best is not None and best.error < _ACCEPTABLE else None


def _grid(dimension: int, reach: float, step: float) -> tuple[Floats, Floats]:
    axis = step * np.arange(-(reach // step), reach // step + 1)
    scores = np.array(np.meshgrid(*[axis] * dimension)).reshape(dimension, -1)
    exponents = -0.5 * (scores**2).sum(axis=0)
    inside = exponents >= -0.5 * reach**2
    return scores[:, inside], exponents[inside] - log_sum(exponents[inside])


def _node_values(program: Program, noise: Noise) -> list[Any]:
    values = zip(program(noise=noise), program.outputs, strict=True)
    return [program.with_cases(value, output, noise.count) for value, output in values]


def _cleaned(logs: Floats) -> Floats:
    """NaN comes from a parameter that a class makes invalid, and +inf from rounding onto a pole."""
    return np.minimum(np.fmax(logs, -np.inf), POLE)


def _values(outputs: Sequence[Variable], points: Floats) -> tuple[list[Any], Any]:
    """The points split among the outputs, and where the integer ones really are integers."""
    values, valid, start = [], None, 0
    for output in outputs:
        block = points[start : (start := start + size_of(output))]
        typed = cast(block, output)
        if is_integer(output):  # a rounded float is one too
            exact = (np.floor(typed) == block).all(axis=0)
            valid = exact if valid is None else valid & exact
        values.append(typed.reshape(*output.type.shape, points.shape[1]))
    return values, valid
