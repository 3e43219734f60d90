"""Redraws diagnostic_design.png: `python docs/draw_diagnostic_design.py`."""

from pathlib import Path

from matplotlib.figure import Figure

import bayessim as bs

DOCS = Path(__file__).parent

problem = bs.load_problem(DOCS.parent / "configs/diagnostic_design.yaml")
rule = bs.fit(bs.NaiveBayes(), *problem.population.sample(3000, rng=1), problem)
figure = Figure((9.6, 3.9), layout="constrained")
left, right = figure.subplots(1, 2)
bs.plots.regions(problem, {"naive Bayes": rule}, ax=left)
bs.plots.prevalence(problem, ax=right)
figure.savefig(DOCS / "diagnostic_design.png", dpi=110)
