"""The density of outputs that share randomness: a weighted sum over their branches."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from bayessim.core import NoDensity
from bayessim.models.density.custom import check_custom_densities
from bayessim.models.graph.internals import Variable, mixture_of
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import draws_in, is_integer, is_random, size_of
from bayessim.models.inference.branches import (
    MOST_BRANCHES,
    Branch,
    Choices,
    branches_of,
    is_count_given_features,
    makes_one_choice,
)
from bayessim.models.inference.densities import (
    SETTLED_LOG_DENSITY,
    BranchDensity,
    GaussianDensity,
    LogDensities,
    log_gap,
    total,
)
from bayessim.models.inference.discrete import (
    all_combinations,
    counts_of,
    discrete_latents,
    joint_states,
    listed_values,
    log_mass_of,
)
from bayessim.models.inference.integration import density_of
from bayessim.models.inference.rounding import coarseness
from bayessim.models.inference.sampling.choice import BeyondReach
from bayessim.models.structure import gaussians
from bayessim.numerics.arrays import Floats
from bayessim.numerics.mixtures import GaussianMixture, blend

_FEW_BRANCHES = 8
_MOST_SAMPLED_BRANCHES = 32
_MOST_INDEXED_COMPONENTS = 2**16
_USUAL_COUNT_VALUES = 32
_STRETCHES = (2, 4, 8, 16)  # of a hidden count's range, until the log density settles
_NARROWER = 0.5
_DEVIATIONS = 4  # by which two sampled estimates may differ


class Group:
    """Everything is worked out at first use. Points have a row for each element of the outputs."""

    def __init__(self, outputs: Sequence[Variable]) -> None:
        self.outputs = outputs
        self._by_stretch: dict[float, list[BranchDensity] | None] = {}

    @cached_property
    def _derived(self) -> list[BranchDensity] | NoDensity:
        try:
            check_custom_densities(self.outputs)
            return _densities_of(Branch(0.0, tuple(self.outputs)))
        except NoDensity as error:
            return error

    @property
    def fault(self) -> str | None:
        """Why there is no density to use."""
        return str(self._derived) if isinstance(self._derived, NoDensity) else None

    @property
    def has_density(self) -> bool:
        return not isinstance(self._derived, NoDensity)

    @property
    def densities(self) -> list[BranchDensity]:
        if isinstance(self._derived, NoDensity):
            raise NoDensity(str(self._derived))
        return self._derived

    @property
    def is_sampled(self) -> bool:
        return self.has_density and _is_sampled(self.densities)

    @property
    def is_exact(self) -> bool:
        return self.has_density and not self.is_sampled

    @property
    def is_a_sum(self) -> bool:
        """Whether its density adds up several terms: branches, components, or latents' values."""
        if not self.has_density:
            return False
        first, *others = self.densities
        return bool(others or first.latents or (first.mixture and len(first.mixture.means) > 1))

    @property
    def work(self) -> float:
        """A rough time for one point, in nanoseconds."""
        return sum(density.work for density in self.densities)

    @cached_property
    def error(self) -> float:
        """How far the density may be from the true one, in total variation."""
        error = max(d.error + (d.mixture.rounding if d.mixture else 0.0) for d in self.densities)
        if self._has_branches_for_counts:
            latents = discrete_latents(self.outputs)
            cut = [each for each in latents if is_count_given_features(each, self.outputs)]
            error += sum(counts.missed for counts in counts_of(cut))
        return error + (0.0 if self.mixture else coarseness(self.outputs))

    @cached_property
    def mixture(self) -> GaussianMixture | None:
        if not self.has_density:
            return None
        parts = [density.mixture for density in self.densities if density.mixture is not None]
        if len(parts) < len(self.densities):
            return None
        weights = [density.branch.log_weight for density in self.densities]
        return parts[0] if len(parts) == 1 else blend(weights, parts)

    def log_density(self, points: Floats, careful: bool = False) -> LogDensities:
        has_grid = any(density.latents for density in self.densities)
        if self.mixture is not None and not (careful and has_grid):
            found = LogDensities(self.mixture.log_density(points))
        else:
            found = _evaluated(self.densities, points, careful)
        return self._with_wider_counts(points, found) if careful and self._cuts_counts else found

    def _with_wider_counts(self, points: Floats, found: LogDensities) -> LogDensities:
        """An outlier may need a hidden count that lies beyond the usual range."""
        logs, masses, doubt = (np.array(each) for each in np.broadcast_arrays(*found))
        rows = np.arange(len(logs))
        for stretch in _STRETCHES:
            densities = self._stretched(stretch) if len(rows) else None
            if densities is None:
                break
            wider = _evaluated(densities, points[:, rows], careful=True)
            gaps = log_gap(wider.logs, logs[rows])
            is_settled = gaps <= SETTLED_LOG_DENSITY + _DEVIATIONS * wider.doubt
            logs[rows], masses[rows] = wider.logs, wider.masses
            doubt[rows] = wider.doubt + np.where(is_settled, 0.0, gaps)
            rows = rows[~is_settled | np.isneginf(wider.logs)]
        # Where no wider range is affordable, a narrower one shows which rows reach its end.
        narrower = None if self._stretched(_STRETCHES[0]) else self._stretched(_NARROWER)
        if narrower:
            doubt += log_gap(_evaluated(narrower, points, careful=True).logs, logs)
        return LogDensities(logs, masses, doubt)

    def _stretched(self, stretch: float) -> list[BranchDensity] | None:
        """The densities with another range of counts; None if that would cost their exactness."""
        if stretch not in self._by_stretch:
            whole = Branch(0.0, tuple(self.outputs), stretch=stretch)
            densities = None
            with suppress(NoDensity):
                densities = _by_elimination(whole) or _densities_of(whole)
            is_worse = densities and _is_sampled(densities) and not self.is_sampled
            self._by_stretch[stretch] = None if is_worse else densities
        return self._by_stretch[stretch]

    @cached_property
    def _has_branches_for_counts(self) -> bool:
        is_summed = any(density.method == "elimination" for density in self.densities)
        return self._cuts_counts and len(self.densities) > 1 and not is_summed

    @cached_property
    def _cuts_counts(self) -> bool:
        """Whether a hidden count may be summed over no more than its usual range."""
        has_counts = any(listed_values(each) is None for each in discrete_latents(self.outputs))
        return has_counts and (len(self.densities) > 1 or self.densities[0].error > 0)


