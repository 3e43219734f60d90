"""Populations fitted to a table, with the uncertainty of the fit and a check of it."""

from bayessim.fitting.assessment import Assessment
from bayessim.fitting.check import FitCheck
from bayessim.fitting.population import FittedPopulation, from_data

__all__ = ["Assessment", "FitCheck", "FittedPopulation", "from_data"]
