"""The Bayes error of a table, and how far a classifier is from it."""

from bayessim.headroom.estimate import Headroom, estimate_bayes_error

__all__ = ["Headroom", "estimate_bayes_error"]