class InformedGroup:
    """A sampled group for one replicate, in which the draws of latents hide the true ones."""

    def __init__(self, group: Group, rng: np.random.Generator) -> None:
        self._densities = [density.resampled(rng) for density in group.densities]

    def draw(self, noise: Noise) -> tuple[Floats, list[Floats | None]]:
        """Points, and each branch's latents: NaN for the points that other branches made."""
        weights = np.exp([density.branch.log_weight for density in self._densities])
        chosen = noise.rng.choice(len(weights), noise.count, p=weights / weights.sum())
        points, all_latents = None, []
        for position, density in enumerate(self._densities):
            own_points, latents = density.draw(noise)
            is_own = chosen == position
            points = own_points if points is None else np.where(is_own, own_points, points)
            all_latents.append(None if latents is None else np.where(is_own, latents, np.nan))
        assert points is not None
        return points, all_latents

    def log_density(
        self, points: Floats, all_latents: Sequence[Floats | None] | None, rng: np.random.Generator
    ) -> LogDensities:
        """`all_latents` is None for points from another class."""
        told = all_latents or [None] * len(self._densities)
        parts = [d.informed(points, own, rng) for d, own in zip(self._densities, told, strict=True)]
        return _weighted_sum(self._densities, parts)


def _evaluated(densities: Sequence[BranchDensity], points: Floats, careful: bool) -> LogDensities:
    return _weighted_sum(densities, [each(points, careful) for each in densities])


def _is_sampled(densities: Sequence[BranchDensity]) -> bool:
    return any(density.is_sampled for density in densities)


def _weighted_sum(densities: Sequence[BranchDensity], parts: list[LogDensities]) -> LogDensities:
    weighted = []
    for density, part in zip(densities, parts, strict=True):
        log_weight = density.branch.log_weight
        weighted.append(part._replace(logs=part.logs + log_weight) if log_weight else part)
    return total(weighted)


