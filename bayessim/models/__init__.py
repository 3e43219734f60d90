"""Populations from PyMC: the graph is the only definition of every draw and density."""

from bayessim.models.from_distributions import from_distributions
from bayessim.models.from_model import from_model
from bayessim.models.from_network import from_network
from bayessim.models.risk.model import from_risk_model

__all__ = ["from_distributions", "from_model", "from_network", "from_risk_model"]
