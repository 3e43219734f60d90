"""Each feature at a usual size and at ten times it: CPU time, and the growth of peak memory."""

import gc
import json
import multiprocessing
import os
import resource
import tempfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import bayessim as bs
from bayessim import cli
from benchmarks.measure import print_table, seconds

TIMEOUT = 300  # seconds by the clock


def gaussians(classes=2, width=5):
    """With unequal full covariances."""
    rng, distributions = np.random.default_rng(1), {}
    for k in range(classes):
        spread = np.cov(rng.normal(size=(width, 2 * width + 5)))
        mean = rng.normal(size=width) * 1.5 / width**0.5
        distributions[k] = pm.MvNormal.dist(mean, 0.8 * np.eye(width) + 0.2 * spread)
    return bs.from_distributions(distributions)


def mixed(width):
    """Two classes of independent features, no two alike."""
    families = [partial(pm.Gamma.dist, beta=1), pm.Poisson.dist, partial(pm.Laplace.dist, b=2)]
    levels = 3 * np.random.default_rng(1).lognormal(0, 0.6 / width**0.5, (2, width))
    return bs.from_distributions(
        {k: {f"x{j}": families[j % 3](levels[k, j]) for j in range(width)} for k in range(2)}
    )


def table(rows, width=6):
    """Numeric columns, one of words, and the label `y`."""
    rng = np.random.default_rng(1)
    labels = rng.integers(2, size=rows)
    numbers = pd.DataFrame(rng.normal(labels[:, None] / width**0.5, size=(rows, width)))
    return numbers.add_prefix("x").assign(ward=rng.choice(list("abcd"), rows), y=labels)


def analysis(name, build):
    return lambda size, _: partial(getattr(bs.analysis, name), build(size), rng=0)


def with_gaps(width, _):
    return partial(bs.bayes_error, gaussians(width=width).with_missing({"x": 0.2}), rng=0)


def risk_model(width, _):
    predictors = {
        f"x{j}": pm.Bernoulli.dist(0.3) if j % 2 else pm.Normal.dist() for j in range(width)
    }
    build = partial(bs.from_risk_model, predictors, 1, prevalence=0.1, auc=0.8, correlation=0.2)
    return lambda: bs.bayes_error(build(), rng=0)


def assessment(rows, width=6):
    return partial(bs.from_data(table(rows, width), "y").assess, rng=0)


def regression(rows, _):
    data = table(rows)
    with pm.Model() as model:
        covariates = pm.Data("x", data.filter(like="x").to_numpy())
        pm.Bernoulli("y", logit_p=covariates @ pm.Normal("slopes", shape=6), observed=data["y"])
    slopes = np.random.default_rng(1).normal(0.4, 2 / rows**0.5, (4, 250, 6))
    posterior = az.from_dict({"posterior": {"slopes": slopes}})
    return lambda: bs.from_posterior(model, posterior, "y", ["x"]).assess(rng=0)


def command(*arguments):
    """In this process, so without the imports, which `bench_cli` times."""
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        try:
            cli.main(list(map(str, arguments)))
        except SystemExit as stop:
            assert not stop.code, f"{arguments} ended with status {stop.code}"


def config(folder, cells=1, classes=2, replications=10):
    def features(k):
        return {"x": {"dist": "Normal", "mu": k / 2, "sigma": "$spread" if k else 1, "shape": 2}}

    settings = {
        "classes": {f"c{k}": {"features": features(k)} for k in range(classes)},
        "simulation": {"draws": 20_000},
        "classifiers": ["lda", "qda"],
        "training": {"sizes": [15 * classes, 50 * classes], "replications": replications},
        "sweep": {"spread": np.linspace(1.1, 3, cells).round(4).tolist()},
    }
    (folder / "study.json").write_text(json.dumps(settings))
    return folder / "study.json"


def run(setting):
    def prepare(size, folder):
        study = config(folder, **{setting: size})
        return partial(command, "run", study, "--out", folder / "out", "--workers", 1)

    return prepare


def classify(cases, folder):
    known, new = folder / "known.csv", folder / "new.csv"
    table(1000).to_csv(known, index=False)
    table(cases).drop(columns="y").to_csv(new, index=False)
    return partial(command, "classify", known, "--label", "y", "--cases", new, "--json")


# By the work and what grows: the usual size, and a function from a size and a folder to that work.
CASES = {
    ("ROC curve", "mixed features"): (6, analysis("roc", mixed)),
    ("Feature values", "mixed features"): (6, analysis("features", mixed)),
    ("Feature values", "correlated features"): (20, analysis("features", partial(gaussians, 2))),
    ("Minimax rule", "classes"): (3, analysis("minimax", gaussians)),
    ("Bayes error with gaps", "correlated features"): (5, with_gaps),
    ("Risk model with a copula", "predictors"): (10, risk_model),
    ("`assess` after `from_data`", "rows"): (1000, lambda rows, _: assessment(rows)),
    ("`assess` after `from_data`", "features"): (6, lambda width, _: assessment(1000, width)),
    ("`assess` after `from_posterior`", "rows"): (1000, regression),
    ("`check`", "cells"): (100, lambda n, folder: partial(command, "check", config(folder, n))),
    ("`run` with its report", "cells"): (20, run("cells")),
    ("`run` with its report", "classes"): (3, run("classes")),
    ("`run` with its report", "replications"): (2000, run("replications")),
    ("`classify --json`", "cases"): (10_000, classify),
}


def measured(case, size):
    """Seconds and megabytes."""
    _, prepare = CASES[case]
    with tempfile.TemporaryDirectory() as folder:
        work = prepare(size, Path(folder))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        took = seconds(work, repeats=1)
    return took, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024


def measured_apart(case, size):
    """In a fork, which starts with what is loaded here but has a peak of its own."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        with suppress(multiprocessing.TimeoutError):
            return pool.apply_async(measured, (case, size)).get(TIMEOUT)
        return "too long", ""


def rows():
    for case, (usual, _) in CASES.items():
        measured(case, 2 if usual <= 100 else 100)  # loads the libraries and kernels
        gc.collect()
        small, _ = measured_apart(case, usual)
        large, megabytes = measured_apart(case, 10 * usual)
        work, growing = case
        yield work, f"{usual:,} {growing}", small, large, megabytes


def main():
    header = ["work", "usual size", "s", "s at ten times the size", "MB at ten times"]
    print_table("Ten times the size", header, rows())
