"""Several classifiers fitted to draws, and blended by their log loss on others.

No one learner suits every model: logistic regression is best where evidence adds up over many
columns, a network where the boundary is curved, and boosted trees where it has steps. Their log
probabilities are summed with fitted weights, which is stacking by a logarithmic opinion pool.
"""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from bayessim.core.progress import ShowProgress
from bayessim.numerics.arrays import Floats, Ints

_LEAST_PROBABILITY = 1e-7  # about what single precision tells from certainty
_LEAST_WEIGHT = 0.05  # a member with less is not worth its time
_HIDDEN_UNITS = (64, 32)
_BATCH = 256
_SCHEDULE = ((4e-3, 5), (1e-3, 3), (2e-4, 2))  # the learning rate, and its passes over the draws
_MOST_TREE_CLASSES = 8
_MOST_TREE_COLUMNS = 32


@dataclass(frozen=True, eq=False)
class _Member:
    classifier: Any
    columns: slice  # of the inputs
    classes: int

    def log_probabilities(self, inputs: Floats) -> Floats:
        probabilities = np.zeros((len(inputs), self.classes))
        seen = self.classifier.classes_
        probabilities[:, seen] = self.classifier.predict_proba(inputs[:, self.columns])
        return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))


@dataclass(frozen=True, eq=False)
class Blend:
    """Fitted classifiers and their weights."""

    members: list[_Member]
    weights: Floats
    classes: int

    @classmethod
    def fit(
        cls,
        inputs: Floats,
        labels: Ints,
        held_out: int,
        classes: int,
        summary_width: int,
        show: ShowProgress,
    ) -> Self:
        """The first `held_out` cases set the weights, and the rest train the members."""
        train, train_labels = inputs[held_out:], labels[held_out:]
        if len(np.unique(train_labels)) < 2:
            return cls([], np.empty(0), classes)
        width = inputs.shape[1]
        everything, summaries = slice(None), slice(width - summary_width, None)
        fitters = [(_linear, everything), (_network, everything)]
        if summary_width:
            fitters.append((_network, summaries))
        if classes <= _MOST_TREE_CLASSES:
            first_columns = slice(min(width - summary_width, _MOST_TREE_COLUMNS))
            fitters.append((_trees, first_columns))
        members: list[_Member] = []
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for fit, columns in fitters:
                show(len(members) / len(fitters))
                members.append(_Member(fit(train[:, columns], train_labels), columns, classes))
        opinions = np.array([member.log_probabilities(inputs[:held_out]) for member in members])
        weights = _best_weights(opinions, labels[:held_out])
        kept = np.flatnonzero(weights >= _LEAST_WEIGHT * weights.max())
        weights = _best_weights(opinions[kept], labels[:held_out])
        return cls([members[at] for at in kept], weights, classes)

    def log_probabilities(self, inputs: Floats) -> Floats:
        """Shape (n, K)."""
        pooled = np.zeros((len(inputs), self.classes))
        for member, weight in zip(self.members, self.weights, strict=True):
            pooled += weight * member.log_probabilities(inputs)
        return log_softmax(pooled, axis=1)


def _linear(inputs: Floats, labels: Ints) -> Any:
    return LogisticRegression(max_iter=100).fit(inputs, labels)


def _network(inputs: Floats, labels: Ints) -> Any:
    batch = min(_BATCH, len(inputs))
    network = MLPClassifier(_HIDDEN_UNITS, batch_size=batch, warm_start=True, random_state=0)
    for rate, passes in _SCHEDULE:
        network.set_params(learning_rate_init=rate, max_iter=passes).fit(inputs, labels)
    return network


def _trees(inputs: Floats, labels: Ints) -> Any:
    trees = HistGradientBoostingClassifier(
        learning_rate=0.2, max_iter=40, min_samples_leaf=50, early_stopping=False, random_state=0
    )
    return trees.fit(inputs, labels)


def _best_weights(opinions: Floats, labels: Ints) -> Floats:
    """The weights ≥ 0 of log probabilities (members, n, K) that give the least log loss."""
    cases = np.arange(len(labels))

    def loss_and_slope(weights: Floats) -> tuple[float, Floats]:
        pooled = log_softmax(np.tensordot(weights, opinions, axes=1), axis=1)
        residuals = np.exp(pooled)
        residuals[cases, labels] -= 1
        return -pooled[cases, labels].mean(), np.tensordot(opinions, residuals) / len(labels)

    start = np.full(len(opinions), 1 / len(opinions))
    return minimize(loss_and_slope, start, jac=True, bounds=[(0, 2)] * len(start)).x
