"""Populations whose draws and densities come from PyMC graphs."""

from bayessim.models.population.base import GraphPopulation
from bayessim.models.population.by_class import ClassPopulation
from bayessim.models.population.joint import JointPopulation

__all__ = ["ClassPopulation", "GraphPopulation", "JointPopulation"]
