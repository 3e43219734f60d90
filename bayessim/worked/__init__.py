"""Bayes' theorem, worked through as a textbook would."""

from bayessim.worked.stated import bayes_theorem, remaining_likelihood
from bayessim.worked.working import Working

__all__ = ["Working", "bayes_theorem", "remaining_likelihood"]
