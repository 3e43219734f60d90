"""One feature's share of the score difference T, under one class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from scipy.fft import rfft

from bayessim.analytic.line.nodes import gauss_nodes
from bayessim.numerics.arrays import Floats, log_sum

ORDER = 8
_NEGLIGIBLE = 1e-15

type Spectrum = Any  # complex (frequencies,)


@dataclass(frozen=True)
class Lattice:
    """T modulo `period` on `size` points, with each value weighted by exp(tilt T)."""

    tilt: float
    period: float
    size: int

    @cached_property
    def frequencies(self) -> Floats:
        return 2 * np.pi / self.period * np.arange(self.size // 4, dtype=np.float64)

    @cached_property
    def _blur(self) -> Floats:
        return np.sinc(np.arange(self.size // 4) / self.size) ** 4

    def transform(self, values: Floats, masses: Floats) -> Spectrum:
        """Σ masses exp(-iω values): spread by cubic splines, whose blur is then divided out."""
        cell, f = np.divmod(np.fmod(values, self.period) * (self.size / self.period), 1)
        shares = [(1 - f) ** 3, (3 * f - 6) * f * f + 4, ((3 - 3 * f) * f + 3) * f + 1, f * f * f]
        slots = (cell.astype(int) + np.arange(-1, 3)[:, None]) % self.size
        spread = np.bincount(slots.ravel(), (shares * masses / 6).ravel(), self.size)
        return rfft(spread)[: self.size // 4] / self._blur


class Term(Protocol):
    """The finite values of a share; its mass is below one where T can be infinite."""

    @property
    def mean(self) -> float: ...

    def log_mgf(self, s: float) -> float:
        """log E exp(s T); infinite where there is none."""

    def limit(self, sign: int) -> float:
        """A bound on sign × T."""

    def trimmed(self, mass: float) -> Self:
        """Without the outermost values, of at most this mass."""

    def spectra(self, lattice: Lattice) -> tuple[Spectrum, Spectrum]:
        """The transform of the tilted share, as a whole and of its atoms alone."""


@dataclass(frozen=True, eq=False)
class Points:
    """Atoms, and Gauss nodes on intervals of a feature that can be cut finer on demand."""

    atoms: Floats  # (2, n) values and log masses
    intervals: Floats  # (2, p)
    nodes: Floats  # (2, p, ORDER) values and log masses
    at: Callable[[Floats, Floats], Floats] | None  # points and log weights to such nodes

    @cached_property
    def _every(self) -> Floats:
        every = np.hstack([self.atoms, self.nodes.reshape(2, -1)])
        return every[:, every[1] > -np.inf]

    @property
    def mean(self) -> float:
        return float(self._every[0] @ np.exp(self._every[1] - self.log_mgf(0)))

    def log_mgf(self, s: float) -> float:
        logs = self._every[1] + s * self._every[0]
        peak = logs.max(initial=-1e300)
        return float(peak + np.log(np.exp(logs - peak).sum()))

    def limit(self, sign: int) -> float:
        # Between the nodes of a panel, T may go a little further than it does at them.
        values = sign * self.nodes[0, (self.nodes[1] > -np.inf).all(axis=1)]
        between = (values.max(axis=1) + np.ptp(values, axis=1) / 4).max(initial=-np.inf)
        return float((sign * self._every[0]).max(initial=between))

    def trimmed(self, mass: float) -> Self:
        masses, live = np.exp(self.nodes[1]).sum(axis=1), self.nodes[1] > -np.inf
        kept = live.any(axis=1)
        for sign in (-1, 1):
            order = np.argsort(np.where(live, sign * self.nodes[0], np.inf).min(axis=1))
            kept[order[masses[order].cumsum() < mass / 2]] = False
        return replace(self, intervals=self.intervals[:, kept], nodes=self.nodes[:, kept])

    def spectra(self, lattice: Lattice) -> tuple[Spectrum, Spectrum]:
        total = self.log_mgf(lattice.tilt)

        def transform(points: Floats) -> Spectrum:
            masses = np.exp(points[1] + lattice.tilt * points[0] - total)
            return lattice.transform(points[0], masses) if masses.any() else 0.0

        of_atoms = transform(self.atoms)
        return of_atoms + transform(self._finer(lattice, total)), of_atoms

    def _finer(self, lattice: Lattice, total: float) -> Floats:
        """Nodes closer than the lattice's points, except where there is little mass."""
        if self.at is None or not self.nodes.size:
            return np.empty((2, 0))
        share = np.exp(log_sum(self.nodes[1] + lattice.tilt * self.nodes[0], axis=1) - total)
        extent = np.minimum(np.ptp(self.nodes[0], axis=1) / lattice.period, 1)
        wanted = (extent * lattice.size / 2 + lattice.size**0.25 / 4) * np.sqrt(
            np.fmin(1e3 * share, 1)
        )
        counts = np.where(share > _NEGLIGIBLE, np.ceil(wanted), 0).astype(int)
        owner = np.repeat(np.arange(len(counts)), counts)
        place = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
        low, high = self.intervals[:, owner]
        pieces = low + (high - low) / counts[owner] * np.array([place, place + 1])
        return self.at(*gauss_nodes(pieces, ORDER)).reshape(2, -1) if len(owner) else pieces


@dataclass(frozen=True, eq=False)
class QuadraticForm:
    """The share of a block of Gaussian features, in the terms of `numerics.quadratic_form`."""

    lam: Floats
    beta: Floats
    gamma: Floats
    constant: float

    @property
    def mean(self) -> float:
        return float(self.constant + self.lam.sum() + self.gamma.sum())

    def cumulant(self, s: Any) -> Any:
        """log E exp(s T) at real or complex s, of any shape."""
        total = self.constant * s
        for start in range(0, len(self.lam), step := max(2**18 // np.size(s), 1)):
            lam, beta, gamma = (v[start : start + step] for v in (self.lam, self.beta, self.gamma))
            at = np.asarray(s)[..., None]
            base = 1 - 2 * lam * at
            total = total + (at * (gamma + beta * at) / base - np.log(base) / 2).sum(axis=-1)
        return total

    def log_mgf(self, s: float) -> float:
        return float(self.cumulant(s)) if (2 * self.lam * s < 1).all() else np.inf

    def limit(self, sign: int) -> float:
        if (sign * self.lam > 0).any() or self.beta[self.lam == 0].any():
            return np.inf
        return float(sign * (self.constant - np.nansum(self.beta / self.lam) / 2))

    def trimmed(self, mass: float) -> Self:
        return self

    def spectra(self, lattice: Lattice) -> tuple[Spectrum, Spectrum]:
        logs = self.cumulant(lattice.tilt - 1j * lattice.frequencies)
        return np.exp(logs - logs[0].real), 0.0
