"""Draw, fit and score a range of replications: the pure task that a study is made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayessim.classifiers import FitFailed, FittedRule
from bayessim.classifiers.dispatch import capabilities_of, fit_samples
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.samples import Samples
from bayessim.core import Problem
from bayessim.core.checks import whole_number
from bayessim.evaluation.assessment import Assessment, Fitting, forecast_points
from bayessim.evaluation.measured import ERROR_TERMS, Measured
from bayessim.evaluation.measures import Needs, measured_by
from bayessim.evaluation.scorer import Scorer
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.numerics.arrays import TINY, Floats, Ints
from bayessim.replication.draws import block_size, training_sets, values_drawn
from bayessim.replication.instability import predicted_risks
from bayessim.replication.results import Replications
from bayessim.replication.scorers import scorer_for
from bayessim.replication.training import Training

_VALUES_PER_BATCH = 2**21
# A foreign classifier is one of scikit-learn's or a user's, which is fitted to one set at a time.
_FOREIGN_BATCH = 16  # fitted estimators held at once; a forest can be large
_FOREIGN_ROWS_PER_TASK = 2**17
_SLOW_FITS_PER_TASK = 64
_BLOCKS_PER_TASK = 16
_BLOCKS_PER_REFITTING_TASK = 4  # where a measure fits each set many times
_MOST_CONFUSION_CELLS = 256


def score_replications(
    problem: Problem,
    classifiers: Mapping[str, Any],
    training: Training,
    n: int,
    replications: range,
    seed: int,
) -> dict[str, Replications]:
    """Each classifier's results on training sets of n rows.

    A replication's numbers never depend on which other replications or classifiers are asked for.
    """
    scorer = scorer_for(problem, training, seed)
    parts: dict[str, list[Replications]] = {name: [] for name in classifiers}
    for numbers, samples in training_sets(problem, training, n, replications, seed):
        for name, estimator in classifiers.items():
            step = _batch_size(estimator, samples, scorer, training)
            for start in range(0, len(samples), step):
                chosen = slice(start, start + step)
                # A whole stack keeps the statistics that it has cached for other classifiers.
                sets = samples[chosen] if step < len(samples) else samples
                batch = _Batch(scorer, training, estimator, sets, numbers[chosen])
                parts[name].append(batch.scored())
    return {name: Replications.joined(batches) for name, batches in parts.items()}


def task_size(estimator: Any, n: int, problem: Problem, training: Training) -> int:
    """Replications worth one task: enough to hide its overhead, and few enough to share out."""
    capabilities = capabilities_of(estimator)
    if not capabilities.batched:
        return min(_FOREIGN_BATCH, floor_power_of_two(_FOREIGN_ROWS_PER_TASK / n))
    block = block_size(_values_held(estimator, n, problem, training))
    if capabilities.slow:
        return min(block, _SLOW_FITS_PER_TASK)
    if _measures_read_rows(problem, training):
        return _BLOCKS_PER_REFITTING_TASK * block
    return _BLOCKS_PER_TASK * block


def _values_held(estimator: Any, n: int, problem: Problem, training: Training) -> int:
    """How many numbers a training set takes, while this classifier is fitted and measured."""
    if capabilities_of(estimator).from_moments and not _measures_read_rows(problem, training):
        return values_drawn(problem, training, n)
    return n * len(problem.population.columns)


def _measures_read_rows(problem: Problem, training: Training) -> bool:
    return any(measure.needs is Needs.TRAINING_SET for measure in training.all_measures(problem))


def _batch_size(estimator: Any, samples: Samples, scorer: Scorer, training: Training) -> int:
    """As many fits as keep the largest array of a batch within bounds."""
    width = len(samples.columns)
    held = _values_held(estimator, samples.size, scorer.problem, training)
    classes, actions = scorer.problem.costs.matrix.shape
    points = forecast_points(scorer, on_one_replicate=not training.measures)
    values_a_fit = [classes * actions * ERROR_TERMS, classes * points]
    if capabilities_of(estimator).batched:  # an information matrix, and the rows by class
        values_a_fit += [(classes * width) ** 2 // 2, classes * held // 2]
    else:
        values_a_fit += [_VALUES_PER_BATCH // _FOREIGN_BATCH, held]
    return max(_VALUES_PER_BATCH // max(values_a_fit), 1)


@dataclass(frozen=True, eq=False)
class _Batch:
    """One classifier on a stack of training sets, whose replications are `numbers`."""

    scorer: Scorer
    training: Training
    estimator: Any
    samples: Samples
    numbers: Ints

    @cached_property
    def fits(self) -> Fits:
        return self._fit(self.samples)

    def scored(self) -> Replications:
        fitted, parts = self.fits.fitted, []
        if len(fitted):
            parts += self._scored_or_failed(fitted)
        if len(fitted) < len(self.samples):
            failed = np.delete(np.arange(len(self.samples)), fitted)
            causes = [cause for cause in self.fits.failures if cause]
            parts.append((failed, self._failed(failed, causes)))
        return Replications.gathered(len(self.samples), parts)

    def _fit(self, samples: Samples) -> Fits:
        return fit_samples(self.estimator, samples, self.training.priors(self.scorer.problem))

    def _failed(self, which: Ints, causes: list[str]) -> Replications:
        return Replications.failed(self.scorer.problem, self.samples.seeds[which], causes)

    def _scored_or_failed(self, which: Ints) -> list[tuple[Ints, Replications]]:
        """A classifier may fit and then fail to predict; only its own replication is lost."""
        try:
            return [(which, self._measured(which))]
        except FitFailed as failure:
            if len(which) == 1:
                return [(which, self._failed(which, [str(failure)]))]
        return [part for alone in which[:, None] for part in self._scored_or_failed(alone)]

    def _measured(self, which: Ints) -> Replications:
        problem, fits = self.scorer.problem, self.fits
        fitting = Fitting(
            samples=self.samples if len(which) == len(self.samples) else self.samples[which],
            numbers=self.numbers[which],
            priors=self.training.priors(problem),
            refit=self._fit,
            estimator=lambda position: fits.estimator(int(which[position])),
        )
        assessment = Assessment(self.scorer, fits, which, fitting)
        quantities = measured_by(self.training.all_measures(problem), assessment)
        for name, values in fits.diagnostics.items():
            quantities.setdefault(name, Measured.counted(values[which]))
        risks = None
        if self.training.wants_instability and fits.posteriors is not None:
            risks = predicted_risks(self.scorer, fits.posteriors, which)
        no_failures = np.full(len(which), "")
        seeds = self.samples.seeds[which]
        return Replications(seeds, no_failures, quantities, _confusion(assessment), risks)


def _confusion(assessment: Assessment) -> Floats | None:
    """P(action | true class), (m, K, A), unless that is too much to keep for every fit."""
    if assessment.problem.costs.matrix.size > _MOST_CONFUSION_CELLS:
        return None
    joint = assessment.joint_tables()
    return (joint / np.maximum(joint.sum(axis=2, keepdims=True), TINY)).astype(np.float32)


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
    batch = _Batch(scorer_for(problem, training, seed), training, estimator, samples, numbers)
    found = batch.scored()
    failure = str(found.failures[0])
    scores = {name: measured.values[0].item() for name, measured in found.quantities.items()}
    scores["scoring_error"] = found.scoring_errors[0].item()
    scores["analytic"] = np.nan if failure else float(found.quantities["ecm"].method == "analytic")
    scores["seed"] = found.seeds[0].item()
    rule = None if failure else FittedRule(problem, batch.fits)
    return Replay(*samples.table(0), rule, failure, scores)
