"""The Bayes error of a table, and how far a classifier is from it.

`estimate` leads through the steps: `data.roles` gives each column its use, `held_out` cross-fits
the stack of `learning`, `least_loss` extrapolates each of the `measures` to unlimited rows, and
`findings` gathers them. `grouping` decides whether a second run is needed, with other folds.
"""

from bayessim.headroom.estimate import estimate_bayes_error
from bayessim.headroom.result import Headroom

__all__ = ["Headroom", "estimate_bayes_error"]
