"""Class probabilities for each row, from learners that never saw it: cross-fitting.

Every learner scores each fold from the rows that the fold may train on. The stack that joins
their scores is cross-fitted too: a fold's weights are fitted to the labels of the other folds.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from bayessim.data.dataset import Dataset
from bayessim.data.folds import Folds
from bayessim.headroom.learning.encoding import Encoding
from bayessim.headroom.learning.learners import (
    KERNEL_CENTRES,
    LEARNERS,
    MIXTURE_ROWS,
    SLOW_LEARNER_ROWS,
    Learner,
)
from bayessim.headroom.learning.stack import Stack, spreads
from bayessim.headroom.learning.views import LEADING_COLUMNS, RANKING_ROWS, Views
from bayessim.headroom.shuffles import Shuffles
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.thread_pools import single_threaded

# Scores beyond this many nats are compressed, so that a few wild ones cannot silence a learner.
_SCORE_SCALE = 40
# A fold with this many rows shows which learners the stack has no use for. A wide table, on
# which they are all slow, makes do with fewer.
_ROWS_TO_JUDGE, _ROWS_TO_JUDGE_IF_WIDE = 2000, 900
_LEAST_SHARE_OF_STACK = 0.05
# A point on the learning curve needs no more held-out rows than this.
_CURVE_ROWS = 10_000
_CURVE_DIVISORS = (2, 4)
_LEAST_SHARE_ON_CURVE = 0.005  # a learner that the full stack leaves unused is not run again
_MOST_SHUFFLED_FEATURES = 20

type Progress = Callable[[float], object]


@dataclass(frozen=True, eq=False)
class HeldOutPosterior:
    """What the stack says of the rows that it did not train on."""

    rows: Ints  # (m,) their positions in the dataset
    posterior: Floats  # (m, K)
    learner_scores: Floats  # (J, K, m)
    training_rows: int  # in a fold, on average


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The stack on all the training rows, on fewer of them, and with features shuffled."""

    full: HeldOutPosterior
    smaller: tuple[HeldOutPosterior, ...]  # from a half and a quarter of the training rows
    shuffles: Shuffles
    shuffled_posterior: Floats  # one row for each of `shuffles`
    notes: tuple[str, ...]


def held_out_posterior(data: Dataset, folds: Folds, rng: np.random.Generator) -> Floats:
    """The stack's posterior (n, K) alone, for folds that test every row."""
    return cross_fit(data, Encoding.of(data), folds, rng, divisors=()).full.posterior


def cross_fit(
    data: Dataset,
    encoding: Encoding,
    folds: Folds,
    rng: np.random.Generator,
    progress: Progress = lambda share: None,
    divisors: Sequence[int] = _CURVE_DIVISORS,
) -> CrossFit:
    """Fit the stack to each fold's training rows, and again to 1 / divisor of them."""
    tests = [np.flatnonzero(test) for test in folds.tests]
    trains = [rng.permutation(np.flatnonzero(train)) for train in folds.trains]
    curve_folds = max(math.ceil(_CURVE_ROWS / len(tests[0])), 2)
    thinned = [
        [_thinned(train, data.labels, folds.case, divisor) for train in trains[:curve_folds]]
        for divisor in divisors
    ]
    work = sum(map(len, chain(trains, *thinned)))
    # Learners stop early by design; and on small arrays threads only wait for each other.
    with warnings.catch_warnings(action="ignore"), single_threaded():
        panel = _Panel(data, encoding, folds.case, lambda rows: progress(min(rows / work, 1)))
        features = panel.relevant_features(trains[0])
        shuffles = [Shuffles.of(test, features, len(data), rng) for test in tests]
        scores = [panel.scores(trains[0], tests[0], shuffles[0])]
        wide = len(encoding.kinds) > LEADING_COLUMNS
        if len(tests[0]) >= (_ROWS_TO_JUDGE_IF_WIDE if wide else _ROWS_TO_JUDGE):
            kept = panel.drop_useless(scores[0], tests[0], _LEAST_SHARE_OF_STACK)
            scores[0] = scores[0][kept]
        scores += map(panel.scores, trains[1:], tests[1:], shuffles[1:])
        full, shuffled_posterior = _stacked(scores, trains, tests, data.labels)
        notes = panel.notes(full.training_rows)
        smaller = []
        curve_tests = tests[:curve_folds]
        if thinned:
            panel.drop_useless(full.learner_scores, full.rows, _LEAST_SHARE_ON_CURVE)
        for fewer_rows in thinned:
            curve_scores = list(map(panel.scores, fewer_rows, curve_tests))
            smaller.append(_stacked(curve_scores, fewer_rows, curve_tests, data.labels)[0])
    return CrossFit(full, tuple(smaller), Shuffles.joined(shuffles), shuffled_posterior, notes)


