"""Finding from a few calls whether a function of rows is affine, and if so its slopes.

A selector or a scaler makes each output from one input. Two probes find such a map at any width:
one moves every input by its spread, and the other by a multiple of it that is different for each
input, so the ratio of an output's two responses names its input. Any other map is probed along a
basis. Every map is then tested on probes that it has not seen, near the rows and far from them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from bayessim.classifiers.external.region import Region
from bayessim.numerics.arrays import Floats, Ints

_TESTS = 6
_TOLERANCE = 1e-7  # as a share of each output's largest response
_ROUNDING = 1e-13  # as a share of its value
_MOST_ROWS_TESTED = 4096
_MOST_AXES = 2048  # probing each axis takes d² values


@dataclass(frozen=True, eq=False)
class AffineMap:
    """x ↦ image + (x - origin) @ slopes."""

    origin: Floats  # (d,)
    image: Floats  # (e,)
    slopes: Any  # (d, e); sparse where each output has one input

    def __call__(self, rows: Floats) -> Floats:
        return self.image + (rows - self.origin) @ self.slopes

    def then(self, later: "AffineMap") -> "AffineMap":
        return AffineMap(self.origin, later(self.image[None])[0], self.slopes @ later.slopes)

    def repeats(self, function: Callable[[Floats], Floats], region: Region) -> bool:
        """Whether it gives the function's values at the region's rows and landmarks."""
        rows = np.vstack([region.rows[:_MOST_ROWS_TESTED], region.landmarks])
        own = self(rows)
        tolerance = _TOLERANCE * np.abs(own - self.image).max(axis=0) + _ROUNDING * np.abs(own)
        return bool((np.abs(function(rows) - own) <= tolerance).all())


def affine_map(function: Callable[[Floats], Floats], region: Region) -> AffineMap | None:
    """The map that repeats `function`, from rows (P, d) to (P, e), or None if there is none."""
    centre, spread = region.centre, region.spread
    size, width = region.rows.shape
    marks = 1 + np.arange(width) / width
    tests = region.probes(_TESTS)
    plain, marked, mirrored = centre + spread, centre + marks * spread, 2 * centre - tests[-1]
    outputs = function(np.vstack([centre, plain, marked, mirrored, tests]))
    if not np.isfinite(outputs).all():
        return None
    image, responses = outputs[0], outputs[1:] - outputs[0]
    plain_response, marked_response, mirrored_response = responses[:3]
    test_responses = responses[3:]
    tolerance = _TOLERANCE * np.abs(responses).max(axis=0) + _ROUNDING * np.abs(image)
    if (np.abs(test_responses[-1] + mirrored_response) > tolerance).any():
        return None  # an affine map answers opposite moves with opposite responses

    moves = tests - centre

    def passes(predicted: Floats) -> bool:
        return bool((np.abs(predicted - test_responses) <= tolerance).all())

    inputs, gains = _one_input_each(plain_response, marked_response, spread)
    if passes(moves[:, inputs] * gains):
        return AffineMap(centre, image, _sparse_slopes(inputs, gains, width))
    if size < width:  # a map learnt from the rows, as PCA's is, has its slopes in their span
        span = np.linalg.qr((region.rows - centre).T).Q.T
        slopes = _slopes_along(span, function, region, image)
        if passes(moves @ slopes):
            return AffineMap(centre, image, slopes)
    if width <= max(size, _MOST_AXES):
        slopes = _slopes_along(np.eye(width), function, region, image)
        if passes(moves @ slopes):
            return AffineMap(centre, image, slopes)
    return None


def selection(inputs: Ints, region: Region) -> AffineMap:
    """The map that keeps these inputs."""
    slopes = _sparse_slopes(inputs, np.ones(len(inputs)), len(region.centre))
    return AffineMap(region.centre, region.centre[inputs], slopes)


def _sparse_slopes(inputs: Ints, gains: Floats, width: int) -> csc_array:
    return csc_array((gains, inputs, np.arange(len(inputs) + 1)), shape=(width, len(inputs)))


def _one_input_each(
    plain_response: Floats, marked_response: Floats, spread: Floats
) -> tuple[Ints, Floats]:
    """Each output's input and slope, where input j moved by 1 and then by 1 + j / d spreads."""
    width = len(spread)
    marks = marked_response / np.where(plain_response == 0, np.inf, plain_response)
    inputs = np.clip(np.rint((marks - 1) * width), 0, width - 1).astype(np.intp)
    return inputs, plain_response / spread[inputs]


def _slopes_along(
    basis: Floats, function: Callable[[Floats], Floats], region: Region, image: Floats
) -> Floats:
    """The slopes within the span of orthonormal directions (b, d)."""
    lengths = np.linalg.norm(basis * region.spread, axis=1, keepdims=True)
    responses = function(region.centre + lengths * basis) - image
    return basis.T @ (responses / lengths)
