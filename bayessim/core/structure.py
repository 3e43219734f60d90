"""What is known about the form of the class densities, as plain arrays and functions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayessim.core.regression import NormalRegression
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.mixtures import GaussianMixture


@dataclass(frozen=True, eq=False, kw_only=True)
class Gaussians(GaussianMixture):
    """The columns on which every class is a Gaussian mixture, with all classes' components.

    The C components are sorted by class, and their weights sum to one within each class.
    """

    columns: Ints  # (d,) positions in a row
    owner: Ints  # (C,) the class of each component

    @property
    def is_mixture(self) -> bool:
        return len(self.owner) > self.owner[-1] + 1


@dataclass(frozen=True, eq=False)
class MassTable:
    """Columns with finitely many joint values."""

    columns: Ints  # (c,)
    values: Floats  # (cells, c)
    log_mass: Floats  # (cells, K) log P(values | class)


@dataclass(frozen=True, eq=False)
class LinePart:
    """One mixture component of one class on a single column. Functions map (n,) to (n,)."""

    owner: int
    log_weight: float
    log_density: Callable[[Floats], Floats]  # a log mass where there is one; -inf off support
    log_cdf: Callable[[Floats], Floats] | None  # None where PyMC has none
    landmarks: Floats  # sorted points that span the distribution: quantiles, or sorted draws
    point_masses: Floats  # where a part that is not `integer` has them, as at censoring bounds
    integer: bool


@dataclass(frozen=True, eq=False)
class Line:
    """One column that is independent of all others within each class."""

    column: int
    parts: tuple[LinePart, ...]
    # (n,) -> (n, K). Where some class has a mass, a class with only a density gets -inf.
    log_density: Callable[[Floats], Floats]

    @property
    def class_count(self) -> int:
        return 1 + max(part.owner for part in self.parts)

    @property
    def is_integer(self) -> bool:
        return all(part.integer for part in self.parts)


@dataclass(frozen=True, eq=False)
class Structure:
    """A split of the columns into groups that are independent within each class.

    `gaussians`, each of `tables`, and `others` share no column and together hold them all.
    `line(column)` describes any column that is independent of the rest, whichever group it is in.
    """

    gaussians: Gaussians | None
    tables: tuple[MassTable, ...]
    others: Ints
    line: Callable[[int], Line | None]
    # Total variation between these densities and the model's, left by quadrature over latents.
    error: float = 0.0
    # Where the label is a regression on normal columns. They all count as `others`.
    regression: NormalRegression | None = None

    @staticmethod
    def opaque(width: int, regression: NormalRegression | None = None) -> "Structure":
        """No group of columns has a known form within the classes."""
        return Structure(None, (), np.arange(width), lambda column: None, regression=regression)