class _Panel:
    """The learners that are at work on one table."""

    def __init__(self, data: Dataset, encoding: Encoding, case: Ints, report: Progress) -> None:
        self._data, self._encoding, self._case = data, encoding, case
        self._learners: Sequence[Learner] = LEARNERS
        self._report, self._rows_done = report, 0.0
        self._notes_on_views: list[str] = []

    def relevant_features(self, train: Ints) -> Ints:
        """The positions of the features that are worth shuffling."""
        width = self._data.features.shape[1]
        present, labels = np.unique(self._data.labels[train], return_inverse=True)
        if width <= _MOST_SHUFFLED_FEATURES or len(present) < 2:
            return np.unique(self._encoding.sources)[:_MOST_SHUFFLED_FEATURES]
        views = Views(self._encoding.take(train), labels, self._case[train])
        return views.relevant_features(_MOST_SHUFFLED_FEATURES)

    def scores(self, train: Ints, test: Ints, shuffles: Shuffles | None = None) -> Floats:
        """Each learner's scores (J, K, m) of the test rows, and after them of the shuffled ones."""
        shown = self._encoding.take(np.r_[train, test])
        if shuffles is not None:
            shown = shown.followed_by(shuffles.applied_to(self._encoding))
        present, labels = np.unique(self._data.labels[train], return_inverse=True)
        shape = len(self._learners), len(self._data.classes), len(shown.values) - len(train)
        # A class with no training rows is left to the stack's intercept.
        scores = np.full(shape, -np.log(len(train) + 1))
        if len(present) < 2:
            return scores
        views = Views(shown, labels, self._case[train])
        self._notes_on_views += views.notes()
        for own, learner in zip(scores, self._learners, strict=True):
            rows = getattr(views, learner.view)
            found = learner.scores(rows[: len(train)], labels, rows[len(train) :]).T
            behind = np.minimum(found.max(axis=0) - found, 10 * _SCORE_SCALE)
            own[present] = -_SCORE_SCALE * np.log1p(behind / _SCORE_SCALE)
            self._rows_done += len(train) / len(self._learners)
            self._report(self._rows_done)
        return scores

    def drop_useless(self, scores: Floats, test: Ints, least_share: float) -> Ints:
        """Go on without the learners that add nothing, and return the positions of the rest."""
        scores = scores[..., : len(test)]
        influence = Stack.fit(scores, self._data.labels[test]).weights * spreads(scores)
        least = min(least_share * influence.sum(), influence.max())
        kept = np.flatnonzero(influence >= least)
        self._learners = [self._learners[position] for position in kept.tolist()]
        return kept

    def notes(self, training_rows: int) -> tuple[str, ...]:
        """What was cut down for speed."""
        notes = list(dict.fromkeys(self._notes_on_views))
        if self._data.features.shape[1] > _MOST_SHUFFLED_FEATURES:
            notes.append(f"Only the {_MOST_SHUFFLED_FEATURES} likeliest features were shuffled.")
        if len(self._learners) < len(LEARNERS):
            names = ", ".join(learner.name for learner in self._learners)
            notes.append(f"After the first fold, only the learners that added to it ran: {names}.")
        if training_rows > RANKING_ROWS:
            notes.append(
                f"Columns and pairs are ranked on {RANKING_ROWS:,} rows. Mixtures learn from at "
                f"most {MIXTURE_ROWS:,} rows of a class, and the network and neighbours in many "
                f"dimensions from at most {SLOW_LEARNER_ROWS:,}. The other learners use every row, "
                f"the kernels through {KERNEL_CENTRES} centres. The learning curve is tested on "
                f"as many folds as hold {_CURVE_ROWS:,} rows."
            )
        return tuple(notes)


def _thinned(rows: Ints, labels: Ints, case: Ints, divisor: int) -> Ints:
    """The rows of one case in every `divisor`, stratified by class and in the same order."""
    cases, first = np.unique(case[rows], return_index=True)
    by_class = cases[np.lexsort([first, labels[rows[first]]])]
    return rows[np.isin(case[rows], by_class[::divisor])]


def _stacked(
    scores: Sequence[Floats], trains: Sequence[Ints], tests: Sequence[Ints], labels: Ints
) -> tuple[HeldOutPosterior, Floats]:
    """The held-out rows in the table's order, and the posterior of the shuffled rows."""
    rows = np.concatenate(tests)
    fold = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
    plain = np.dstack([own[..., : len(test)] for own, test in zip(scores, tests, strict=True)])
    posteriors, shuffled = [], []
    for held_out, test in enumerate(tests):
        others = fold != held_out
        stack = Stack.fit(plain.compress(others, axis=2), labels[rows[others]])
        posterior = stack.posterior(scores[held_out])
        posteriors.append(posterior[: len(test)])
        shuffled.append(posterior[len(test) :])
    order = np.argsort(rows)
    training_rows = round(sum(map(len, trains)) / len(trains))
    found = HeldOutPosterior(
        rows[order], np.vstack(posteriors)[order], plain[..., order], training_rows
    )
    return found, np.vstack(shuffled)
