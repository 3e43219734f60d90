"""The distribution of one term of the score difference T, under one class."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from scipy.fft import rfft

from bayessim.analytic.gaussian.two_classes import ScoreDifference
from bayessim.numerics.arrays import HUGE, Floats, log_sum

ORDER = 8  # Gauss nodes in a panel
_NEGLIGIBLE = 1e-15
_BATCH = 2**18

type Spectrum = Any  # complex (frequencies,)


@dataclass(frozen=True)
class Lattice:
    """T modulo `period` on `size` points, with each value weighted by exp(tilt T)."""

    tilt: float
    period: float
    size: int

    @cached_property
    def frequencies(self) -> Floats:
        """The lowest few of the lattice's, at which aliasing is slight."""
        return 2 * np.pi / self.period * np.arange(self.size // 4, dtype=np.float64)

    @cached_property
    def _spline_spectrum(self) -> Floats:
        return np.sinc(np.arange(len(self.frequencies)) / self.size) ** 4

    def transform(self, values: Floats, masses: Floats) -> Spectrum:
        """Σ masses exp(-iω values), by a non-uniform FFT.

        Cubic B-splines spread each mass over four points, and their spectrum is then divided out.
        """
        cell, f = np.divmod(np.fmod(values, self.period) * (self.size / self.period), 1)
        splines = [(1 - f) ** 3, (3 * f - 6) * f * f + 4, ((3 - 3 * f) * f + 3) * f + 1, f * f * f]
        slots = (cell.astype(int) + np.arange(-1, 3)[:, None]) % self.size
        spread = np.bincount(slots.ravel(), (splines * masses / 6).ravel(), self.size)
        return rfft(spread)[: len(self.frequencies)] / self._spline_spectrum


class Term(Protocol):
    """The finite values of a term; its mass is below one where it can be infinite."""

    @property
    def mean(self) -> float: ...

    def log_mgf(self, s: float) -> float:
        """log E exp(s T); infinite where there is none."""

    def limit(self, sign: int) -> float:
        """A bound on sign × T."""

    def trimmed(self, mass: float) -> Self:
        """Without the outermost values, of at most this mass."""

    def spectra(self, lattice: Lattice) -> tuple[Spectrum, Spectrum]:
        """The transform of the tilted term, as a whole and of its point masses alone."""


@dataclass(frozen=True, eq=False)
class TabulatedTerm:
    """Point masses, and Gauss nodes on p intervals of a feature that can be cut finer on demand.

    `point_masses` (2, n) and `nodes` (2, p, ORDER) hold values of T and then their log masses.
    """

    point_masses: Floats
    intervals: Floats = field(default_factory=lambda: np.empty((2, 0)))
    nodes: Floats = field(default_factory=lambda: np.empty((2, 0, ORDER)))
    nodes_in: Callable[[Floats], Floats] | None = None  # from other intervals to their nodes

    @cached_property
    def _support(self) -> tuple[Floats, Floats]:
        """Every value that has a mass, and its log mass."""
        values, log_masses = np.hstack([self.point_masses, self.nodes.reshape(2, -1)])
        possible = log_masses > -np.inf
        return values[possible], log_masses[possible]

    @property
    def mean(self) -> float:
        values, log_masses = self._support
        return float(values @ np.exp(log_masses - self.log_mgf(0)))

    def log_mgf(self, s: float) -> float:
        values, log_masses = self._support
        logs = log_masses + s * values
        peak = logs.max(initial=-HUGE)
        return float(peak + np.log(np.exp(logs - peak).sum()))

    def limit(self, sign: int) -> float:
        values, log_masses = self.nodes
        in_panels = sign * values[(log_masses > -np.inf).all(axis=1)]
        # Between the nodes of a panel, T may go a little further than it does at them.
        between = (in_panels.max(axis=1) + np.ptp(in_panels, axis=1) / 4).max(initial=-np.inf)
        return float((sign * self._support[0]).max(initial=between))

    def trimmed(self, mass: float) -> Self:
        values, log_masses = self.nodes
        panel_masses = np.exp(log_masses).sum(axis=1)
        possible = log_masses > -np.inf
        kept = possible.any(axis=1)
        for sign in (-1, 1):
            outermost_first = np.argsort(np.where(possible, sign * values, np.inf).min(axis=1))
            kept[outermost_first[panel_masses[outermost_first].cumsum() < mass / 2]] = False
        return replace(self, intervals=self.intervals[:, kept], nodes=self.nodes[:, kept])

    def spectra(self, lattice: Lattice) -> tuple[Spectrum, Spectrum]:
        log_total = self.log_mgf(lattice.tilt)

        def transform(values: Floats, log_masses: Floats) -> Spectrum:
            masses = np.exp(log_masses + lattice.tilt * values - log_total)
            return lattice.transform(values, masses) if masses.any() else 0.0

        discrete = transform(*self.point_masses)
        return discrete + transform(*self._finer_nodes(lattice, log_total)), discrete

    def _finer_nodes(self, lattice: Lattice, log_total: float) -> Floats:
        """Nodes (2, n) closer than the lattice's points, except where there is little mass."""
        if self.nodes_in is None or not self.nodes.size:
            return np.empty((2, 0))
        values, log_masses = self.nodes
        tilted_masses = np.exp(log_sum(log_masses + lattice.tilt * values, axis=1) - log_total)
        periods_spanned = np.minimum(np.ptp(values, axis=1) / lattice.period, 1)
        wanted = periods_spanned * lattice.size / 2 + lattice.size**0.25 / 4
        wanted *= np.sqrt(np.fmin(1e3 * tilted_masses, 1))
        pieces = np.where(tilted_masses > _NEGLIGIBLE, np.ceil(wanted), 0).astype(int)
        if not pieces.any():
            return np.empty((2, 0))
        panel = np.repeat(np.arange(len(pieces)), pieces)
        place = np.arange(len(panel)) - (pieces.cumsum() - pieces)[panel]
        low, high = self.intervals[:, panel]
        finer = low + (high - low) / pieces[panel] * np.array([place, place + 1])
        return self.nodes_in(finer).reshape(2, -1)


@dataclass(frozen=True, eq=False)
class QuadraticTerm:
    """The term of a block of Gaussian features, as λ, β, γ and c of `numerics.quadratic_form`."""

    eigenvalues: Floats
    beta: Floats
    gamma: Floats
    constant: float

    @classmethod
    def of(cls, difference: ScoreDifference, k: int) -> Self:
        """For the first rule, under the Gaussian of class k."""
        shape = difference.beta.shape
        eigenvalues = np.zeros(shape) if difference.eigenvalues is None else difference.eigenvalues
        return cls(
            eigenvalues=np.broadcast_to(eigenvalues, shape)[0, k],
            beta=difference.beta[0, k],
            gamma=np.broadcast_to(difference.gamma, shape)[0, k],
            constant=np.broadcast_to(difference.constant, (1, 2))[0, k],
        )

    @property
    def mean(self) -> float:
        return float(self.constant + self.eigenvalues.sum() + self.gamma.sum())

    def cumulant(self, s: Any) -> Any:
        """log E exp(s T) at real or complex s, of any shape."""
        total = self.constant * s
        at = np.asarray(s)[..., None]
        step = max(_BATCH // at.size, 1)
        for start in range(0, len(self.beta), step):
            batch = slice(start, start + step)
            base = 1 - 2 * self.eigenvalues[batch] * at
            terms = at * (self.gamma[batch] + self.beta[batch] * at) / base - np.log(base) / 2
            total = total + terms.sum(axis=-1)
        return total

    def log_mgf(self, s: float) -> float:
        return float(self.cumulant(s)) if (2 * self.eigenvalues * s < 1).all() else np.inf

    def limit(self, sign: int) -> float:
        if (sign * self.eigenvalues > 0).any() or self.beta[self.eigenvalues == 0].any():
            return np.inf
        return float(sign * (self.constant - np.nansum(self.beta / self.eigenvalues) / 2))

    def trimmed(self, mass: float) -> Self:
        return self

    def spectra(self, lattice: Lattice) -> tuple[Spectrum, Spectrum]:
        logs = self.cumulant(lattice.tilt - 1j * lattice.frequencies)
        return np.exp(logs - logs[0].real), 0.0
