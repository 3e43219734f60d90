"""Models with latents against programs written for each, and networks against pyAgrum."""

import gzip
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyagrum
import pymc as pm
from scipy.special import expit

import bayessim as bs
from benchmarks import latent_models
from benchmarks.measure import print_table, seconds

MODELS = {
    "Hidden Markov model, 100 steps": latent_models.HiddenMarkov(),
    "Random effects, 12 groups": latent_models.RandomEffects(),
    "Item response, 40 items": latent_models.ItemResponse(),
    "Stochastic volatility, 50 steps": latent_models.StochasticVolatility(),
    "Gaussian-process counts, 12 latents": latent_models.SmoothCounts(),
}
LABELS = {
    "alarm": "HYPOVOLEMIA",
    "insurance": "Accident",
    "hailfinder": "Scenario",
    "hepar2": "Cirrhosis",
    "win95pts": "PrtData",
    "andes": "GOAL_48",
}
BASELINE_SECONDS = 1.0
CHUNK = 2000


def population_of(case):
    with pm.Model() as model:
        case.build(pm.Bernoulli("y", 0.5))
    start = time.process_time()
    return bs.from_model(model, "y", ["x"]), start


def baseline(case):
    """The Bayes error, its standard error, and the seconds taken."""
    rng, losses, start = np.random.default_rng(0), [], time.process_time()
    while time.process_time() - start < BASELINE_SECONDS:
        for y in (0, 1):
            rows = case.draw(y, CHUNK, rng)
            losses.append(expit(-abs(case.log_likelihood(rows, 1) - case.log_likelihood(rows, 0))))
    return np.mean(losses), np.std(losses) / np.sqrt(np.size(losses)), time.process_time() - start


def efficiencies():
    for name, case in MODELS.items():
        population, start = population_of(case)
        ours = bs.bayes_error(population, rng=0)
        our_seconds = time.process_time() - start
        value, error, their_seconds = baseline(case)
        ratio = error**2 * their_seconds / (ours.error**2 * our_seconds)
        yield name, f"{ours.value:.4f}", ours.error, our_seconds, f"{value:.4f}", ratio


def scaling():
    for name, make, size in [
        ("Steps of a hidden Markov model", latent_models.HiddenMarkov, 100),
        ("Groups with random effects", latent_models.RandomEffects, 12),
    ]:
        times = []
        for case in (make(size), make(10 * size)):
            population, start = population_of(case)
            bs.bayes_error(population, draws=2**15, rng=0)
            times.append(time.process_time() - start)
        yield name, size, *times, times[1] / times[0]


def pyagrum_posteriors(path, label, population, rows):
    inference = pyagrum.LazyPropagation(pyagrum.loadBN(str(path)))
    inference.addTarget(label)
    start, posteriors = time.process_time(), []
    for row in rows.astype(int).tolist():
        inference.updateEvidence(dict(zip(population.columns, row, strict=True)))
        posteriors.append(inference.posterior(label).tolist())
    return posteriors, len(rows) / (time.process_time() - start)


def networks(folder):
    for name, label in LABELS.items():
        path = Path(folder) / f"{name}.bif"
        packed = files("pgmpy") / "utils" / "example_models" / f"{name}.bif.gz"
        path.write_bytes(gzip.decompress(packed.read_bytes()))
        population = bs.from_network(path, label)
        rows, _ = population.sample(min(10_000, 3 * 10**6 // population.density_cost), rng=0)
        expected, theirs = pyagrum_posteriors(path, label, population, rows[:100])
        gap = np.abs(population.posterior(rows[:100]) - expected).max()
        ours = len(rows) / seconds(lambda: population.posterior(rows), repeats=1)  # noqa: B023
        yield name, label, ours, theirs, ours / theirs, gap


def main():
    for case in (latent_models.RandomEffects(2), latent_models.SmoothCounts()):  # loads the kernels
        bs.bayes_error(population_of(case)[0], draws=1000, rng=0)
    header = ["Model", "Bayes error", "Error", "Seconds", "Baseline's value", "Efficiency ratio"]
    print_table("Latent variables", header, efficiencies())
    header = ["Growing", "Size", "Seconds", "At ten times the size", "Ratio"]
    print_table("Scaling", header, scaling())
    header = ["Network", "Label", "Rows a second", "pyAgrum", "Ratio", "Largest gap"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Posteriors in networks", header, networks(folder))
