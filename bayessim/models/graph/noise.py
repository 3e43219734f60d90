"""The randomness that one run of a graph consumes."""

import math
from collections.abc import Sequence

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.variates import standard_normals


class Noise:
    """Randomness for `count` cases.

    With `normals` (dimension, count), each draw that has an inverse CDF takes the next rows of
    it. `rng` serves everything else, and any rows past the end.
    """

    def __init__(self, count: int, rng: np.random.Generator, normals: Floats | None = None) -> None:
        self.count = count
        self.rng = rng
        self._normals = normals
        self.used = 0  # how many rows of the normals the run has asked for
        self.complete = True  # False once a draw has used `rng` for want of an inverse CDF

    @property
    def inverts(self) -> bool:
        """Whether draws should be made by inverse CDFs."""
        return self._normals is not None

    def normals(self, shape: Sequence[int]) -> Floats:
        """The next standard normals, (*shape, count)."""
        start = self.used
        self.used += math.prod(shape)
        if self._normals is None or self.used > len(self._normals):
            return standard_normals((*shape, self.count), self.rng)
        return self._normals[start : self.used].reshape(*shape, self.count)
