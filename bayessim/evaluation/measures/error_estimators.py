"""The errors that someone with only the training set would report, judged against the true ones.

They are the apparent error, stratified k-fold and leave-one-out cross-validation, and the .632+
bootstrap (Efron and Tibshirani, 1997). Classes are weighted by the priors that the classifier was
given. Each estimator NAME also gives NAME_bias and NAME_rmse against its own fit's true risk, and
cross-validation gives NAME_coverage for the usual interval, which takes the rows' losses to be
independent.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from bayessim.core.confidence import critical_value
from bayessim.evaluation.assessment import Assessment, Fitting
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.stacks import decisions
from bayessim.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from bayessim.classifiers.samples import Samples

type Estimand = Literal["error", "ecm"]

_IN_BAG = 0.632  # about 1 - 1 / e, the chance that a row is in a bootstrap sample
_SHUFFLING, _RESAMPLING = 1, 2  # random streams of a training set
_NO_ACTION = -1  # where a refit failed


def apparent(assessment: Assessment, name: str, estimand: Estimand) -> dict[str, Measured]:
    sets = _TrainingSets(assessment, name, estimand)
    return sets.judged(sets.mean(sets.losses(sets.apparent_actions)))


def cross_validated(
    assessment: Assessment, name: str, estimand: Estimand, folds: int | None, repeats: int = 1
) -> dict[str, Measured]:
    """`folds` is None for leave-one-out. The estimate is NaN where a fit failed in any fold."""
    sets = _TrainingSets(assessment, name, estimand)
    folds = folds or sets.size
    losses = np.array([sets.losses(sets.held_out_actions(folds, r)) for r in range(repeats)])
    estimates = sets.mean(losses.mean(axis=0))
    squares = np.square(losses - estimates[:, None]).mean(axis=0)
    variances = np.vecdot(squares, sets.row_weights**2) * sets.size / (sets.size - 1)
    return sets.judged(estimates, half_widths=critical_value() * np.sqrt(variances))


def bootstrap_632_plus(assessment: Assessment, name: str, resamples: int) -> dict[str, Measured]:
    sets = _TrainingSets(assessment, name, "error")
    on_own_rows = sets.mean(sets.losses(sets.apparent_actions))
    out_of_bag = sets.out_of_bag_loss(resamples)
    plain_632 = (1 - _IN_BAG) * on_own_rows + _IN_BAG * out_of_bag

    no_information = sets.no_information_loss()
    optimism = np.minimum(out_of_bag, no_information) - on_own_rows
    overfitting = np.where(optimism > 0, optimism / (no_information - on_own_rows), 0.0)
    out_of_bag_share = 1 - _IN_BAG
    extra_weight = out_of_bag_share * _IN_BAG * overfitting / (1 - out_of_bag_share * overfitting)
    return sets.judged(plain_632 + extra_weight * optimism)


@dataclass(frozen=True, eq=False)
class _TrainingSets:
    """The m training sets of n rows, as the estimator `name` sees them."""

    assessment: Assessment
    name: str
    estimand: Estimand

    @property
    def fitting(self) -> Fitting:
        assert self.assessment.fitting is not None
        return self.assessment.fitting

    @property
    def size(self) -> int:
        return self.fitting.samples.size

    @property
    def loss(self) -> Floats:
        """(K, A)."""
        costs = self.assessment.problem.costs
        return costs.matrix if self.estimand == "ecm" else costs.wrong

    @cached_property
    def row_weights(self) -> Floats:
        """(m, n), summing to 1."""
        samples, priors = self.fitting.samples, self.fitting.priors
        shares = samples.proportions if priors is None else priors
        return np.take_along_axis(shares / np.maximum(samples.counts, 1), samples.labels, axis=1)

    def mean(self, losses: Floats) -> Floats:
        return np.vecdot(losses, self.row_weights)

    def losses(self, actions: Ints) -> Floats:
        """(m, n), for an action at each row."""
        losses = self.loss[self.fitting.samples.labels, actions]
        return np.where(actions == _NO_ACTION, np.nan, losses)

    def judged(self, estimates: Floats, half_widths: Floats | None = None) -> dict[str, Measured]:
        """The estimates (m,), and how they and their intervals fare against the true risks."""
        estimated = Measured.counted(estimates)
        missed = estimated - self.assessment.total(self.loss)
        distance = missed.mapped(np.abs(missed.values), np.sign(missed.values))
        found = {
            self.name: estimated,
            f"{self.name}_bias": missed,
            f"{self.name}_rmse": replace(distance, average="root mean square"),
        }
        if half_widths is not None:
            covered = np.where(np.isnan(estimates), np.nan, distance.values <= half_widths)
            found[f"{self.name}_coverage"] = replace(Measured.counted(covered), average="share")
        return found

    @cached_property
    def apparent_actions(self) -> Ints:
        assessment = self.assessment
        costs = assessment.problem.costs.matrix
        return decisions(assessment.rules, self.fitting.samples.rows, assessment.which, costs)

    def held_out_actions(self, folds: int, repeat: int) -> Ints:
        """The action (m, n) at each row of a fit to the other folds."""
        known = self.fitting.held_out
        if (folds, repeat) not in known:
            known[folds, repeat] = self._cross_validate(folds, repeat)
        return known[folds, repeat]

    def _cross_validate(self, folds: int, repeat: int) -> Ints:
        samples = self.fitting.samples
        order = np.tile(np.arange(self.size), (len(samples), 1))
        if repeat:  # the rows are already in random order
            order = np.array([rng.permutation(self.size) for rng in self._rngs(_SHUFFLING, repeat)])
        shuffled, actions = samples.rows_at(order), np.empty_like(order)
        for kept, held in shuffled.fold_positions(folds):
            found = self._refitted_actions(shuffled.rows_at(kept), shuffled.rows_at(held).rows)
            np.put_along_axis(actions, np.take_along_axis(order, held, axis=1), found, axis=1)
        return actions

    def out_of_bag_loss(self, resamples: int) -> Floats:
        """The leave-one-out bootstrap (m,): each row's mean loss over the resamples without it."""
        samples, rngs = self.fitting.samples, self._rngs(_RESAMPLING)
        totals, times_out = np.zeros((2, len(samples), self.size))
        for _ in range(resamples):
            drawn = np.array([rng.integers(self.size, size=self.size) for rng in rngs])
            losses = self.losses(self._refitted_actions(samples.rows_at(drawn), samples.rows))
            np.put_along_axis(losses, drawn, np.nan, axis=1)
            is_out = ~np.isnan(losses)
            totals += np.where(is_out, losses, 0.0)
            times_out += is_out
        share_ever_out = self.mean((times_out > 0).astype(float))
        return self.mean(totals / np.maximum(times_out, 1)) / share_ever_out

    def no_information_loss(self) -> Floats:
        """The loss (m,) if the fit's actions were independent of the classes."""
        by_action = self.loss[self.fitting.samples.labels].mT  # (m, A, n)
        loss_of_action = np.vecdot(by_action, self.row_weights[:, None])
        return self.mean(np.take_along_axis(loss_of_action, self.apparent_actions, axis=1))

    def _refitted_actions(self, training: "Samples", rows: Floats) -> Ints:
        refits = self.fitting.refit(training)
        actions, fitted = np.full(rows.shape[:2], _NO_ACTION), refits.fitted
        if len(fitted):
            costs = self.assessment.problem.costs.matrix
            actions[fitted] = decisions(refits, rows[fitted], fitted, costs)
        return actions

    def _rngs(self, *stream: int) -> list[np.random.Generator]:
        return [np.random.default_rng([seed, *stream]) for seed in self.fitting.samples.seeds]
