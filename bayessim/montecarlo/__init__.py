"""Risk by simulation. Nothing here sees an analytic result, so their agreement means something."""

from bayessim.montecarlo.bracket import bracket
from bayessim.montecarlo.budget import Budget
from bayessim.montecarlo.count import count
from bayessim.montecarlo.points import ScoringPoints, scoring_points
from bayessim.montecarlo.sampling import sampled_regret, sampled_risk
from bayessim.montecarlo.simulate import simulate

__all__ = [
    "Budget",
    "ScoringPoints",
    "bracket",
    "count",
    "sampled_regret",
    "sampled_risk",
    "scoring_points",
    "simulate",
]
