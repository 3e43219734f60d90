"""The vocabulary that every other layer speaks."""

from bayessim.core.confusion import Confusion, ExactConfusion
from bayessim.core.costs import Costs
from bayessim.core.errors import Declined, InputError, NoDensity
from bayessim.core.estimate import Estimate
from bayessim.core.missingness import Missingness
from bayessim.core.oracle import BestPosterior, OracleKind
from bayessim.core.population import Population, Seed, Source
from bayessim.core.problem import Problem
from bayessim.core.quadratic_scores import QuadraticScores, Scores
from bayessim.core.regression import NormalRegression
from bayessim.core.risk import Risk
from bayessim.core.rule import BayesRule, Rule
from bayessim.core.structure import Gaussians, Line, LinePart, MassTable, Structure

__all__ = [
    "BayesRule",
    "BestPosterior",
    "Confusion",
    "Costs",
    "Declined",
    "Estimate",
    "ExactConfusion",
    "Gaussians",
    "InputError",
    "Line",
    "LinePart",
    "MassTable",
    "Missingness",
    "NoDensity",
    "NormalRegression",
    "OracleKind",
    "Population",
    "Problem",
    "QuadraticScores",
    "Risk",
    "Rule",
    "Scores",
    "Seed",
    "Source",
    "Structure",
]
