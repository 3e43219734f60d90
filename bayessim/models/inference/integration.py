"""The choice of method for integrating out the latents of one branch, by the graph's structure.

1. Normal latents that act linearly on normal features: in closed form.
2. Discrete latents: by variable elimination.
3. Up to three continuous ones that remain: on one grid.
4. More, if they form a tree or a chain: on a grid each.
5. Any others: by importance sampling, with bounds.

The last three have the first or the second inside them.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pymc as pm

from bayessim.core import NoDensity
from bayessim.models.density.scalars import family_function
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import (
    components_in,
    draws_in,
    is_integer,
    is_random,
    nearest_draws,
    size_of,
)
from bayessim.models.inference.branches import Branch
from bayessim.models.inference.continuity import is_continuous_in_latents
from bayessim.models.inference.densities import (
    BranchDensity,
    FamilyDensity,
    GaussianDensity,
    LogDensities,
)
from bayessim.models.inference.discrete import discrete_latents, is_summable, listed_values
from bayessim.models.inference.elimination import Intractable
from bayessim.models.inference.grids import MOST_JOINT_DIMENSIONS, JointGrids, ScalarGrids
from bayessim.models.inference.likelihoods import GaussianLikelihood, GraphLikelihood, Likelihood
from bayessim.models.inference.quadrature import Demand, Quadrature, quadrature
from bayessim.models.inference.rewrites.centring import centred
from bayessim.models.inference.rewrites.parts import with_separate_outputs
from bayessim.models.inference.rewrites.unrolling import (
    has_discrete_steps,
    has_random_steps,
    is_series,
    unrolled,
)
from bayessim.models.inference.sampling.choice import BeyondReach, sampled_density
from bayessim.models.inference.scores import NormalScores
from bayessim.models.structure import gaussians
from bayessim.numerics.arrays import Floats

_PILOT_ROWS = 256
_MOST_ELIMINATION_WORK, _MOST_GRID_WORK = 3e6, 1e6  # for one row, in nanoseconds
_MOST_ANALYTIC_WIDTH, _MOST_ANALYTIC_CELLS = 3, 2**22
# An error that is far below any simulation's will do, unless an analytic value may rest on it.
_SIMULATION_ERROR, _ERROR_FOR_ONE_LATENT = 2e-5, 1e-8
_ACCEPTABLE_ERROR = 2e-4  # of a grid that is taken without trying importance sampling
_WIDE_BRACKET, _ROUGH_ERROR = 5e-4, 3e-3
_PRECISE_ERRORS = {1: 4e-11, 2: 4e-7, 3: 4e-6}  # by the number of latents


class ExactDensity(BranchDensity):
    """No latents remain but discrete ones, if any. Raises `Intractable` if those are too many."""

    def __init__(self, likelihood: GraphLikelihood) -> None:
        self.method = "elimination" if likelihood.hidden else "closed form"
        self.branch = likelihood.branch
        self.latents = list(likelihood.hidden.values())
        self.error = likelihood.error
        self._likelihood = likelihood
        self._sum = likelihood.over_discrete() if likelihood.hidden else None
        self.work = (self._sum or likelihood).work

    def _evaluate(self, points: Floats, careful: bool) -> LogDensities:
        if self._sum is None:
            return self._likelihood(self._likelihood.observe(points), [])
        return self._sum(points, careful)


def density_of(branch: Branch) -> BranchDensity:
    """Raises `NoDensity` if none can be derived, or if the latents are beyond reach."""
    if not branch.terms:
        mixture = gaussians.read(branch.outputs)
        if mixture is not None:
            return GaussianDensity(branch, mixture)
        if len(branch.outputs) == 1:
            log_density = family_function(pm.logp, branch.outputs[0])
            if log_density is not None:
                return FamilyDensity(branch, log_density)
    gaussian = _gaussian_likelihood(branch)
    on_grid = None if gaussian is None else _Integral(gaussian).on_one_grid()
    if on_grid is not None:
        return on_grid
    try:
        return _from_factors(unrolled(branch, has_discrete_steps), gaussian)
    except BeyondReach:
        raise
    except NoDensity:
        # The features may be the steps of a scan, or part of a composite such as a Student's t.
        steps = unrolled(branch, has_random_steps)
        if steps is not branch and not any(map(has_discrete_steps, draws_in(branch.outputs))):
            with suppress(NoDensity):
                return _from_factors(steps, gaussian)
        opened = replace(branch, outputs=tuple(fold(branch.outputs, inline=True)))
        gaussian = gaussian or _gaussian_likelihood(opened)
        if gaussian is None:
            raise
        return _Integral(gaussian).by_best_method()


def _gaussian_likelihood(branch: Branch) -> GaussianLikelihood | None:
    latents = [] if branch.terms else gaussians.non_gaussian_draws(branch.outputs)
    if not latents or any(map(is_integer, draws_in(latents))):
        return None
    gaussian = gaussians.given(branch.outputs, latents)
    return None if gaussian is None else GaussianLikelihood(branch, gaussian)


def _from_factors(branch: Branch, gaussian: GaussianLikelihood | None) -> BranchDensity:
    """`gaussian` is another likelihood for the same branch, which may be quicker to sample."""
    likelihood = _with_discrete_latents_summed(with_separate_outputs(branch))
    if not likelihood.latents:
        return ExactDensity(likelihood)
    is_collapsed = gaussian is not None and gaussian.hides_normals
    return _Integral(likelihood).by_best_method(gaussian if is_collapsed else None)


def _with_discrete_latents_summed(branch: Branch) -> GraphLikelihood:
    """Where they cannot be, they are left among the latents to sample."""
    hidden = list(filter(is_summable, discrete_latents(branch.outputs, branch.terms)))
    if hidden and not _are_all_inverted(branch, hidden):
        with suppress(Intractable, NoDensity):
            likelihood = GraphLikelihood(branch, hidden)
            if likelihood.work <= _MOST_ELIMINATION_WORK * branch.stretch**2:
                return likelihood
    return GraphLikelihood(branch)


def _are_all_inverted(branch: Branch, hidden: list[Variable]) -> bool:
    """Whether the features give the discrete latents back, as `2 * count` does."""
    functions = [output for output in branch.outputs if not is_random(output)]
    if not set(hidden) <= set(nearest_draws(functions)):
        return False
    try:
        return set(hidden).isdisjoint(draws_in(GraphLikelihood(branch).latents))
    except NoDensity:
        return False


class _Integral:
    """Of a likelihood over the latents that it leaves, by a numerical method."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        self._scores = NormalScores(likelihood.latents)
        self._is_continuous = is_continuous_in_latents(likelihood)
        noise = Noise(_PILOT_ROWS, np.random.default_rng(0))
        self._pilot = Program(likelihood.branch.outputs).columns(noise=noise)

    def by_best_method(self, alternative: Likelihood | None = None) -> BranchDensity:
        most_work = 5e4 + 3e3 * len(self._pilot)
        on_grid = self.on_one_grid() or self._on_a_grid_each(_ACCEPTABLE_ERROR, most_work)
        if on_grid is not None:
            return on_grid
        try:
            sampled = sampled_density([self._likelihood, *filter(None, [alternative])], self._pilot)
        except BeyondReach:
            on_grid = self._on_a_grid_each(_ROUGH_ERROR, _MOST_GRID_WORK)
            if on_grid is None:
                raise
            return on_grid
        if sampled.half_width > _WIDE_BRACKET:
            return self._on_a_grid_each(sampled.half_width, _MOST_GRID_WORK) or sampled
        return sampled

    def on_one_grid(self) -> Quadrature | None:
        dimension = self._scores.dimension
        is_small = self._scores.is_complete and 0 < dimension <= MOST_JOINT_DIMENSIONS
        if not (is_small and self._is_continuous):
            return None
        aim = _PRECISE_ERRORS[dimension]
        precise = dimension < MOST_JOINT_DIMENSIONS and _may_be_analytic(self._likelihood)
        if precise:
            demand = Demand(aim, enough=aim, acceptable=_ROUGH_ERROR, most_work=math.inf)
        elif dimension < MOST_JOINT_DIMENSIONS:
            enough = _ERROR_FOR_ONE_LATENT if dimension == 1 else _SIMULATION_ERROR
            demand = Demand(aim, enough, _ACCEPTABLE_ERROR, most_work=2e5)
        else:  # here importance sampling is often the quicker
            demand = Demand(aim, _SIMULATION_ERROR, acceptable=1e-4, most_work=1.5e4)
        grids = JointGrids(self._likelihood, self._scores, precise)
        return quadrature(self._likelihood, grids, self._pilot, demand)

    def _on_a_grid_each(self, acceptable: float, most_work: float) -> Quadrature | None:
        if self._scalar_grids is None:
            return None
        demand = Demand(_SIMULATION_ERROR, acceptable / 2, acceptable, most_work)
        return quadrature(self._likelihood, self._scalar_grids, self._pilot, demand)

    @cached_property
    def _scalar_grids(self) -> ScalarGrids | None:
        branch = self._likelihood.branch
        if (
            branch.terms
            or not self._is_continuous
            or self._scores.dimension <= MOST_JOINT_DIMENSIONS
        ):
            return None
        branch = centred(with_separate_outputs(unrolled(branch, is_series)))
        with suppress(Intractable, NoDensity):
            on_grids = GraphLikelihood(branch, _all_latents(branch))
            if not on_grids.latents:
                return ScalarGrids(on_grids)
        return None


def _all_latents(branch: Branch) -> list[Variable]:
    """Every draw that is hidden, except those from which a continuous feature is solved."""
    draws = draws_in(branch.outputs)
    not_latent = {*branch.outputs, *components_in(draws)}
    hidden = [draw for draw in draws if draw not in not_latent]
    if all(map(is_random, branch.outputs)):
        return hidden
    discrete = list(filter(is_integer, hidden))
    needed = {*discrete, *draws_in(GraphLikelihood(branch, discrete).latents)}
    return [draw for draw in hidden if draw in needed]


def _may_be_analytic(likelihood: Likelihood) -> bool:
    """Whether the outputs are a Gaussian mixture, or few, or have few enough cells to list."""
    outputs = likelihood.branch.outputs
    if isinstance(likelihood, GaussianLikelihood):
        return True
    if sum(map(size_of, outputs)) <= _MOST_ANALYTIC_WIDTH:
        return True
    log_cells = 0.0
    for output in outputs:
        values = listed_values(output)
        log_cells += math.inf if values is None else size_of(output) * math.log(len(values))
    return log_cells <= math.log(_MOST_ANALYTIC_CELLS)
