"""Populations fitted to rows of data, with the uncertainty of the fit and a check of it."""

from bayessim.fitting.assessment import Assessment
from bayessim.fitting.check import FitCheck
from bayessim.fitting.from_data import from_data
from bayessim.fitting.from_posterior import from_posterior
from bayessim.fitting.population import FittedPopulation

__all__ = ["Assessment", "FitCheck", "FittedPopulation", "from_data", "from_posterior"]
