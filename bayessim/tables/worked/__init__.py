"""Bayes' theorem, worked through as a textbook would."""

from bayessim.tables.worked.stated import bayes_theorem, remaining_likelihood
from bayessim.tables.worked.working import Working

__all__ = ["Working", "bayes_theorem", "remaining_likelihood"]
