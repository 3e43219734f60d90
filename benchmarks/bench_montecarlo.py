"""`simulate` and `count` beside a SciPy counting loop and PyMC's prior predictive sampler."""

import logging
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
from scipy.stats import gmean

import bayessim as bs
from benchmarks import scipy_loops
from benchmarks.measure import print_table, seconds
from tests import zoo

_ROWS_PER_CLASS = 2**19
_LOOP_ROWS_PER_CLASS = 2**16
_SHAPES = [(2, 2), (2, 5), (5, 2), (5, 5), (10, 2), (10, 5), (20, 2), (20, 5)]


def compare(pair: scipy_loops.Pair) -> list[Any]:
    classes = len(pair.population.classes)
    draws, loop_draws = _ROWS_PER_CLASS * classes, _LOOP_ROWS_PER_CLASS * classes
    run = partial(bs.risk, pair.population, draws=draws)
    estimates = [run(method="simulate", rng=seed).tpm for seed in range(3)]
    variance = np.mean([estimate.error**2 for estimate in estimates])
    error, loop_variance = pair.count(loop_draws)
    if abs(error - estimates[0].value) > 5 * np.sqrt(loop_variance):
        raise AssertionError(f"{pair.name}: the loop gives {error}, and bayessim {estimates[0]}")
    loop_time = seconds(lambda: pair.count(loop_draws))
    efficiency = loop_variance * loop_time / (variance * seconds(partial(run, method="simulate")))
    speed = draws / seconds(partial(run, method="count"))
    return [pair.name, error, efficiency, speed / 1e6, speed * loop_time / loop_draws]


def against_prior_predictive(name: str) -> list[Any]:
    model = zoo.build(name)
    population = bs.from_model(model, "y", zoo.features(model))
    with warnings.catch_warnings(action="ignore"):
        # The difference between two sizes leaves out PyMC's compilation.
        small, large = (
            seconds(partial(pm.sample_prior_predictive, n, model=model), 3) for n in (100, 10_100)
        )
    theirs = 10_000 / (large - small)
    ours = 2**19 / seconds(partial(bs.risk, population, method="count", draws=2**19), 2)
    return [name, ours / 1e6, theirs / 1e6, ours / theirs]


def two_cores() -> Iterator[list[Any]]:
    for pair in (scipy_loops.gaussians(10, 3), scipy_loops.chain()):
        for method in ("simulate", "count"):
            run = partial(bs.risk, pair.population, method=method, draws=2**24, rng=1)
            times = [
                [seconds(partial(run, workers=n), 1, time.perf_counter) for n in (1, 2)]
                for _ in range(7)  # in alternation, so that both see the same machine
            ]
            one, two = np.min(times, axis=0)
            yield [pair.name, method, one / two, run(workers=1).ecm == run(workers=2).ecm]


def peak_memory(method: str, draws: int) -> float:
    """Peak traced memory in MB."""
    population = scipy_loops.gaussians(2, 2).population
    bs.risk(population, method=method, draws=1000)
    tracemalloc.start()
    bs.risk(population, method=method, draws=draws)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    logging.getLogger("pymc").setLevel(logging.ERROR)
    header = ["problem", "error", "simulate, × efficiency", "count, M rows/s", "count, × rows/s"]
    rows = [compare(scipy_loops.gaussians(*shape)) for shape in _SHAPES]
    mean = ["geometric mean", "", *gmean([row[2:] for row in rows])]
    print_table("Gaussian classes against a SciPy loop", header, [*rows, mean])
    print_table(
        "Other families against a SciPy loop", header, map(compare, scipy_loops.other_families())
    )
    print_table(
        "Two threads against one", ["problem", "method", "× speed", "identical"], two_cores()
    )
    memory = ([m, peak_memory(m, 10**7), peak_memory(m, 10**9)] for m in ("simulate", "count"))
    print_table("Peak memory, MB", ["method", "1e7 draws", "1e9 draws"], memory)
    header = ["model", "count, M rows/s", "PyMC, M rows/s", "× rows/s"]
    print_table(
        "count against sample_prior_predictive", header, map(against_prior_predictive, zoo.ZOO)
    )
