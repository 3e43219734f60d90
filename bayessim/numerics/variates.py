"""Independent uniform, normal and gamma variates, in loops that vectorise.

Normals come in pairs from the Box–Muller transform: a point with a uniform angle, at a squared
radius of -2 log u. Gammas come from normals by Marsaglia and Tsang's rejection method. The uniforms
come from many SFC64 generators (Doty-Humphrey) side by side, which SplitMix64 seeds.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.exponentials import log_within_range
from bayessim.numerics.jit import inner_kernel, simd_kernel
from bayessim.numerics.normals import BITS, uniform_from
from bayessim.numerics.series import series_at

type Words = NDArray[np.uint64]

_FEWEST_FOR_KERNEL = 2**12
_LANES = 64
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX, _SECOND_MIX = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
# Taylor series of sin(t) / t and cos(t) in t², highest power first; within 1e-14 for |t| ≤ π / 4.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(7, -1, -1))


def standard_normals(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Independent draws; many at once come several times as fast as from NumPy's ziggurat."""
    if math.prod(shape) < _FEWEST_FOR_KERNEL:
        return rng.standard_normal(shape)
    return next_normals(generators_from(_seed(rng)), math.prod(shape)).reshape(shape)


def standard_uniforms(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    if math.prod(shape) < _FEWEST_FOR_KERNEL:
        return rng.random(shape)
    return _next_uniforms(generators_from(_seed(rng)), math.prod(shape)).reshape(shape)


def standard_gammas(alphas: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Independent draws of scale 1, whose shape parameters `alphas` broadcast to `shape`."""
    if math.prod(shape) < _FEWEST_FOR_KERNEL or not np.min(alphas) >= 1:
        return rng.standard_gamma(alphas, shape)
    alphas = np.broadcast_to(alphas, shape).astype(float, order="C").ravel()
    values = standard_normals(shape, rng).ravel()
    uniforms = standard_uniforms(values.shape, rng)
    rejected = np.flatnonzero(_turn_into_gammas(alphas, values, uniforms))
    values[rejected] = rng.standard_gamma(alphas[rejected])  # a few in a hundred
    return values.reshape(shape)


def _seed(rng: np.random.Generator) -> np.uint64:
    return rng.integers(2**64, dtype=np.uint64)


@simd_kernel
def generators_from(seed: int) -> Words:
    """The four words of state (4, lanes) of each generator."""
    generators = np.empty((4, _LANES), dtype=np.uint64)
    words = generators.ravel()
    for i in range(len(words)):
        word = np.uint64(seed) + np.uint64(i + 1) * _STEP
        word = (word ^ (word >> np.uint64(30))) * _FIRST_MIX
        word = (word ^ (word >> np.uint64(27))) * _SECOND_MIX
        words[i] = word ^ (word >> np.uint64(31))
    return generators


@simd_kernel
def next_normals(generators: Words, count: int) -> Floats:
    out = np.empty(count + 2 * _LANES)
    squares, angles = np.empty(_LANES), np.empty(_LANES)
    for start in range(0, count, 2 * _LANES):
        _step(generators, squares)
        _step(generators, angles)
        for i in range(_LANES):
            squares[i] = -2 * log_within_range(squares[i])
        pairs = out[start : start + 2 * _LANES]
        for i in range(_LANES):
            radius = math.sqrt(squares[i])
            sine, cosine = _sine_and_cosine(2 * math.pi * (angles[i] - 0.5))
            pairs[i], pairs[_LANES + i] = radius * sine, radius * cosine
    return out[:count]


@simd_kernel
def shuffle(generators: Words, values: Ints) -> None:
    """Fisher and Yates's shuffle, in place."""
    uniforms = _next_uniforms(generators, len(values))
    for i in range(1, len(values)):
        other = min(int(uniforms[i] * (i + 1)), i)
        values[i], values[other] = values[other], values[i]


@simd_kernel
def _next_uniforms(generators: Words, count: int) -> Floats:
    out = np.empty(count + _LANES)
    for start in range(0, count, _LANES):
        _step(generators, out[start : start + _LANES])
    return out[:count]


@inner_kernel
def _step(generators: Words, uniforms: Floats) -> None:
    """One value from each generator, strictly between 0 and 1."""
    for i in range(_LANES):
        a, b, c, counter = generators[0, i], generators[1, i], generators[2, i], generators[3, i]
        word = a + b + counter
        generators[0, i] = b ^ (b >> np.uint64(11))
        generators[1, i] = c + (c << np.uint64(3))
        generators[2, i] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + word
        generators[3, i] = counter + np.uint64(1)
        uniforms[i] = uniform_from(np.int64(word >> np.uint64(64 - BITS)))


@simd_kernel
def _turn_into_gammas(alphas: Floats, normals: Floats, uniforms: Floats) -> Bools:
    """Each normal z proposes d (1 + z / √(9d))³, with d = alpha - 1/3. Marks those rejected."""
    cubes, log_chances = np.empty(len(normals)), np.empty(len(normals))
    for i in range(len(normals)):
        cubes[i] = (1 + normals[i] / math.sqrt(9 * alphas[i] - 3)) ** 3
    for i in range(len(normals)):
        d = alphas[i] - 1 / 3
        log_chances[i] = normals[i] ** 2 / 2 + d * (1 - cubes[i] + log_within_range(cubes[i]))
        normals[i] = d * cubes[i]
    is_rejected = cubes <= 0
    for i in range(len(normals)):
        is_rejected[i] |= log_within_range(uniforms[i]) >= log_chances[i]
    return is_rejected


@simd_kernel
def _sine_and_cosine(angle: float) -> tuple[float, float]:
    """For an angle within ±π: series for a quarter of it, which is then doubled twice."""
    quarter = angle / 4
    sine = quarter * series_at(quarter**2, _SINE)
    cosine = series_at(quarter**2, _COSINE)
    for _ in range(2):
        sine, cosine = 2 * sine * cosine, 1 - 2 * sine**2
    return sine, cosine
