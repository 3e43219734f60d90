"""What-if questions about priors, costs and features. Each returns a `Finding`.

Every analysis takes `method` ("auto", "analytic" or "simulate"), `draws` and `rng`.
"""

from bayessim.analysis.difficulty import benchmark_data, solve
from bayessim.analysis.feature_values import features
from bayessim.analysis.finding import Finding
from bayessim.analysis.fitted import calibration, operating_points
from bayessim.analysis.questions import Analysis, groups
from bayessim.analysis.rejection import reject
from bayessim.analysis.roc_curve import neyman_pearson, roc
from bayessim.analysis.sensitivity import cost_ratio, prevalence
from bayessim.analysis.worst_case import minimax

__all__ = [
    "Analysis",
    "Finding",
    "benchmark_data",
    "calibration",
    "cost_ratio",
    "features",
    "groups",
    "minimax",
    "neyman_pearson",
    "operating_points",
    "prevalence",
    "reject",
    "roc",
    "solve",
]
