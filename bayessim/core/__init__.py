"""The vocabulary that every other layer speaks."""

from bayessim.core.confusion import Confusion, ExactConfusion
from bayessim.core.costs import Costs
from bayessim.core.errors import Declined, InputError, NoDensity
from bayessim.core.estimate import Estimate
from bayessim.core.population import Population, Seed, Source
from bayessim.core.problem import Problem
from bayessim.core.risk import Risk
from bayessim.core.rule import BayesRule, QuadraticScores, Rule
from bayessim.core.structure import Gaussians, Line, LinePart, Structure, Table

__all__ = [
    "BayesRule",
    "Confusion",
    "Costs",
    "Declined",
    "Estimate",
    "ExactConfusion",
    "Gaussians",
    "InputError",
    "Line",
    "LinePart",
    "NoDensity",
    "Population",
    "Problem",
    "QuadraticScores",
    "Risk",
    "Rule",
    "Seed",
    "Source",
    "Structure",
    "Table",
]
