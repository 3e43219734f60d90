"""Bayesian LDA and QDA: predictive discrimination (Geisser, 1964).

Under a conjugate prior the means and covariances integrate out, and each class predicts by a
multivariate Student's t.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from bayessim.classifiers.builtin.base import Classifier
from bayessim.classifiers.builtin.discriminant import LDA, QDA
from bayessim.classifiers.builtin.gaussian import GaussianFit, diagonals
from bayessim.classifiers.builtin.scatter import Covariance, class_scatter, degrees_of_freedom
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.samples import Samples
from bayessim.core.checks import positive_number
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.exponentials import quick_log1p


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
            tails = self.powers[which, k, None] * quick_log1p(distances)
            scores[k] = self.constants[which, k, None] - tails
        return scores

    def forms(self, which: Ints) -> None:
        return None


class _Conjugate(Classifier):
    """The fit of both classifiers, whose formulas `BayesianLDA` gives."""

    covariance: ClassVar[Covariance]

    def __init__(self, prior_weight: float = 1.0) -> None:
        self.prior_weight = prior_weight

    def check_parameters(self) -> None:
        positive_number(self.prior_weight, "prior_weight", ("prior_weight",))

    def capabilities(self) -> Capabilities:
        plug_in = LDA() if self.covariance == "pooled" else QDA()
        return plug_in.capabilities()

    def fit_many(self, samples: Samples) -> Fits:
        means, scatter = class_scatter(samples, self.covariance)
        width = means.shape[2]
        freedom = degrees_of_freedom(samples, self.covariance)
        pooled = diagonals(scatter).sum(axis=1) / np.maximum(freedom.sum(axis=1), 1)[:, None]
        prior = self.prior_weight * pooled[:, None, :, None] * np.eye(width)
        # The posterior scatter stands in for a covariance, to be inverted and checked as one.
        posterior = GaussianFit(samples, self.covariance, means, scatter + prior)

        widening = 1 + 1 / np.maximum(samples.counts, 1)  # the mean is uncertain too
        half_freedom = np.broadcast_to(freedom + self.prior_weight + 2, widening.shape) / 2
        powers = half_freedom + width / 2
        constants = np.log(samples.proportions) + gammaln(powers) - gammaln(half_freedom)
        constants -= (posterior.inverse.log_determinants + width * np.log(widening)) / 2
        precisions = posterior.inverse.precisions / widening[..., None, None]
        model = _StudentClasses(means, precisions, constants, powers)
        return Fits.of(samples, model, posterior.failures)


class BayesianLDA(_Conjugate):
    """LDA with its means and covariance integrated out.

    The means have a flat prior. The covariance is inverse-Wishart(w D, d + 1 + w), whose mean D
    is the diagonal of the pooled covariance. Class k then predicts by Student's t with
    ν = n - K + w + 2, centre m_k and shape (S + w D)(1 + 1/n_k) / ν.

    Parameters
    ----------
    prior_weight : float, default 1.0
        w, the weight of the prior on the covariance, in rows.

    Examples
    --------
    >>> BayesianLDA().fit([[-1], [1], [3], [5]], list("AABB")).predict([[1]]).tolist()
    ['A']
    """

    covariance = "pooled"


class BayesianQDA(_Conjugate):
    """QDA with its means and covariances integrated out.

    It is `BayesianLDA` with a covariance for each class: its own scatter S_k, and
    ν = n_k + w + 1. It fits classes that have fewer rows than features.

    Parameters
    ----------
    prior_weight : float, default 1.0
        w, the weight of the prior on the covariance, in rows.

    Examples
    --------
    >>> BayesianQDA().fit([[0, 1], [1, 0], [4, 5], [6, 6]], list("AABB")).predict([[5, 5]]).tolist()
    ['B']
    """

    covariance = "per_class"
