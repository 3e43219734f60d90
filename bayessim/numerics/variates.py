"""Independent normal and gamma variates, in loops that vectorise.

Normals come in pairs from the Box–Muller transform: a point with a uniform angle, at a squared
radius of -2 log u. Gammas come from normals by Marsaglia and Tsang's rejection method. The uniforms
come from SplitMix64 (Steele, Lea and Flood), in which no step waits for the one before.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Bools, Floats
from bayessim.numerics.exponentials import log_within_range
from bayessim.numerics.jit import simd_kernel
from bayessim.numerics.normals import BITS, BLOCK, uniform_from
from bayessim.numerics.series import series_at

_FEWEST_FOR_KERNEL = 2**14
_PAIR_BLOCK = 2 * BLOCK
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX, _SECOND_MIX = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
# Taylor series of sin(t) / t and cos(t) in t², highest power first; within 1e-14 for |t| ≤ π / 4.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(7, -1, -1))


def standard_normals(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Independent draws; many at once come several times as fast as from NumPy's ziggurat."""
    count = math.prod(shape)
    if count < _FEWEST_FOR_KERNEL:
        return rng.standard_normal(shape)
    out = np.empty(math.ceil(count / _PAIR_BLOCK) * _PAIR_BLOCK)
    _fill_normals(_seed(rng), out)
    return out[:count].reshape(shape)


def standard_gammas(alphas: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Independent draws of scale 1, whose shape parameters `alphas` broadcast to `shape`."""
    if math.prod(shape) < _FEWEST_FOR_KERNEL or not np.min(alphas) >= 1:
        return rng.standard_gamma(alphas, shape)
    alphas = np.broadcast_to(alphas, shape).astype(float, order="C").ravel()
    values = standard_normals(shape, rng).ravel()
    rejected = np.flatnonzero(_turn_into_gammas(_seed(rng), alphas, values))
    values[rejected] = rng.standard_gamma(alphas[rejected])  # a few in a hundred
    return values.reshape(shape)


def _seed(rng: np.random.Generator) -> np.uint64:
    return rng.integers(2**64, dtype=np.uint64)


@simd_kernel
def _fill_normals(seed: np.uint64, out: Floats) -> None:
    uniforms, radii = np.empty(_PAIR_BLOCK), np.empty(BLOCK)
    for start in range(0, len(out), _PAIR_BLOCK):
        for i in range(_PAIR_BLOCK):
            uniforms[i] = _uniform(seed, start + i)
        for i in range(BLOCK):
            radii[i] = math.sqrt(-2 * log_within_range(uniforms[i]))
        pairs = out[start : start + _PAIR_BLOCK]
        for i in range(BLOCK):
            sine, cosine = _sine_and_cosine(2 * math.pi * (uniforms[BLOCK + i] - 0.5))
            pairs[i], pairs[BLOCK + i] = radii[i] * sine, radii[i] * cosine


@simd_kernel
def _turn_into_gammas(seed: np.uint64, alphas: Floats, normals: Floats) -> Bools:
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
        is_rejected[i] |= log_within_range(_uniform(seed, i)) >= log_chances[i]
    return is_rejected


@simd_kernel
def _uniform(seed: np.uint64, position: int) -> float:
    """The stream's value at a position, strictly between 0 and 1."""
    state = seed + np.uint64(position + 1) * _STEP
    state = (state ^ (state >> np.uint64(30))) * _FIRST_MIX
    state = (state ^ (state >> np.uint64(27))) * _SECOND_MIX
    digits = np.int64((state ^ (state >> np.uint64(31))) >> np.uint64(64 - BITS))
    return uniform_from(digits)


@simd_kernel
def _sine_and_cosine(angle: float) -> tuple[float, float]:
    """For an angle within ±π: series for a quarter of it, which is then doubled twice."""
    quarter = angle / 4
    sine = quarter * series_at(quarter**2, _SINE)
    cosine = series_at(quarter**2, _COSINE)
    for _ in range(2):
        sine, cosine = 2 * sine * cosine, 1 - 2 * sine**2
    return sine, cosine
