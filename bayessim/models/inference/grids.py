"""Grids for continuous latents, at any fineness: the trapezoid rule on unconstrained coordinates.

That rule converges geometrically where the model is smooth. Up to three latents share one grid.
Any number of scalars in a tree or a chain get a grid each, and are then eliminated like discrete
latents, which on a chain is the point-mass filter of Kitagawa.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr

from bayessim.models.graph.internals import Variable, is_mixture, support_ndim
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import is_integer, nearest_draws, size_of
from bayessim.models.inference.densities import Evaluator
from bayessim.models.inference.elimination import Intractable
from bayessim.models.inference.elimination.tabulation import Tabulation
from bayessim.models.inference.likelihoods import GraphLikelihood, Likelihood
from bayessim.models.inference.scores import NormalScores, Unconstraining
from bayessim.numerics.arrays import Floats, log_sum

type Steps = tuple[float, ...]  # between nodes, in normal scores; one for each kind of latent

MOST_JOINT_DIMENSIONS = 3
_MOST_JOINT_NODES = {1: 1200, 2: 6000, 3: 6000}
_PRECISE_REACH = {1: 7.5, 2: 6.0, 3: 6.0}
_REACH = 5.5
_ROOT_REACH = 5.0
_CHECKING_WORK = 3e5  # for one row; a check that is cheaper than this is made finer
_BUILDING_WORK = 1e8
_FINER = 0.8
_OFFSET = 0.382  # of a step: the golden section, so that no two grids share nodes
_MOST_NODES_EACH = 600
_PILOT_CASES = 4096
_TAIL_SCORE = 2.9
_ALIKE = 0.08
_TAIL_MARGIN = 100  # on the mass beyond the reach, where that rests on a sample's quantiles


class Grids(Protocol):
    kinds: int  # how many kinds of latent there are, each with a step of its own
    missed: float  # the prior mass that lies outside
    shrinking: float  # of the step, from one grid to the next

    def at(self, steps: Steps) -> Evaluator:
        """Raises `Intractable` if the steps are too fine."""

    def check(self, steps: Steps, kind: int | None) -> Evaluator:
        """A finer grid for one kind of latent, or for all, with other nodes."""


class JointGrids:
    """A ball of nodes in the scores of all the latents."""

    kinds = 1

    def __init__(self, likelihood: Likelihood, scores: NormalScores, precise: bool) -> None:
        self._likelihood = likelihood
        self._scores = scores
        self._dimension = scores.dimension
        is_wide = precise or self._dimension == 1
        self._reach = _PRECISE_REACH[self._dimension] if is_wide else _REACH
        self.missed = math.exp(-0.5 * self._reach**2) * max(self._reach ** (self._dimension - 2), 1)
        self.shrinking = 0.75 ** (1 / math.sqrt(self._dimension))
        self._work_per_node = math.inf
        self._finest: Evaluator | None = None

    def at(self, steps: Steps) -> Evaluator:
        scores = self._ball(steps[0], offset=0.0)
        if scores.shape[1] > _MOST_JOINT_NODES[self._dimension]:
            raise Intractable("no affordable grid is fine enough")
        evaluator = self._over(scores)
        self._work_per_node = evaluator.work / scores.shape[1]
        return evaluator

    def check(self, steps: Steps, kind: int | None) -> Evaluator:
        """As fine as is cheap, since two coarse grids can agree by missing the same narrow peak."""
        nodes = min(_CHECKING_WORK / self._work_per_node, _MOST_JOINT_NODES[self._dimension])
        nodes = min(nodes, _BUILDING_WORK / self._likelihood.work)
        half = self._dimension / 2
        volume = math.pi**half / math.gamma(half + 1) * self._reach**self._dimension
        finest_step = (volume / nodes) ** (1 / self._dimension)
        if kind is None or _FINER * steps[0] < finest_step:
            return self._over(self._turned(self._ball(_FINER * steps[0], _OFFSET)))
        if self._finest is None:
            self._finest = self._over(self._turned(self._ball(finest_step, _OFFSET)))
        return self._finest

    def _ball(self, step: float, offset: float) -> Floats:
        axis = _axis(self._reach, step, offset)
        scores = np.array(np.meshgrid(*[axis] * self._dimension)).reshape(self._dimension, -1)
        return scores[:, np.square(scores).sum(axis=0) <= self._reach**2]

    def _turned(self, scores: Floats) -> Floats:
        """Once turned, no two nodes share a value of any latent."""
        shape = self._dimension, self._dimension
        return np.linalg.qr(np.random.default_rng(0).standard_normal(shape)).Q @ scores

    def _over(self, scores: Floats) -> Evaluator:
        exponents = -0.5 * np.square(scores).sum(axis=0)
        nodes = self._scores.values(scores)
        return self._likelihood.over_nodes(nodes, exponents - log_sum(exponents))


def _axis(reach: float, step: float, offset: float) -> Floats:
    count = int(reach // step)
    return step * (np.arange(-count, count + 1) + offset)


class _Span(NamedTuple):
    """Where a latent's elements lie, unconstrained: centre + scale × sinh(bend × score) / bend."""

    transform: Unconstraining
    centre: Floats
    scale: Floats
    bend: Floats


