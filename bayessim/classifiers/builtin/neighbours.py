"""k nearest neighbours, with k given or chosen by leave-one-out cross-validation."""

from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np

from bayessim.classifiers.builtin.base import Classifier
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError
from bayessim.core.checks import whole_number
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.exponentials import quick_log
from bayessim.numerics.neighbours import locality_order, neighbour_votes, votes_for_each_k

_K_CHOICES = np.array([1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 95, 135, 201])
_MOST_ROWS_LEFT_OUT = 4000  # in turn; every row would take the square of their number
_WORTH_ORDERING = 1000  # training rows from which sorting the queries saves more than it costs
# Tie-breakers: far too small to outweigh a vote, and large enough that a decision sees no tie.
_NEARNESS_BONUS = 1e-7
_LATENESS_PENALTY = 1e-10
_TIED_SHARES = 1e-6


class KNN(Classifier):
    """k nearest neighbours: τ_c(x) is class c's share of the k training rows nearest to x.

    Distance is Euclidean, on features divided by their standard deviations. Rows tied at the k-th
    distance share the remaining votes. A tied vote goes to the class whose voters are nearer, and
    then to the class that comes first in the training set, so class names never matter.

    Parameters
    ----------
    k : int or "cv", default 5
        The number of neighbours. "cv" picks the k up to 201 with the least leave-one-out Brier
        score, and keeps it as `k_`. Past 4,000 rows, a fixed random 4,000 are scored, each from all
        the other rows.

    Examples
    --------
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

    def capabilities(self) -> Capabilities:
        return Capabilities(limit=self, slow=True, parametric=False, neighbours=self.k)

    def fit_many(self, samples: Samples) -> Fits:
        sets, size, _ = samples.rows.shape
        classes = len(samples.classes)
        origin, scale = samples.standardisation()
        training = (samples.rows - origin) * scale
        failure, diagnostics = "", {}
        if self.k == "cv":
            k = np.array([_best_k(training[m], samples.labels[m], classes) for m in range(sets)])
            diagnostics["k"] = k
        else:
            k = np.full(sets, min(int(self.k), size))
            if self.k > size:
                failure = f"k is {self.k}, but the training set has {size} rows."
        model = _Neighbours(training, samples.labels, origin, scale, classes, k)
        fits = Fits.of(samples, model, [failure] * sets, diagnostics)
        plain_shares = replace(fits, model=replace(model, breaks_ties=False))
        return replace(fits, separate_posteriors=plain_shares)

    def predict_proba(self, X: Any) -> Floats:
        rows = self._rows(X)
        model = cast("_Neighbours", self._fits.model)
        shares = model.votes(rows[None], self._which, nudge=0.0)[:, 0].T / model.k[self._which]

        # scikit-learn expects argmax to agree with `predict`. It takes the first of equal shares,
        # so a tied class that comes before the winner is lowered to the next float down.
        leading = shares > shares.max(axis=1, keepdims=True) - _TIED_SHARES
        tied = np.flatnonzero(leading.sum(axis=1) > 1)
        if len(tied):
            winner = model.scores(rows[None, tied], self._which)[:, 0].argmax(axis=0)[:, None]
            best = np.take_along_axis(shares[tied], winner, axis=1)
            ceiling = np.where(np.arange(model.classes) < winner, np.nextafter(best, 0), best)
            shares[tied] = np.minimum(shares[tied], ceiling)
        return shares

    def predict_log_proba(self, X: Any) -> Floats:
        return log(self.predict_proba(X))


@dataclass(frozen=True, eq=False)
class _Neighbours:
    """The `Model` of M training sets, which it keeps whole."""

    training: Floats  # (M, n, d) standardised
    labels: Ints  # (M, n)
    origin: Floats  # (M, 1, d)
    scale: Floats  # (M, 1, d)
    classes: int
    k: Ints  # (M,)
    breaks_ties: bool = True  # as decisions must, while an AUC counts them half

    def votes(self, rows: Floats, which: Ints, nudge: float) -> Floats:
        """Shape (K, m, P), as `neighbour_votes` counts them."""
        votes = np.empty((self.classes, len(which), rows.shape[1]))
        rows = np.broadcast_to(rows, (len(which), *rows.shape[1:]))
        worth_ordering = self.labels.shape[1] > _WORTH_ORDERING
        for position, m in enumerate(which):
            order = locality_order(rows[position]) if worth_ordering else slice(None)
            queries = np.subtract(rows[position][order].T, self.origin[m].T, order="C")
            queries *= self.scale[m].T
            votes[:, position, order] = neighbour_votes(
                self.training[m], self.labels[m], self.classes, int(self.k[m]), queries, nudge
            )
        return votes

    def scores(self, rows: Floats, which: Ints) -> Floats:
        if np.isnan(rows).any():
            return np.full((self.classes, len(which), rows.shape[1]), np.nan)
        if not self.breaks_ties:
            return quick_log(self.votes(rows, which, nudge=0.0))
        first_rows = [(self.labels[which] == k).argmax(axis=1) for k in range(self.classes)]
        order_of_appearance = np.argsort(np.argsort(first_rows, axis=0), axis=0)
        votes = self.votes(rows, which, nudge=_NEARNESS_BONUS)
        return quick_log(votes) - _LATENESS_PENALTY * order_of_appearance[..., None]

    def forms(self, which: Ints) -> None:
        return None


def _best_k(rows: Floats, labels: Ints, classes: int) -> int:
    """The k with the least leave-one-out Brier score.

    Leaving a row out is taking its k + 1 nearest, less its own vote.
    """
    choices = _K_CHOICES[len(rows) >= 2 * _K_CHOICES]
    if not len(choices):
        return 1
    order = locality_order(rows)
    rows, labels = rows[order], labels[order]
    left_out = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS_LEFT_OUT])
    outcomes = labels[left_out] == np.arange(classes)[:, None]
    _, distinct_row, copies = np.unique(rows, axis=0, return_inverse=True, return_counts=True)

    votes = votes_for_each_k(rows, labels, classes, choices + 1, rows[left_out].T)
    # With more than k exact copies, a row has only a share of a vote.
    own_vote = np.minimum((choices[:, None] + 1) / copies[distinct_row[left_out]], 1)
    votes -= outcomes * own_vote[:, None]
    shares = votes / votes.sum(axis=1, keepdims=True)
    brier = ((shares - outcomes) ** 2).sum(axis=(1, 2))
    return int(choices[brier.round(9).argmin()])
