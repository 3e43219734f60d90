"""Continuous latents as functions of unconstrained coordinates, on which grids and fits are laid.

Usually these are normal scores: each draw is the inverse CDF of a standard normal, so the prior is
a standard normal whatever the model, and hierarchies are non-centred.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayessim.models.density.scalars import quantile_for
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    default_transform,
    family,
    support_ndim,
)
from bayessim.models.graph.log_densities import LOG_ROOT_TWO_PI
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import (
    draws_in,
    fixed_parameters,
    is_integer,
    size_of,
)
from bayessim.models.inference.rewrites.betas import from_betas
from bayessim.numerics.arrays import Floats

_PILOT_CASES = 512
_STEP = 0.01
_TAIL_STRETCH = 4.0  # a coordinate beyond this moves its latent exponentially fast


class NormalScores:
    """Latents as a function of independent standard normals."""

    def __init__(self, latents: Sequence[Variable]) -> None:
        self.latents = latents
        self.program = Program(from_betas(list(latents)), quantile_for=quantile_for)
        probe = self.program.probe()
        self.dimension = probe.used
        self.is_complete = probe.complete  # whether the scores decide everything

    def values(self, scores: Floats, rng: np.random.Generator | None = None) -> list[Any]:
        """Each latent (*shape, n), for scores (dimension, n). `rng` draws what they leave open."""
        return self._run(scores, [], rng)

    def log_prior(self, scores: Floats) -> Floats:
        """The log density of each coordinate; they are independent."""
        return -0.5 * np.square(scores) - LOG_ROOT_TWO_PI

    def expand_prior(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """The log prior (n,), and its slope and minus its second derivative in each coordinate."""
        return self.log_prior(scores).sum(axis=0), -scores, np.ones((len(scores), 1))

    def _run(self, scores: Floats, inputs: list[Any], rng: Any) -> list[Any]:
        count = scores.shape[1]
        found = self.program(*inputs, noise=Noise(count, rng, scores))
        return [
            Program.with_cases(values, latent, count)
            for values, latent in zip(found, self.program.outputs, strict=True)
        ]


class _Free(NamedTuple):
    coordinate: Variable
    value: Variable
    log_density: Variable  # of the coordinate


class UnboundedScores(NormalScores):
    """For outliers. Tables of inverse CDFs end at nine deviations, and these coordinates do not.

    A latent with fixed parameters gets PyMC's own unconstraining transform, and its own density.
    """

    def __init__(self, latents: Sequence[Variable]) -> None:
        self.latents = latents
        opened = fold(from_betas(list(latents)), inline=True)
        free = {draw: _unconstrained(draw) for draw in draws_in(opened) if _is_tabulated(draw)}
        self._coordinates = [each.coordinate for each in free.values()]
        self._free_count = sum(map(size_of, self._coordinates))
        values = fold(opened, {draw: each.value for draw, each in free.items()})
        self.program = Program(values, self._coordinates, quantile_for)
        self._prior = Program([each.log_density for each in free.values()], self._coordinates)
        probe = self.program.probe(*self._split(np.zeros((self._free_count, 2))))
        self.dimension = self._free_count + probe.used
        self.is_complete = probe.complete

    def values(self, scores: Floats, rng: np.random.Generator | None = None) -> list[Any]:
        return self._run(scores[self._free_count :], self._split(scores), rng)

    def log_prior(self, scores: Floats) -> Floats:
        own = [each.reshape(-1, scores.shape[1]) for each in self._prior(*self._split(scores))]
        return np.fmax(np.vstack([*own, super().log_prior(scores[self._free_count :])]), -np.inf)

    def expand_prior(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        behind, centre, ahead = (self.log_prior(scores + shift) for shift in (-_STEP, 0, _STEP))
        curvature = np.maximum((2 * centre - ahead - behind) / _STEP**2, 0.1)
        return centre.sum(axis=0), (ahead - behind) / (2 * _STEP), curvature

    def _split(self, scores: Floats) -> list[Floats]:
        blocks = np.split(scores, np.cumsum(list(map(size_of, self._coordinates)), dtype=int))
        return [
            block.reshape(*coordinate.type.shape, -1)
            for block, coordinate in zip(blocks, self._coordinates, strict=False)
        ]


def _is_tabulated(draw: Variable) -> bool:
    is_exact = family(draw) in (Family.NORMAL, Family.LOG_NORMAL)
    is_fixed = fixed_parameters(draw) is not None
    return is_fixed and not (is_exact or is_integer(draw) or support_ndim(draw))


def _unconstrained(draw: Variable) -> _Free:
    transform = Unconstraining(draw)
    pilot = Program([draw])(noise=Noise(_PILOT_CASES, np.random.default_rng(0)))[0]
    low, centre, high = np.quantile(transform.forward(pilot), [0.16, 0.5, 0.84], axis=-1)
    scale = (high - low) / 2
    coordinate = draw.type()
    free = centre + scale * _TAIL_STRETCH * pt.sinh(coordinate / _TAIL_STRETCH)
    value, log_slope = transform.backward_graph(free)
    log_slope += pt.log(scale * pt.cosh(coordinate / _TAIL_STRETCH))
    return _Free(coordinate, *fold([value, pm.logp(draw, value) + log_slope]))


class Unconstraining:
    """The map between a scalar family's support and the whole line that `pm.sample` would use."""

    def __init__(self, draw: Variable) -> None:
        self._draw = draw
        self._transform = default_transform(draw)
        self._stand_in = draw.type()

    @property
    def is_fixed(self) -> bool:
        """False if the support depends on other draws."""
        return self._transform is None or not draws_in(self._backward.outputs)

    def forward(self, values: Floats) -> Floats:
        if self._transform is None:
            return values
        graph = self._transform.forward(self._stand_in, *self._draw.owner.inputs)
        return np.clip(Program([graph], [self._stand_in])(values)[0], -700, 700)

    def backward(self, free: Floats) -> tuple[Floats, Floats]:
        """The values, and the log of the map's slope at each."""
        if self._transform is None:
            return free, np.zeros(free.shape)
        values, log_slopes = self._backward(free)
        return values, log_slopes

    def backward_graph(self, free: Variable) -> tuple[Variable, Variable]:
        if self._transform is None:
            return free, pt.zeros_like(free)
        inputs = self._draw.owner.inputs
        return self._transform.backward(free, *inputs), self._transform.log_jac_det(free, *inputs)

    @cached_property
    def _backward(self) -> Program:
        return Program(self.backward_graph(self._stand_in), [self._stand_in])
