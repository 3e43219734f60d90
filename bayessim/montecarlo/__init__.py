"""Risk by simulation. Nothing here sees an analytic result, so their agreement means something."""

from bayessim.montecarlo.bracket import bracket
from bayessim.montecarlo.budget import Budget
from bayessim.montecarlo.count import count
from bayessim.montecarlo.points import ScoringPoints, draws_as_precise_as, scoring_points
from bayessim.montecarlo.sampling import sampled_regret, sampled_risk, sampling_methods
from bayessim.montecarlo.simulate import simulate

__all__ = [
    "Budget",
    "ScoringPoints",
    "bracket",
    "count",
    "draws_as_precise_as",
    "sampled_regret",
    "sampled_risk",
    "sampling_methods",
    "scoring_points",
    "simulate",
]
