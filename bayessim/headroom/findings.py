"""One run of the stack on a dataset, and what is read from it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from bayessim.core import Costs, Estimate
from bayessim.core.text import listing
from bayessim.data.dataset import Dataset
from bayessim.data.folds import Folds
from bayessim.headroom.comparison import UserPredictions
from bayessim.headroom.held_out import CrossFit, Progress, cross_fit
from bayessim.headroom.intervals import HeldOutRows, complement, reaching_down_to
from bayessim.headroom.learning.encoding import Encoding
from bayessim.headroom.least_loss import LeastLoss
from bayessim.headroom.measures import DecisionCost, LogLoss, Measure, Misranking
from bayessim.numerics.arrays import Floats

FOLDS = 5
# More rows are worth having if they could take off this share of the error, and this much.
_WORTHWHILE_SHARE, _WORTHWHILE_ERROR = 0.04, 0.003


def folds_of(data: Dataset, times: Floats | None, rng: np.random.Generator) -> Folds:
    """`times` has an entry for every row of the file."""
    if times is None:
        return Folds.of(data, FOLDS, rng)
    return Folds.in_time(data, times[data.positions], FOLDS, rng)


@dataclass(frozen=True, eq=False)
class Findings:
    """The held-out posteriors of one run, with the estimates that follow from them."""

    data: Dataset
    encoding: Encoding
    folds: Folds
    fit: CrossFit
    priors: Floats | None  # None for the class shares of the tested rows

    @classmethod
    def of(
        cls,
        data: Dataset,
        folds: Folds,
        priors: Floats | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Self:
        encoding = Encoding.of(data)
        return cls(data, encoding, folds, cross_fit(data, encoding, folds, rng, progress), priors)

    @cached_property
    def error(self) -> LeastLoss:
        return LeastLoss(self._error_at(self._class_weights), self.fit, self._tested)

    def estimates(self, costs: Costs | None, predicted: UserPredictions) -> dict[str, Estimate]:
        """The Bayes error under "error", and the entries of `Headroom.others`.

        The user's losses bound the estimates only if they are known to be held out.
        """
        found: dict[str, Estimate] = {}
        for name, measure in self._measures(costs).items():
            paid = predicted.losses(measure, self.fit.full.rows, self._tested.outcomes)
            rivals = [paid] if predicted.held_out and paid is not None else []
            least = LeastLoss(measure, self.fit, self._tested, rivals)
            figures = {
                name: least.estimate,
                f"baseline_{name}": least.baseline,
                f"held_out_{name}": least.held_out,
            }
            if paid is not None:
                figures[f"classifier_{name}"] = least.observed(paid)
                figures[name] = reaching_down_to(least.estimate, paid.mean())
            if name == "auc":  # its loss is 1 - AUC, and its gap is the same either way
                figures = {key: complement(loss) for key, loss in figures.items()}
            if paid is not None:
                figures["gap" if name == "error" else f"gap_{name}"] = least.gap(paid)
            found |= figures
        return found

    @cached_property
    def importance(self) -> dict[str, Estimate]:
        """The rise in the stack's expected balanced error when each feature is shuffled."""
        # The chances of a class with a row or two are noise, which balancing would magnify.
        is_learnable = self._tested.outcomes.sum(axis=0) >= FOLDS
        weights = self._balancing_weights
        if is_learnable.sum() >= 2:
            weights = self._weights_for(is_learnable.astype(float))
        measure, shuffles = self._error_at(weights), self.fit.shuffles
        places = np.searchsorted(self.fit.full.rows, shuffles.rows)
        posterior = self.fit.full.posterior[places]
        rises = measure.losses(self.fit.shuffled_posterior, posterior)
        rises -= measure.losses(posterior, posterior)
        found = {}
        for feature in np.unique(shuffles.features):
            own = shuffles.features == feature
            rows = HeldOutRows(self._tested.outcomes[places[own]], self._tested.case[places[own]])
            name = self.data.features.columns[feature]
            found[name] = rows.around(rises[own].mean(), rises[own], span=1, method="shuffled")
        return dict(sorted(found.items(), key=lambda item: -item[1].value))

    def more_rows(self) -> str:
        """Whether more rows would help, in words."""
        least = self.error.estimate
        if self.error.held_out.value == 0:
            return (
                "The stack erred on no held-out row, so more rows could only narrow the interval."
            )
        # In a tiny table the curve has one point, which is then compared with no learning at all.
        curve = [self.error.baseline, *self.error.learning_curve().values()]
        half, full = curve[-2:]
        gain, left = half.value - full.value, self.error.excess
        evidence = (
            f"the last doubling took the stack's error from {half.value:.1%} to {full.value:.1%}"
        )
        worthwhile = max(_WORTHWHILE_SHARE * full.value, _WORTHWHILE_ERROR)
        if left >= worthwhile:
            return f"More rows would help: {evidence}, and about {100 * left:.1f} points are left."
        # The excess is held down where the error is small, or hardly below the baseline's.
        if gain >= worthwhile:
            return f"More rows may help: {evidence}, but how much is left to gain is unclear."
        if least.interval[0] < least.value / 2:
            return f"More rows may help: {evidence}, but these are too few to tell."
        return f"More rows would help little: {evidence}. Better features would do more."

    def notes_on_rare_classes(self) -> list[str]:
        counts = self._tested.outcomes.sum(axis=0)
        rare = [repr(name) for name in compress(self.data.classes, (counts > 0) & (counts < FOLDS))]
        if not rare:
            return []
        return [
            f"Fewer than {FOLDS} rows are of class {listing(rare)}, too few to learn from. "
            "The balanced error and the AUC count every class alike, and so are very uncertain. "
            "If a label is a slip, correct it."
        ]

    def notes_on_untested_classes(self) -> list[str]:
        """Folds in time may hold out no row of a class."""
        return [
            f"No tested row is of class {name!r}, so the figures leave it out, whatever its prior."
            for name, share in zip(self.data.classes, self._shares, strict=True)
            if share == 0
        ]

    def _measures(self, costs: Costs | None) -> dict[str, Measure]:
        weights = self._class_weights
        measures: dict[str, Measure] = {"error": self._error_at(weights)}
        if costs is not None:
            measures["ecm"] = DecisionCost(costs.matrix, weights)
        measures["balanced_error"] = self._error_at(self._balancing_weights)
        shares = self._shares[self._shares > 0]
        if len(shares) > 1:
            measures["auc"] = Misranking(weights, span=1 / (len(shares) * shares.min()))
        return measures | {"log_loss": LogLoss(weights)}

    def _error_at(self, class_weights: Floats) -> DecisionCost:
        return DecisionCost(1 - np.eye(len(class_weights)), class_weights)

    @cached_property
    def _tested(self) -> HeldOutRows:
        rows = self.fit.full.rows
        outcomes = np.eye(len(self.data.classes))[self.data.labels[rows]]
        return HeldOutRows(outcomes, self.folds.case[rows])

    @cached_property
    def _shares(self) -> Floats:
        return self._tested.outcomes.mean(axis=0)

    @cached_property
    def _class_weights(self) -> Floats:
        if self.priors is None:
            return np.ones(len(self._shares))
        return self._weights_for(self.priors)

    @cached_property
    def _balancing_weights(self) -> Floats:
        return self._weights_for(np.ones(len(self._shares)))

    def _weights_for(self, priors: Floats) -> Floats:
        """Each prior over its class's share. A class with no tested row is left out."""
        tested = self._shares > 0
        weights = np.ones(len(priors))
        weights[tested] = priors[tested] / priors[tested].sum() / self._shares[tested]
        return weights
