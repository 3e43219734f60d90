"""Each analysis and the report, on small and large problems."""

from functools import partial

import numpy as np
import pymc as pm
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import bayessim as bs
from benchmarks.measure import print_table, seconds

ANALYSES = {
    "roc": bs.analysis.roc,
    "neyman_pearson": partial(bs.analysis.neyman_pearson, false_alarm=0.05),
    "minimax": bs.analysis.minimax,
    "prevalence": bs.analysis.prevalence,
    "cost_ratio": bs.analysis.cost_ratio,
    "reject": bs.analysis.reject,
    "features": bs.analysis.features,
}


def normals(shift, scale=1):
    return bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(shift, scale)})


def many_normals(classes, width):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(classes, width)) * 2.5 / width**0.5
    scales = rng.uniform(0.9, 1.1, size=(classes, width))
    return bs.from_distributions(dict(enumerate(map(pm.Normal.dist, means, scales))))


def analyses():
    problems = {
        "two normals": normals(2),
        "diagnostic design": bs.load_problem("configs/diagnostic_design.yaml"),
        "2 classes, 100 features": many_normals(2, 100),
        "10 classes, 100 features": many_normals(10, 100),
    }
    for name, problem in problems.items():
        method = bs.analysis.roc(problem, points=3, rng=0).auc.method
        times = [seconds(partial(each, problem, rng=0), 1) for each in ANALYSES.values()]
        yield name, method, *times


def areas():
    """The peer scores a million draws with the true likelihood ratio, here the feature itself."""

    def counted():
        labels = np.arange(10**6) % 2
        return roc_auc_score(labels, np.random.default_rng(0).normal(2 * labels))

    def ours():
        return bs.analysis.roc(normals(2)).auc.value

    for name, work in {"bayessim": ours, "roc_auc_score on 10^6 draws": counted}.items():
        yield name, seconds(work), abs(work() - norm.cdf(2**0.5))


def reports():
    sweep = {"shift": np.linspace(0.5, 5, 20).tolist(), "scale": np.linspace(1, 3, 10).tolist()}
    few = {"simulation": {"draws": 10_000}}
    studies = {
        "two normals": "configs/two_normals.yaml",
        "diagnostic design": "configs/diagnostic_design.yaml",
        "10 classes, 100 features": bs.Study(many_normals(10, 100), **few),
        "sweep of 200 cells": bs.Study(normals, sweep=sweep, **few),
    }
    for name, study in studies.items():
        tree = bs.run(study, workers=1)
        html = bs.Report(tree).html
        time = seconds(lambda tree=tree: bs.Report(tree).html, 1)
        yield name, html.count("<svg"), len(html.encode()) / 1000, time


def main():
    print_table("Analyses (s)", ["problem", "method", *ANALYSES], analyses())
    print_table("ROC area of two normals", ["route", "s", "absolute error"], areas())
    solving = partial(bs.analysis.solve, normals, 0.1, (0, 10))
    print_table("Solving for a Bayes error", ["problem", "s"], [("two normals", seconds(solving))])
    print_table("Drawing the report", ["study", "figures", "kB", "s"], reports())
