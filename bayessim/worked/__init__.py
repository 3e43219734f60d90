"""Bayes' theorem, worked through as a textbook would."""

from bayessim.worked.stated import bayes_theorem, remaining_likelihood
from bayessim.worked.working import Working
from bayessim.worked.workings import Workings

__all__ = ["Working", "Workings", "bayes_theorem", "remaining_likelihood"]
