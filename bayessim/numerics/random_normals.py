"""Independent standard normals, by the Box–Muller transform in loops that vectorise.

Each pair is a point with a uniform angle, at a squared radius of -2 log u. The uniforms come from
SplitMix64 (Steele, Lea and Flood), in which no step waits for the one before.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import simd_kernel
from bayessim.numerics.normals import BITS, BLOCK, fill_logs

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
    _fill(rng.integers(2**64, dtype=np.uint64), out)
    return out[:count].reshape(shape)


@simd_kernel
def _fill(seed: np.uint64, out: Floats) -> None:
    uniforms, logs = np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, len(out), _PAIR_BLOCK):
        middle = start + BLOCK
        for i in range(BLOCK):
            uniforms[i] = _uniform(seed, start + i)
        fill_logs(uniforms, logs)
        firsts, seconds = out[start:middle], out[middle : middle + BLOCK]
        for i in range(BLOCK):
            radius = math.sqrt(-2 * logs[i])
            sine, cosine = _sine_and_cosine(2 * math.pi * (_uniform(seed, middle + i) - 0.5))
            firsts[i], seconds[i] = radius * sine, radius * cosine


@simd_kernel
def _uniform(seed: np.uint64, position: int) -> float:
    """The stream's value at a position, strictly between 0 and 1."""
    state = seed + np.uint64(position + 1) * _STEP
    state = (state ^ (state >> np.uint64(30))) * _FIRST_MIX
    state = (state ^ (state >> np.uint64(27))) * _SECOND_MIX
    digits = np.int64((state ^ (state >> np.uint64(31))) >> np.uint64(64 - BITS))
    return float((digits + 0.5) * 2.0**-BITS)


@simd_kernel
def _sine_and_cosine(angle: float) -> tuple[float, float]:
    """For an angle within ±π: series for a quarter of it, which is then doubled twice."""
    quarter = angle / 4
    sine = cosine = 0.0
    for power in range(len(_SINE)):
        sine = sine * quarter**2 + _SINE[power]
        cosine = cosine * quarter**2 + _COSINE[power]
    sine *= quarter
    for _ in range(2):
        sine, cosine = 2 * sine * cosine, 1 - 2 * sine**2
    return sine, cosine
