"""A tail of a sum of independent terms, from the product of their Fourier transforms.

The terms are tilted by exp(s T) until the threshold is typical (Esscher's transform, at the saddle
point), so the error is relative in any tail. The lattice is then refined until the answer stands
still at and around the threshold.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayessim.analytic.convolution.terms import Lattice, Spectrum, Term
from bayessim.core import Declined
from bayessim.numerics.arrays import Floats

_FIRST_SIZE = 2**9
_MOST_POINTS = 2**22
_MOST_WORK = 2**25  # lattice points times their cost
_STEEPEST = 1e13
_CHECKED_STEPS = np.linspace(-4, 4, 5)  # from the threshold, on the coarser lattice
# Multiples of the tilt at which Chernoff's bound is tried, on each side of it.
_INWARD_TILTS = (0, 0.5, 0.8)
_OUTWARD_TILTS = (1.001, 1.03, 1.2, 2, 5)


@dataclass(frozen=True, eq=False)
class Sum:
    """Independent terms, each taken `counts` times."""

    terms: Sequence[Term]
    counts: Sequence[int]
    cost: float  # of one point of the lattice, in transforms and densities

    @property
    def mean(self) -> float:
        return self._total(lambda term: term.mean)

    def log_mgf(self, s: float) -> float:
        return self._total(lambda term: term.log_mgf(s))

    def limit(self, sign: int) -> float:
        return self._total(lambda term: term.limit(sign))

    def trimmed(self, mass: float) -> "Sum":
        return replace(self, terms=[term.trimmed(mass / sum(self.counts)) for term in self.terms])

    def _total(self, of: Callable[[Term], float]) -> float:
        return sum(count * of(term) for term, count in zip(self.terms, self.counts, strict=True))


@dataclass(frozen=True)
class Tail:
    above: bool
    log_mass: float
    log_error: float


class _Saddle(NamedTuple):
    tilt: float
    log_tail: float  # the saddle-point approximation


def one_tail(
    whole: Sum, threshold: float, discrete_tail: Callable[[bool], float] | None, tolerance: float
) -> Tail:
    """The tail that is easier to find, which is usually the smaller.

    `discrete_tail(above)` gives exactly the log mass of outcomes made of point masses alone.
    """
    body = whole.trimmed(tolerance * 1e-3)
    sign = 1 if body.mean < threshold else -1
    if _opposite_is_easier(body, threshold, sign):
        sign = -sign
        tolerance /= 30  # the tail that matters is what this one leaves
    above = sign > 0
    negligible = tolerance * 1e-2  # as a share of the tail
    log_discrete = -math.inf if discrete_tail is None else discrete_tail(above)
    if not whole.limit(sign) > sign * threshold + 1e-9:
        return Tail(above, log_discrete, log_discrete + math.log(negligible))

    terms, saddle = _trimmed_for_tail(whole, threshold, sign, negligible)
    log_scale = terms.log_mgf(saddle.tilt) - saddle.tilt * threshold
    period = _period(terms, threshold, saddle.tilt, saddle.log_tail + math.log(negligible))
    lattice = Lattice(saddle.tilt, period, _FIRST_SIZE)
    discrete = math.exp(log_discrete - log_scale)
    for value, change in _refinements(terms, lattice, threshold, discrete_tail is not None):
        mass = max(value, 0) + discrete
        if change < tolerance * mass:
            break
    error = change + tolerance / 2 * mass + 4 * negligible * math.exp(saddle.log_tail - log_scale)
    return Tail(above, float(np.log(mass)) + log_scale, math.log(error) + log_scale)


def _opposite_is_easier(body: Sum, threshold: float, sign: int) -> bool:
    """True for a tail that is large and also heavy, so that it allows little tilt."""
    saddle = _saddle(body, threshold, sign)
    is_large = saddle.log_tail > body.log_mgf(0) - 4
    return is_large and abs(_saddle(body, threshold, -sign).tilt) > 16 * abs(saddle.tilt)


def _trimmed_for_tail(
    whole: Sum, threshold: float, sign: int, negligible: float
) -> tuple[Sum, _Saddle]:
    """Heavy tails have no tilt, so they are cut off as far in as the answer allows."""
    cut_mass = negligible / 10
    while True:
        terms = whole.trimmed(cut_mass)
        saddle = _saddle(terms, threshold, sign)
        allowed = negligible * math.exp(saddle.log_tail)
        if cut_mass <= allowed:
            break
        cut_mass = allowed / 10
    if saddle.log_tail == -math.inf:
        raise Declined("the threshold is at the very edge of what the features can add up to")
    return terms, saddle


def _refinements(
    terms: Sum, coarse: Lattice, threshold: float, without_discrete: bool
) -> Iterator[tuple[float, float]]:
    """The scaled tail on ever finer lattices, and the most that it moved near the threshold."""
    coarse_weights = _fourier_weights(terms, coarse, threshold, without_discrete)
    size = 2 * coarse.size
    while size <= _MOST_POINTS:
        # A longer period too, so that any mass which wraps round shows as a change.
        fine = Lattice(coarse.tilt, 1.15 * coarse.period, size)
        fine_weights = _fourier_weights(terms, fine, threshold, without_discrete)
        offsets = _CHECKED_STEPS * coarse.period / coarse.size
        values = _invert(fine, fine_weights, offsets)
        change = np.abs(values - _invert(coarse, coarse_weights, offsets)).max()
        yield values[len(offsets) // 2], change
        coarse, coarse_weights = fine, fine_weights
        size *= 4
        if size * terms.cost > _MOST_WORK:
            return


def _saddle(terms: Sum, threshold: float, sign: int) -> _Saddle:
    """The tilt s that makes exp(K(s) - s t) / |s| least, by a pattern search in log |s|."""

    def height(s: float) -> float:
        return terms.log_mgf(sign * s) - sign * s * threshold - math.log(s)

    s, ratio = 0.5, 2.0
    here = height(s)
    while s < _STEEPEST and here > -math.inf:
        at_smaller, at_larger = height(s / ratio), height(s * ratio)
        second_difference = at_smaller + at_larger - 2 * here
        if at_smaller < here or here == math.inf:
            s, here = s / ratio, at_smaller
        elif at_larger < here:
            s, here = s * ratio, at_larger
        elif second_difference > 0.5 and ratio > 1 + 1e-9:
            ratio = math.sqrt(ratio)
        else:
            curvature = max(second_difference / math.log(ratio) ** 2, 1)
            return _Saddle(sign * s, here + math.log(s) - math.log(2 * math.pi * curvature) / 2)
    return _Saddle(sign * s, -math.inf)


def _period(terms: Sum, threshold: float, tilt: float, log_allowed: float) -> float:
    """Long enough, by Chernoff's bound, that the mass which wraps round either way is allowed."""

    def needed(multiple: float) -> float:
        s = tilt * multiple
        return (terms.log_mgf(s) - s * threshold - log_allowed) / abs(s - tilt)

    return max(min(map(needed, _INWARD_TILTS)), min(map(needed, _OUTWARD_TILTS)))


def _fourier_weights(
    terms: Sum, lattice: Lattice, threshold: float, without_discrete: bool
) -> Spectrum:
    """The coefficients of the tail's Fourier series about the threshold."""
    whole = discrete = 1.0  # the transforms of the sum, and of its point masses alone
    for term, count in zip(terms.terms, terms.counts, strict=True):
        of_term, of_point_masses = term.spectra(lattice)
        whole = whole * of_term**count
        discrete = discrete * of_point_masses**count
    omega = lattice.frequencies
    # A smooth cut-off keeps a jump elsewhere in T from ringing at the threshold.
    window = np.exp(-30 * (omega / omega[-1]) ** 8 + 1j * omega * threshold)
    # The transform of the tail's tilted indicator; each frequency but 0 stands for two.
    indicator = math.copysign(2 / lattice.period, lattice.tilt) / (lattice.tilt - 1j * omega)
    indicator[0] /= 2
    return (whole - discrete if without_discrete else whole) * window * indicator


def _invert(lattice: Lattice, weights: Spectrum, offsets: Floats) -> Floats:
    """The tail at the threshold plus each offset, over Chernoff's bound for it."""
    return np.array([(weights @ np.exp(1j * x * lattice.frequencies)).real for x in offsets])
