"""What a classifier can do, so that its callers need not ask what it is."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Capabilities:
    """Each of our classifiers states its own; `capabilities_of` gives those of any estimator."""

    limit: Any  # an estimator that gives the same rule on unlimited data, and is quick to fit
    batched: bool = True  # it fits a whole stack of training sets as one array
    slow: bool = False  # a fit, or scoring it, takes milliseconds and not microseconds
    # It has few parameters, and its time grows in step with the rows. None means unknown until it
    # is fitted: it then counts as parametric if its scores prove linear or quadratic.
    parametric: bool | None = True
    # The covariances of Gaussian classes under which its model is the true one.
    covariances: Literal["shared", "diagonal", "any"] | None = None
    neighbours: int | Literal["cv"] | None = None  # k, if it is a vote of the nearest rows
    from_moments: bool = False  # of Gaussian classes it reads only the means and the scatter
    ignores_features: bool = False
    takes_tables: bool = False  # text columns need no encoding
    takes_gaps: bool = False  # rows that hold NaN are passed on to it

    def is_true_of(self, *, shared_covariance: bool, diagonal: bool) -> bool:
        """Whether its model is true of Gaussian classes with covariances of this kind."""
        if self.covariances == "shared":
            return shared_covariance
        if self.covariances == "diagonal":
            return diagonal
        return self.covariances == "any"
