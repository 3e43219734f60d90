"""Bayesian LDA and QDA, by their conjugate posterior predictive."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from bayessim.classifiers.base import Classifier
from bayessim.classifiers.discriminant import LDA, QDA
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.gaussian import (
    Covariance,
    GaussianFit,
    class_scatter,
    degrees_of_freedom,
    diagonals,
)
from bayessim.classifiers.samples import Samples
from bayessim.core.checks import positive_number
from bayessim.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class _StudentClasses:
    """score_k(x) = constant_k - power_k log(1 + (x - m_k)ᵀ precision_k (x - m_k))."""

    means: Floats  # (M, K, d)
    precisions: Floats  # (M, K, d, d)
    constants: Floats  # (M, K)
    powers: Floats  # (M, K)

    def scores(self, rows: Floats, which: Ints) -> Floats:
        columns = np.ascontiguousarray(rows.mT)
        scores = np.empty((self.means.shape[1], len(which), rows.shape[1]))
        for k in range(len(scores)):
            centred = columns - self.means[which, k, :, None]
            distances = np.einsum("mdp,mdp->mp", self.precisions[which, k] @ centred, centred)
            tails = self.powers[which, k, None] * np.log1p(distances)
            scores[k] = self.constants[which, k, None] - tails
        return scores

    def forms(self, which: Ints) -> None:
        return None


class _Conjugate(Classifier):
    covariance: ClassVar[Covariance]

    def __init__(self, prior_weight: float = 1.0) -> None:
        self.prior_weight = prior_weight

    def check_parameters(self) -> None:
        positive_number(self.prior_weight, "prior_weight", ("prior_weight",))

    def in_the_limit(self) -> Classifier:
        return LDA() if self.covariance == "pooled" else QDA()

    def fit_many(self, samples: Samples) -> Fits:
        means, scatter = class_scatter(samples, self.covariance)
        width, freedom = means.shape[2], degrees_of_freedom(samples, self.covariance)
        pooled = diagonals(scatter).sum(axis=1) / np.maximum(freedom.sum(axis=1), 1)[:, None]
        prior = self.prior_weight * pooled[:, None, :, None] * np.eye(width)
        posterior = GaussianFit(samples, means, scatter + prior)
        precisions, log_determinants, _ = posterior.inverse
        widening = 1 + 1 / np.maximum(samples.counts, 1)  # the mean is uncertain too
        half_freedom = np.broadcast_to(freedom + self.prior_weight + 2, widening.shape) / 2
        powers = half_freedom + width / 2
        constants = np.log(samples.proportions) + gammaln(powers) - gammaln(half_freedom)
        constants -= (log_determinants + width * np.log(widening)) / 2
        model = _StudentClasses(means, precisions / widening[..., None, None], constants, powers)
        return Fits.of(samples, model, posterior.failures)


class BayesianLDA(_Conjugate):
    """LDA with its means and covariance integrated out.

    The means have a flat prior. The covariance is inverse-Wishart(w D, d + 1 + w), whose mean D
    is the diagonal of the pooled covariance; w is `prior_weight`, in rows. Class k then predicts
    by Student's t with ν = n - K + w + 2, centre m_k and shape (S + w D)(1 + 1/n_k) / ν.

    >>> BayesianLDA().fit([[-1], [1], [3], [5]], list("AABB")).predict([[1]]).tolist()
    ['A']
    """

    covariance = "pooled"


class BayesianQDA(_Conjugate):
    """As `BayesianLDA` with a covariance for each class: its own scatter S_k, ν = n_k + w + 1.

    It fits classes that have fewer rows than features.

    >>> BayesianQDA().fit([[0, 1], [1, 0], [4, 5], [6, 6]], list("AABB")).predict([[5, 5]]).tolist()
    ['B']
    """

    covariance = "per_class"
