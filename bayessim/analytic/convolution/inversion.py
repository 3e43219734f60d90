"""A tail of a sum of independent terms, from the product of their Fourier transforms.

The terms are tilted by exp(s T) until the threshold is typical, so the error is relative in any
tail. The lattice is refined until the answer stands still at and around the threshold.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayessim.analytic.convolution.terms import Lattice, Spectrum, Term
from bayessim.core import Declined
from bayessim.numerics.arrays import Floats

_FIRST_SIZE = 2**9
_MOST_POINTS = 2**22
_MOST_WORK = 2**25  # lattice points times their cost
_STEEPEST = 1e13


@dataclass(frozen=True, eq=False)
class Sum:
    terms: Sequence[Term]
    counts: Sequence[int]
    cost: float  # of one point of the lattice, in transforms and densities

    def total(self, of: Callable[[Term], float]) -> float:
        return sum(n * of(term) for term, n in zip(self.terms, self.counts, strict=True))

    def log_mgf(self, s: float) -> float:
        return self.total(lambda term: term.log_mgf(s))

    def trimmed(self, mass: float) -> "Sum":
        return replace(self, terms=[term.trimmed(mass / sum(self.counts)) for term in self.terms])


@dataclass(frozen=True)
class Tail:
    above: bool
    log_mass: float
    log_error: float


def one_tail(
    whole: Sum, threshold: float, of_atoms: Callable[[bool], float] | None, tolerance: float
) -> Tail:
    """The smaller tail, as a rule.

    `of_atoms(above)` gives exactly the log mass of outcomes in which every term is an atom.
    """
    body = whole.trimmed(tolerance * 1e-3)
    sign = 1 if body.total(lambda term: term.mean) < threshold else -1
    tilt, log_guess = _saddle(body, threshold, sign)
    # A large tail that is also heavy is better found as what the opposite tail leaves.
    large = log_guess > body.log_mgf(0) - 4
    if large and abs(_saddle(body, threshold, -sign)[0]) > 16 * abs(tilt):
        sign, tolerance = -sign, tolerance / 30
    above, trim, small = sign > 0, tolerance * 1e-3, tolerance * 1e-2
    exact = -math.inf if of_atoms is None else of_atoms(above)
    if not whole.total(lambda term: term.limit(sign)) > sign * threshold + 1e-9:
        return Tail(above, exact, exact + math.log(small))
    while True:  # heavy tails have no tilt, so cut them off as far in as the answer allows
        terms = whole.trimmed(trim)
        tilt, log_guess = _saddle(terms, threshold, sign)
        if trim <= small * math.exp(log_guess):
            break
        trim = small * math.exp(log_guess) / 10
    if log_guess == -math.inf:
        raise Declined("the threshold is at the very edge of what the features can add up to")
    log_scale = terms.log_mgf(tilt) - tilt * threshold
    lattice = Lattice(
        tilt, _period(terms, threshold, tilt, log_guess + math.log(small)), _FIRST_SIZE
    )
    known = math.exp(exact - log_scale)
    for value, change in _refinements(terms, lattice, threshold, of_atoms is not None):
        mass = max(value, 0) + known
        if change < tolerance * mass:
            break
    error = change + tolerance / 2 * mass + 4 * small * math.exp(log_guess - log_scale)
    return Tail(above, float(np.log(mass)) + log_scale, math.log(error) + log_scale)


def _refinements(
    terms: Sum, coarse: Lattice, threshold: float, without_atoms: bool
) -> Iterator[tuple[float, float]]:
    """The scaled tail on ever finer lattices, and the most that it moved near the threshold."""
    before, size = _weights(terms, coarse, threshold, without_atoms), 2 * coarse.size
    while size <= _MOST_POINTS:
        # A longer period too, so that any mass which wraps round shows as a change.
        fine = Lattice(coarse.tilt, 1.15 * coarse.period, size)
        now = _weights(terms, fine, threshold, without_atoms)
        offsets = np.linspace(-4, 4, 5) * coarse.period / coarse.size
        values = _invert(fine, now, offsets)
        yield values[2], np.abs(values - _invert(coarse, before, offsets)).max()
        coarse, before, size = fine, now, 4 * size
        if size * terms.cost > _MOST_WORK:
            return


def _saddle(terms: Sum, threshold: float, sign: int) -> tuple[float, float]:
    """The tilt that makes exp(K(s) - s t) / |s| least, and the log tail that it suggests."""

    def height(s: float) -> float:
        return terms.log_mgf(sign * s) - sign * s * threshold - math.log(s)

    s, ratio = 0.5, 2.0
    here = height(s)
    while s < _STEEPEST and here > -math.inf:
        lower, higher = height(s / ratio), height(s * ratio)
        if lower < here or here == math.inf:
            s, here = s / ratio, lower
        elif higher < here:
            s, here = s * ratio, higher
        elif (bend := lower + higher - 2 * here) > 0.5 and ratio > 1 + 1e-9:
            ratio = math.sqrt(ratio)
        else:
            sharpness = max(bend / math.log(ratio) ** 2, 1)
            return sign * s, here + math.log(s) - math.log(2 * math.pi * sharpness) / 2
    return sign * s, -math.inf


def _period(terms: Sum, threshold: float, tilt: float, log_allowed: float) -> float:
    """Long enough, by Chernoff's bound, that the mass which wraps round either way is allowed."""

    def needed(s: float) -> float:
        return (terms.log_mgf(s) - s * threshold - log_allowed) / abs(s - tilt)

    inwards = min(needed(tilt * factor) for factor in (0, 0.5, 0.8))
    return max(inwards, min(needed(tilt * factor) for factor in (1.001, 1.03, 1.2, 2, 5)))


def _weights(terms: Sum, lattice: Lattice, threshold: float, without_atoms: bool) -> Spectrum:
    whole, atoms = 1.0, 1.0
    for term, count in zip(terms.terms, terms.counts, strict=True):
        spectra = term.spectra(lattice)
        whole, atoms = whole * spectra[0] ** count, atoms * spectra[1] ** count
    omega = lattice.frequencies
    # A smooth cut-off keeps a jump elsewhere in T from ringing at the threshold.
    window = np.exp(-30 * (omega / omega[-1]) ** 8 + 1j * omega * threshold)
    step = math.copysign(2 / lattice.period, lattice.tilt) / (lattice.tilt - 1j * omega)
    step[0] /= 2
    return (whole - atoms if without_atoms else whole) * window * step


def _invert(lattice: Lattice, weights: Spectrum, offsets: Iterable[float]) -> Floats:
    """The tail at the threshold plus each offset, over Chernoff's bound for it."""
    return np.array([(weights @ np.exp(1j * x * lattice.frequencies)).real for x in offsets])
