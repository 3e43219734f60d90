"""k nearest neighbours."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from bayessim.classifiers.base import ONLY, Classifier
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError
from bayessim.core.checks import whole_number
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.neighbours import locality_order, neighbour_votes

_CHOICES = np.array([1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 95, 135, 201])
_WORTH_ORDERING = 1000  # training rows from which sorting the queries saves more than it costs
# Far too small to outweigh a vote, and large enough that a decision does not see a tie.
_NEARER = 1e-7
_EARLIER = 1e-10


@dataclass(frozen=True, eq=False)
class _Neighbours:
    training: Floats  # (M, n, d) standardised
    labels: Ints  # (M, n)
    origin: Floats  # (M, 1, d)
    scale: Floats  # (M, 1, d)
    classes: int
    k: Ints  # (M,)

    def votes(self, rows: Floats, which: Ints, nudge: float) -> Floats:
        votes = np.empty((self.classes, len(which), rows.shape[1]))
        for i, m in enumerate(which):
            own = rows[i % len(rows)]
            order = locality_order(own) if self.labels.shape[1] > _WORTH_ORDERING else slice(None)
            queries = (np.ascontiguousarray(own[order].T) - self.origin[m].T) * self.scale[m].T
            training = (self.training[m], self.labels[m], self.classes, int(self.k[m]))
            votes[:, i, order] = neighbour_votes(*training, queries, nudge)
        return votes

    def scores(self, rows: Floats, which: Ints) -> Floats:
        first_rows = [(self.labels[which] == k).argmax(axis=1) for k in range(self.classes)]
        ranks = np.argsort(np.argsort(first_rows, axis=0), axis=0)
        return log(self.votes(rows, which, _NEARER)) - _EARLIER * ranks[..., None]

    def forms(self, which: Ints) -> None:
        return None

    def left_out_brier(self, m: int, choices: Ints) -> Floats:
        """The leave-one-out Brier score of each k: a row's k + 1 nearest, less its own vote."""
        order = locality_order(self.training[m])
        rows, labels = self.training[m, order], self.labels[m, order]
        own = labels == np.arange(self.classes)[:, None]
        _, copy, copies = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
        scores = []
        for k in choices.tolist():
            votes = neighbour_votes(rows, labels, self.classes, k + 1, rows.T)
            # With more than k exact copies, a row has only a share of a vote.
            votes -= own * np.minimum((k + 1) / copies[copy], 1)
            scores.append(((votes / votes.sum(axis=0) - own) ** 2).sum())
        return np.array(scores)


class KNN(Classifier):
    """τ_c(x) is class c's share of the k training rows nearest to x.

    Distance is Euclidean, on features divided by their standard deviations. Rows tied at the k-th
    distance share the remaining votes. A tied vote goes to the class whose voters are nearer, and
    then to the class that comes first in the training set, so class names never matter.
    k="cv" picks the k with the least leave-one-out Brier score, kept as `k_`.

    >>> knn = KNN(k=2).fit([[-1], [1]], ["A", "B"])
    >>> knn.predict_proba([[0.9]]).round(6).tolist(), knn.predict([[0.9]]).tolist()
    ([[0.5, 0.5]], ['B'])
    """

    def __init__(self, k: int | Literal["cv"] = 5) -> None:
        self.k = k

    def check_parameters(self) -> None:
        if not isinstance(self.k, str):
            whole_number(self.k, "k", key=("k",))
        elif self.k != "cv":
            raise InputError(f"k is {self.k!r}; give a whole number, or 'cv'.", ("k",))

    def fit_many(self, samples: Samples) -> Fits:
        sets, n, _ = samples.rows.shape
        origin, scale = samples.standardisation()
        training = (samples.rows - origin) * scale
        k = np.full(sets, 1 if self.k == "cv" else min(int(self.k), n + 1))
        model = _Neighbours(training, samples.labels, origin, scale, len(samples.classes), k)
        if self.k != "cv":
            failure = f"k is {self.k}, but the training set has {n} rows." if k[0] > n else ""
            return Fits.of(samples, model, [failure] * sets)
        if n > 1:
            choices = _CHOICES[: np.searchsorted(_CHOICES, n // 2, side="right")]
            scores = np.array([model.left_out_brier(m, choices) for m in range(sets)])
            k = choices[scores.round(9).argmin(axis=1)]
        return Fits.of(samples, replace(model, k=k), k=k)

    def predict_proba(self, X: Any) -> Floats:
        """Shares of the vote (n, K), in the order of `classes_`."""
        rows = self._rows(X)
        model: Any = self._fits.model
        shares = model.votes(rows[None], ONLY, 0.0)[:, 0].T / model.k[0]
        # scikit-learn expects argmax to give `predict`, so the loser of a tie gives up one bit.
        tied = np.flatnonzero((shares > shares.max(axis=1, keepdims=True) - 1e-6).sum(axis=1) > 1)
        if len(tied):
            winner = model.scores(rows[None, tied], ONLY)[:, 0].argmax(axis=0)[:, None]
            best = np.take_along_axis(shares[tied], winner, axis=1)
            ceiling = np.where(np.arange(model.classes) < winner, np.nextafter(best, 0), best)
            shares[tied] = np.minimum(shares[tied], ceiling)
        return shares

    def predict_log_proba(self, X: Any) -> Floats:
        return log(self.predict_proba(X))
