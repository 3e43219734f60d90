"""Linear and quadratic discriminant analysis: the Bayes rule for fitted Gaussian classes."""

from bayessim.classifiers.builtin.base import Classifier
from bayessim.classifiers.builtin.gaussian import discriminant_fits
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.samples import Samples


class LDA(Classifier):
    """Linear discriminant analysis.

    The classes are Gaussian, and share the covariance Σ_k Σ_i (x_i - m_k)(x_i - m_k)ᵀ / (n - K).

    Examples
    --------
    >>> LDA().fit([[-1], [1], [3], [5]], ["A", "A", "B", "B"]).predict_proba([[1]]).round(6)
    array([[0.880797, 0.119203]])
    """

    def capabilities(self) -> Capabilities:
        return Capabilities(limit=self, covariances="shared", from_moments=True)

    def fit_many(self, samples: Samples) -> Fits:
        return discriminant_fits(samples, "pooled")


class QDA(Classifier):
    """Quadratic discriminant analysis.

    The classes are Gaussian, each with its own covariance Σ_i (x_i - m_k)(x_i - m_k)ᵀ / (n_k - 1).

    Examples
    --------
    >>> QDA().fit([[-1], [0], [1], [2], [4], [6]], list("AAABBB")).predict_proba([[1.5]]).round(6)
    array([[0.586471, 0.413529]])
    """

    def capabilities(self) -> Capabilities:
        return Capabilities(limit=self, covariances="any", from_moments=True)

    def fit_many(self, samples: Samples) -> Fits:
        return discriminant_fits(samples, "per_class")
