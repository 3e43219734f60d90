"""Draw, fit and score a range of replications: the pure task that a study is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayessim.classifiers import KNN, BayesianLogistic, FitFailed, FittedRule
from bayessim.classifiers.base import fits_in_batches
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.rule import fit_samples
from bayessim.classifiers.samples import Samples
from bayessim.core import Problem
from bayessim.core.checks import whole_number
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.numerics.arrays import Floats, Ints
from bayessim.replication.calibration import CALIBRATION, calibration
from bayessim.replication.draws import block_size, training_sets
from bayessim.replication.in_sample import in_sample, in_sample_names
from bayessim.replication.risks import Found, risk_shapes, true_risks
from bayessim.replication.training import Training
from bayessim.replication.yardstick import Yardstick, yardstick_for

type Arrays = dict[str, Any]  # by name, each with replications on its first axis

_VALUES_PER_BATCH = 2**21
_FOREIGN_BATCH = 16  # fitted estimators held at once; a forest can be large


def score_replications(
    problem: Problem,
    classifiers: Mapping[str, Any],
    training: Training,
    n: int,
    replications: range,
    seed: int,
) -> dict[str, Arrays]:
    """Each classifier's results on training sets of n rows; NaN where `failure` gives a cause.

    A replication's numbers never depend on which other replications or classifiers are asked for.
    Arrays whose names start with an underscore serve `summarise`.
    """
    yardstick = yardstick_for(problem, training, seed)
    parts: dict[str, list[Arrays]] = {name: [] for name in classifiers}
    for numbers, samples in training_sets(problem, training, n, replications, seed):
        for name, estimator in classifiers.items():
            step = _batch_size(estimator, samples)
            for start in range(0, len(samples), step):
                batch = samples[start : start + step] if step < len(samples) else samples
                scorer = _Batch(
                    yardstick, training, estimator, batch, numbers[start : start + step]
                )
                parts[name].append(scorer.arrays(scorer.fit()))
    return {name: joined(arrays) for name, arrays in parts.items()}


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def task_size(estimator: Any, n: int, problem: Problem) -> int:
    """Replications worth one task: enough to hide its overhead, and few enough to share out."""
    if not fits_in_batches(estimator) or isinstance(estimator, BayesianLogistic):
        return min(_FOREIGN_BATCH, floor_power_of_two(2**17 / n))
    slow = isinstance(estimator, KNN) or "cv" in estimator.get_params().values()
    return min(block_size(problem, n), 64) if slow else 4 * block_size(problem, n)


def _batch_size(estimator: Any, samples: Samples) -> int:
    if not fits_in_batches(estimator):
        return _FOREIGN_BATCH
    _, n, width = samples.rows.shape
    classes = len(samples.classes)
    return max(_VALUES_PER_BATCH // max((classes * width) ** 2 // 2, classes * n * width // 2), 1)


@dataclass(frozen=True, eq=False)
class _Batch:
    yardstick: Yardstick
    training: Training
    estimator: Any
    samples: Samples
    numbers: Ints

    def fit(self) -> Fits:
        priors = self.training.priors(self.yardstick.problem)
        return fit_samples(self.estimator, self.samples, priors)

    def arrays(self, fits: Fits) -> Arrays:
        failures = list(fits.failures)
        arrays = {
            name: np.full((len(failures), *shape), np.nan, np.float32 if shape else float)
            for name, shape in self._shapes(fits).items()
        }
        for which, found in self._guarded(fits, fits.fitted, failures):
            for name in found.keys() & arrays.keys():
                arrays[name][which] = found[name]
        return arrays | {"seed": self.samples.seeds, "failure": np.array(failures)}

    def _calibrates(self, fits: Fits) -> bool:
        has_both_posteriors = self.yardstick.has_posterior and fits.posteriors is not None
        return self.training.calibration and has_both_posteriors

    def _shapes(self, fits: Fits) -> dict[str, tuple[int, ...]]:
        names = [*CALIBRATION, "_turn"] if self._calibrates(fits) else []
        names += [*in_sample_names(self.training), *fits.diagnostics]
        return risk_shapes(self.yardstick) | dict.fromkeys(names, ())

    def _guarded(self, fits: Fits, which: Ints, failures: list[str]) -> Found:
        """A classifier may fit and then fail to predict; only its own replication is lost."""
        try:
            yield from list(self._measures(fits, which)) if len(which) else ()
        except FitFailed as failure:
            if len(which) == 1:
                failures[which[0]] = str(failure)
                return
            for alone in which[:, None]:
                yield from self._guarded(fits, alone, failures)

    def _measures(self, fits: Fits, which: Ints) -> Found:
        yield from true_risks(self.yardstick, fits, which)
        if self._calibrates(fits) and fits.posteriors is not None:
            yield from calibration(self.yardstick, fits.posteriors, which, self.numbers)
        problem = self.yardstick.problem
        yield from in_sample(problem, self.training, self.estimator, self.samples, fits, which)
        yield which, {name: values[which] for name, values in fits.diagnostics.items()}


@dataclass(frozen=True, eq=False)
class Replay:
    """One replication, alone: its training set, its rule and the numbers that the study holds."""

    X: Floats
    y: Any
    rule: FittedRule | None  # None where the fit failed
    failure: str
    scores: dict[str, float]


def replay(
    problem: Problem, estimator: Any, training: Training, n: int, replication: int, seed: int
) -> Replay:
    """Repeat replication number `replication`, from 0, of the study whose root seed is `seed`."""
    n, first = whole_number(n, "n", 2), whole_number(replication, "replication", 0)
    numbers, samples = next(training_sets(problem, training, n, range(first, first + 1), seed))
    batch = _Batch(yardstick_for(problem, training, seed), training, estimator, samples, numbers)
    fits = batch.fit()
    scores = {name: v[0].item() for name, v in batch.arrays(fits).items() if name[0] != "_"}
    failure, names = scores.pop("failure"), np.array(problem.classes)[samples.labels[0]]
    rule = None if failure else FittedRule(problem, fits)
    return Replay(samples.rows[0], names, rule, failure, scores)
