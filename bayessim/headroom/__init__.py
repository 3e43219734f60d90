"""The Bayes error of a table, and how far a classifier is from it."""

from bayessim.headroom.estimate import estimate_bayes_error
from bayessim.headroom.result import Headroom

__all__ = ["Headroom", "estimate_bayes_error"]
