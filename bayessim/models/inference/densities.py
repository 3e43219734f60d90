"""What every method of integration gives: the density of one branch, with its error and cost."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayessim.models.density.scalars import transport_for
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import is_integer, size_of
from bayessim.models.inference.branches import Branch
from bayessim.models.inference.elimination.row_terms import WORK_PER_ELEMENT, cleaned
from bayessim.numerics.arrays import POLE, Bools, Floats, log_sum
from bayessim.numerics.mixtures import GaussianMixture
from bayessim.numerics.whole_numbers import as_integers

SETTLED_LOG_DENSITY = 2e-3  # two careful evaluations agree if their logs are this near
_LOG_DENSITY_BESIDE_POLE = 400


class LogDensities(NamedTuple):
    """The log density at each of n points. The last two may be one number for all."""

    logs: Floats
    masses: Any = 0  # how many elements sit on a point mass; a mass outweighs any density
    doubt: Any = 0.0  # how far a careful evaluation's log may be off


class Evaluator(Protocol):
    """A function of points (d, n). If `careful`, it spends time to be right for outliers too."""

    @property
    def work(self) -> float:
        """A rough time for one point, in nanoseconds."""

    def __call__(self, points: Floats, careful: bool = False) -> LogDensities: ...

    def __hash__(self) -> int: ...


def log_gap(first: Floats, second: Floats) -> Floats:
    """How far apart two log densities are; zero where both densities are."""
    with np.errstate(invalid="ignore"):
        return np.where(first == second, 0.0, np.abs(first - second))


def dominant(parts: Sequence[LogDensities]) -> LogDensities:
    """The parts stacked (parts, n). At each point, those with fewer masses become -inf."""
    logs = np.array([part.logs for part in parts])
    doubts = np.zeros((len(parts), 1))
    if any(np.ndim(part.doubt) or part.doubt for part in parts):
        doubts = np.array([np.broadcast_to(part.doubt, logs.shape[1]) for part in parts])
    counts = [part.masses for part in parts]
    if all(isinstance(count, int) and count == counts[0] for count in counts):
        return LogDensities(logs, counts[0], doubts)
    masses = np.where(logs > -np.inf, [np.broadcast_to(c, logs.shape[1]) for c in counts], -1)
    most = masses.max(axis=0)
    return LogDensities(np.where(masses == most, logs, -np.inf), most, doubts)


def total(parts: Sequence[LogDensities]) -> LogDensities:
    """The sum of several densities."""
    if len(parts) == 1:
        return parts[0]
    logs, masses, doubts = dominant(parts)
    summed = log_sum(logs, axis=0)
    if not doubts.any():
        return LogDensities(summed, masses)
    with np.errstate(invalid="ignore"):
        return LogDensities(summed, masses, np.nan_to_num(log_sum(logs + doubts, axis=0) - summed))


def split_among(outputs: Sequence[Variable], points: Floats) -> tuple[list[Any], Bools | None]:
    """Each output's value in its own type, and the points whose integers really are integers."""
    values = []
    is_whole = None
    start = 0
    for output in outputs:
        block = points[start : start + size_of(output)]
        start += len(block)
        typed, is_exact = _typed(block, output)
        if is_exact is not None:
            is_whole = is_exact if is_whole is None else is_whole & is_exact
        values.append(typed.reshape(*output.type.shape, points.shape[1]))
    return values, is_whole


def _typed(block: Floats, output: Variable) -> tuple[Any, Bools | None]:
    if not is_integer(output):
        return block.astype(output.dtype, copy=False), None
    integers, is_whole = as_integers(np.ascontiguousarray(block, dtype=float))
    typed = integers.astype(output.dtype, copy=False)
    fits = True if typed is integers else (typed == integers).all(axis=0)
    return typed, is_whole & fits


class BranchDensity(ABC):
    """The density of a branch's outputs, with its latents integrated out."""

    method: str
    branch: Branch
    work: float  # a rough time for one point, in nanoseconds
    latents: Sequence[Variable] = ()  # those that are summed over numerically
    error: float = 0.0  # in total variation; a sampled density has bounds in its place
    is_sampled: bool = False
    mixture: GaussianMixture | None = None

    @abstractmethod
    def _evaluate(self, points: Floats, careful: bool) -> LogDensities: ...

    def __call__(self, points: Floats, careful: bool = False) -> LogDensities:
        found = self._evaluate(points, careful)
        if self.mixture is None and np.isneginf(found.logs).any():
            return found._replace(
                logs=np.where(self._on_pole(points, found.logs), POLE, found.logs)
            )
        return found

    def _on_pole(self, points: Floats, logs: Floats) -> Bools:
        """Tiny draws underflow to zero, which PyMC calls impossible even if it is a pole."""
        outputs = self.branch.outputs
        continuous = np.repeat([not is_integer(o) for o in outputs], list(map(size_of, outputs)))
        zeros = (points == 0) & continuous[:, None]
        suspect = np.isneginf(logs) & zeros.any(axis=0)
        if suspect.any():
            nearby = np.where(zeros, np.finfo(float).tiny, points)[:, suspect]
            suspect[suspect] = self._evaluate(nearby, False).logs > _LOG_DENSITY_BESIDE_POLE
        return suspect

    # A sampled density overrides these three; see `sampling`. For any other, they tell nothing.

    def resampled(self, rng: np.random.Generator) -> "BranchDensity":
        """A copy with fresh draws of any latents that all rows share."""
        return self

    def draw(self, noise: Noise) -> tuple[Floats, Floats | None]:
        """Points (d, n), and what `informed` must be told about their latents."""
        return self._program.columns(noise=noise), None

    def informed(
        self, points: Floats, latents: Floats | None, rng: np.random.Generator
    ) -> LogDensities:
        """As a call, with the true `latents` among the draws of each row where they are not NaN."""
        return self(points)

    @cached_property
    def _program(self) -> Program:
        return Program(self.branch.outputs, quantile_for=transport_for)


class GaussianDensity(BranchDensity):
    method = "closed form"

    def __init__(self, branch: Branch, mixture: GaussianMixture) -> None:
        self.branch = branch
        self.mixture: GaussianMixture = mixture
        self.work = mixture_work(mixture)

    def _evaluate(self, points: Floats, careful: bool) -> LogDensities:
        return LogDensities(self.mixture.log_density(points))


def mixture_work(mixture: GaussianMixture) -> float:
    components, width = mixture.means.shape
    products = width if mixture.diagonal else width**2 / 2
    return WORK_PER_ELEMENT * width + (components - 1) * (3 + 0.05 * products)


class FamilyDensity(BranchDensity):
    """One scalar from one of PyMC's families, with fixed parameters."""

    method = "closed form"
    work = WORK_PER_ELEMENT

    def __init__(self, branch: Branch, log_density: Callable[[Floats], Floats]) -> None:
        self.branch = branch
        self._log_density = log_density

    def _evaluate(self, points: Floats, careful: bool) -> LogDensities:
        (value,), is_whole = split_among(self.branch.outputs, points)
        logs = cleaned(self._log_density(value))
        if is_whole is None:
            return LogDensities(logs)
        return LogDensities(np.where(is_whole, logs, -np.inf), 1)