class ScalarGrids:
    """A grid for each element of each continuous hidden draw.

    A draw with no random parent is put at its quantiles. Any other gets a grid that spans its
    draws, and a table of its density given its parents.
    """

    kinds = 2  # those with no random parent, and the others
    shrinking = 0.8

    def __init__(self, likelihood: GraphLikelihood) -> None:
        self._likelihood = likelihood
        continuous = {
            stand_in: draw for stand_in, draw in likelihood.hidden.items() if not is_integer(draw)
        }
        if any(support_ndim(draw) or is_mixture(draw) for draw in continuous.values()):
            raise Intractable("a latent is not a scalar, or a batch of them")
        self._roots: dict[Variable, NormalScores] = {}
        for stand_in, draw in continuous.items():
            if not nearest_draws(draw.owner.inputs):
                scores = NormalScores([draw])
                if scores.is_complete and scores.dimension == size_of(draw):
                    self._roots[stand_in] = scores
        others = {each: draw for each, draw in continuous.items() if each not in self._roots}
        priors = {
            each: prior for each, prior in likelihood.priors.items() if each not in self._roots
        }
        self._graph = likelihood.factor_graph(likelihood.unknowns, list(priors.values()))
        if self._graph.most_continuous_in_a_factor > MOST_JOINT_DIMENSIONS:
            raise Intractable("one variable depends on too many latents for a grid of them all")
        self._conditionals = {priors[stand_in]: stand_in for stand_in in others}
        self._spans = dict(zip(others, _spans(list(others.values())), strict=True))
        self._reach = _REACH + 0.5
        self.missed = 2 * sum(map(size_of, self._roots)) * float(ndtr(-_ROOT_REACH))
        self.missed += 2 * _TAIL_MARGIN * sum(map(size_of, others)) * float(ndtr(-self._reach))

    def at(self, steps: Steps, offsets: Sequence[float] = (0.0, 0.0)) -> Evaluator:
        if 2 * self._reach / min(steps) > _MOST_NODES_EACH:
            raise Intractable("no affordable grid is fine enough")
        states = self._likelihood.discrete_states()
        weights = {}
        axis = _axis(_ROOT_REACH, steps[0], offsets[0])
        for stand_in, scores in self._roots.items():
            (states[stand_in],) = scores.values(np.tile(axis, (scores.dimension, 1)))
            log_weights = -0.5 * axis**2 - log_sum(-0.5 * axis**2)
            weights[stand_in] = np.broadcast_to(log_weights, states[stand_in].shape)
        axis = _axis(self._reach, steps[1], offsets[1])
        for stand_in, (transform, centre, scale, bend) in self._spans.items():
            states[stand_in], log_slopes = transform.backward(
                centre + scale * np.sinh(bend * axis) / bend
            )
            weights[stand_in] = log_slopes + np.log(steps[1] * scale * np.cosh(bend * axis))
        by_unknown = {
            int(unknown): logs
            for stand_in, unknowns in self._likelihood.unknowns.items()
            if stand_in in weights
            for unknown, logs in zip(
                unknowns.ravel(), weights[stand_in].reshape(unknowns.size, -1), strict=True
            )
        }
        tabulation = Tabulation(self._graph, states, by_unknown, self._conditionals)
        return self._likelihood.summed(tabulation)

    def check(self, steps: Steps, kind: int | None) -> Evaluator:
        is_changed = [kind in (None, each) for each in range(self.kinds)]
        finer = tuple(np.where(is_changed, _FINER, 1.0) * steps)
        return self.at(finer, np.where(is_changed, _OFFSET, 0.0).tolist())


def _spans(draws: list[Variable]) -> list[_Span]:
    transforms = list(map(Unconstraining, draws))
    if not all(transform.is_fixed for transform in transforms):
        raise Intractable("the range of a latent depends on another")
    pilots = Program(draws)(noise=Noise(_PILOT_CASES, np.random.default_rng(0)))
    ranks = (ndtr([-_TAIL_SCORE, -1, 0, 1, _TAIL_SCORE]) * _PILOT_CASES).astype(int)
    bends = np.linspace(0.01, 3, 100)
    ratios = np.sinh(_TAIL_SCORE * bends) / np.sinh(bends)  # of the far quantile to the near one
    spans = []
    for transform, pilot in zip(transforms, pilots, strict=True):
        quantiles = transform.forward(np.sort(pilot)[..., ranks])
        # Elements that are alike but for the pilot's noise get one grid.
        pooled = np.median(quantiles.reshape(-1, len(ranks)), axis=0)
        if np.abs(quantiles - pooled)[..., 1:-1].max() < _ALIKE * (pooled[-2] - pooled[1]):
            quantiles = np.broadcast_to(pooled, quantiles.shape)
        far_below, below, centre, above, far_above = np.split(quantiles, len(ranks), axis=-1)
        near = (above - below) / 2
        if not (near > 0).all():
            raise Intractable("a latent has no spread")
        far = np.maximum(centre - far_below, far_above - centre)
        # Half the bend that would fit both, since a row far out may say as much as one near.
        bend = np.interp(far / near, ratios, bends) / 2
        spans.append(_Span(transform, centre, far * bend / np.sinh(_TAIL_SCORE * bend), bend))
    return spans
