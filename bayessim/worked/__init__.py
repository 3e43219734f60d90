"""Bayes' theorem, worked through as a textbook would.

`from_problem`, `from_table` and `stated` each find the likelihoods in their own way. All give
`WorkedCases`, the arrays of n cases, and a `Working` lays out the steps for one of them.
"""

from bayessim.worked.stated import bayes_theorem, remaining_likelihood
from bayessim.worked.worked_cases import WorkedCases
from bayessim.worked.working import Working

__all__ = ["WorkedCases", "Working", "bayes_theorem", "remaining_likelihood"]
