"""Figures. Each function draws on `ax`, or on new axes, and returns them.

A source is a problem, a finding of `analysis`, or the results of `run`. In the results of a
sweep, `at={axis: value}` chooses the cell, by default the first.
"""

from bayessim.plots.classifiers import calibration, learning_curves, regret
from bayessim.plots.density_plot import densities, table_fit
from bayessim.plots.estimators import error_estimators
from bayessim.plots.headroom_curve import headroom
from bayessim.plots.loops import nested_loop
from bayessim.plots.oracle import confusion, convergence, distribution
from bayessim.plots.predictions import decision_curve, instability
from bayessim.plots.region_plot import regions
from bayessim.plots.sweeps import sweep
from bayessim.plots.what_if import cost_ratio, features, minimax, prevalence, reject, roc
from bayessim.plots.winner_map import winners

__all__ = [
    "calibration",
    "confusion",
    "convergence",
    "cost_ratio",
    "decision_curve",
    "densities",
    "distribution",
    "error_estimators",
    "features",
    "headroom",
    "instability",
    "learning_curves",
    "minimax",
    "nested_loop",
    "prevalence",
    "regions",
    "regret",
    "reject",
    "roc",
    "sweep",
    "table_fit",
    "winners",
]