def _densities_of(whole: Branch) -> list[BranchDensity]:
    """Finite latents index one Gaussian mixture, are eliminated, or are branches."""
    outputs = whole.outputs
    latents = discrete_latents(outputs)
    mixture = _mixture_over(latents, outputs) if latents else None
    if mixture is not None:
        return [GaussianDensity(whole, mixture)]
    mixtures = list(filter(makes_one_choice, draws_in(outputs)))
    # The branches of one count can show that whole-numbered outputs have few enough cells to list.
    may_be_table = len(latents) == 1 and all(map(is_integer, outputs))
    has_dependent_count = any(is_count_given_features(each, outputs) for each in latents)
    if has_dependent_count and not (mixtures or may_be_table):
        eliminated = _by_elimination(whole)
        if eliminated:
            return eliminated
    count = _count_of_branches(latents, mixtures)
    if count > MOST_BRANCHES or (not mixtures and _suits_elimination(outputs, latents, count)):
        try:
            densities = _conditioned(whole, Choices.THRESHOLDS)
            if count > _MOST_SAMPLED_BRANCHES or not _is_sampled(densities):
                return densities
        except NoDensity as error:
            most = _MOST_SAMPLED_BRANCHES if isinstance(error, BeyondReach) else MOST_BRANCHES
            if count > most and not mixtures:
                raise
    densities = _conditioned(whole, Choices.ALL)
    # A sampled branch is drawn from by its weight, which must then be a number.
    if _is_sampled(densities) and any(each.branch.terms for each in densities):
        return _conditioned(whole, Choices.ROOTS)
    return densities


def _conditioned(whole: Branch, choices: Choices) -> list[BranchDensity]:
    return list(map(density_of, branches_of(whole, choices)))


def _by_elimination(whole: Branch) -> list[BranchDensity] | None:
    """None if there is then no density, or it has to be sampled."""
    with suppress(NoDensity):
        densities = _conditioned(whole, Choices.THRESHOLDS)
        if not _is_sampled(densities):
            return densities
    return None


def _count_of_branches(latents: Sequence[Variable], mixtures: Sequence[Variable]) -> float:
    """Roughly how many there would be, with every choice made."""
    finite = [latent for latent in latents if math.isfinite(joint_states([latent]))]
    counts = sum(size_of(latent) for latent in latents if latent not in finite)
    factors = [
        joint_states(finite),
        _USUAL_COUNT_VALUES ** min(counts, _USUAL_COUNT_VALUES),
        *(size_of(mixture_of(mixture).weights) for mixture in mixtures),
    ]
    return math.prod(map(float, factors))


def _suits_elimination(
    outputs: Sequence[Variable], latents: Sequence[Variable], count: float
) -> bool:
    """Whether branches would show nothing more, such as Gaussians or the parts of a line."""
    if not latents or math.isinf(joint_states(latents)) or not all(map(is_random, outputs)):
        return False
    if all(is_integer(output) and listed_values(output) is not None for output in outputs):
        return True
    is_wide = sum(map(size_of, outputs)) > 1
    if not (is_wide and count > _FEW_BRANCHES):
        return False
    return gaussians.given(outputs, gaussians.non_gaussian_draws(outputs)) is None


def _mixture_over(
    latents: Sequence[Variable], outputs: Sequence[Variable]
) -> GaussianMixture | None:
    """A component for each value of some finite latents, if the outputs are then Gaussian.

    One scalar may have very many values, as an index into the draws of a posterior does.
    """
    is_index = sum(map(size_of, latents)) == 1
    if joint_states(latents) > (_MOST_INDEXED_COMPONENTS if is_index else MOST_BRANCHES):
        return None
    gaussian = gaussians.given(outputs, latents) if draws_in(latents) == list(latents) else None
    if gaussian is None:
        return None
    values = all_combinations(latents)
    log_weights = log_mass_of(latents, values)
    possible = log_weights > -np.inf
    mixture = gaussian.mixture([each[..., possible] for each in values], log_weights[possible])
    return None if mixture is None else mixture.merged()
