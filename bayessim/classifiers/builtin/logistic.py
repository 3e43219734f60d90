"""Multinomial logistic regression, by maximum likelihood or with Firth's correction.

Where a plane separates classes the likelihood has no maximum. The fit is then the limit of ridge
fits as the penalty vanishes, which is the maximum-margin rule (Rosset, Zhu and Hastie, 2004).
"""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bayessim.classifiers.builtin.base import Classifier
from bayessim.classifiers.builtin.logistic_likelihoods import (
    FirthLikelihood,
    Likelihood,
    RidgeLikelihood,
    squared_slopes,
)
from bayessim.classifiers.builtin.newton import maximise
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError, QuadraticScores, Scores
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Bools, Floats
from bayessim.numerics.small_matrices import invert_correlations

_RANK_TOLERANCE = 1e-12
_ROWS_FOR_MEDIAN = 16
# What the ridge takes from the log likelihood of a separated fit.
_VANISHING_PENALTY = 1e-7


class Logistic(Classifier):
    """Multinomial logistic regression: log τ_k(x) = a_k + b_k·x, up to a constant.

    By maximum likelihood, a plane that separates some classes leaves no maximum, and `separated_`
    is True. Their boundary is then the one with the widest margin on standardised features.

    Parameters
    ----------
    firth : bool, default False
        Apply Firth's correction: add half the log determinant of the information to the log
        likelihood. It removes the first-order bias of the coefficients, and keeps them finite
        under separation, which is then not reported.

    Attributes
    ----------
    coef_ : ndarray (K - 1, d)
        The slopes of the log odds of each later class against the first.
    intercept_ : ndarray (K - 1,)
        Their intercepts.

    Examples
    --------
    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> Logistic().fit(X, y).predict_proba([[1]]).round(4)
    array([[0.25, 0.75]])
    >>> Logistic(firth=True).fit(X, y).predict_proba([[1]]).round(4)
    array([[0.3, 0.7]])
    """

    def __init__(self, firth: bool = False) -> None:
        self.firth = firth

    def check_parameters(self) -> None:
        if not isinstance(self.firth, bool | np.bool_):
            raise InputError(f"firth is {self.firth!r}; give true or false.", ("firth",))

    def capabilities(self) -> Capabilities:
        return Capabilities(limit=Logistic(), covariances="shared")

    def fit_many(self, samples: Samples) -> Fits:
        sets, size, width = samples.rows.shape
        later_classes = np.arange(1, len(samples.classes))
        directions = min(size, width)
        check_limit("logistic coefficients", (directions + 1) * len(later_classes))

        origin, basis = _origin_and_basis(samples, whitened=self.firth)
        design = np.ones((sets, directions + 1, size))
        design[:, 1:] = basis.mT @ (samples.rows - origin).mT
        targets = (samples.labels[:, None] == later_classes[:, None]).astype(float)
        start = np.zeros((sets, len(later_classes), directions + 1))
        start[..., 0] = np.log(samples.proportions[:, 1:] / samples.proportions[:, :1])

        likelihood = FirthLikelihood(design, targets) if self.firth else Likelihood(design, targets)
        maximum = maximise(likelihood, start)
        coefficients, separated = maximum.coefficients, maximum.diverging
        if separated.any() and not self.firth:
            coefficients[separated] = _widest_margin(likelihood[separated], coefficients[separated])

        coefficients = np.pad(coefficients, ((0, 0), (1, 0), (0, 0)))  # the first class has logit 0
        intercepts, slopes = coefficients[..., 0], coefficients[..., 1:] @ basis.mT
        forms = Scores(constant=intercepts, origin=origin[:, 0], linear=slopes)
        failures = np.where(maximum.converged, "", "The likelihood did not converge.").tolist()
        diagnostics = {} if self.firth else {"separated": separated}
        return Fits.of(samples, forms, failures, diagnostics)

    @property
    def coef_(self) -> Floats:
        return self._checked_form().linear[1:]

    @property
    def intercept_(self) -> Floats:
        form = self._checked_form()
        return (form.constant - form.linear @ form.origin)[1:]

    def _checked_form(self) -> QuadraticScores:
        check_is_fitted(self)
        form = self.fitted_form()
        assert form is not None
        return form


def _origin_and_basis(samples: Samples, whitened: bool) -> tuple[Floats, Floats]:
    """Origins (M, 1, d), and maps (M, d, min(n, d)) to standardised features or a rotation of them.

    Redundant directions map to 0. A mean, or a needless rotation, would let one far outlier swamp
    the rows that decide the fit, so the origin is a median, and only redundant features rotate.
    Firth's penalty inverts the information, so it needs features that are `whitened` instead.
    """
    _, size, width = samples.rows.shape
    mean, scale = samples.standardisation()
    standard = (samples.rows - mean) * scale
    if whitened or width > size:
        basis = _principal_axes(standard, whitened)
    else:
        basis = np.tile(np.eye(width), (len(samples), 1, 1))
        doubtful = np.flatnonzero(_may_be_redundant(standard))
        axes = _principal_axes(standard[doubtful], whitened)
        redundant = ~axes.any(axis=1).all(axis=1)
        basis[doubtful[redundant]] = axes[redundant]
    some_rows = samples.rows[:, :: max(size // _ROWS_FOR_MEDIAN, 1)]
    median = np.sort(some_rows, axis=1)[:, some_rows.shape[1] // 2, None]
    return median, scale.mT * basis


def _may_be_redundant(standard: Floats) -> Bools:
    """A quick screen: the trace of the inverse correlations bounds their least eigenvalue."""
    _, size, width = standard.shape
    correlations = standard.mT @ standard / size + _RANK_TOLERANCE * np.eye(width)
    traces = np.trace(invert_correlations(correlations)[0], axis1=1, axis2=2)
    return ~(np.abs(traces) * _RANK_TOLERANCE * (width + 1) < 1)


def _principal_axes(standard: Floats, whitened: bool) -> Floats:
    """As columns (M, d, min(n, d)), which are 0 where the features do not vary."""
    _, size, width = standard.shape
    if width > size:
        axes, lengths, _ = np.linalg.svd(standard.mT, full_matrices=False)
        variances = lengths**2 / size
    else:
        variances, axes = np.linalg.eigh(standard.mT @ standard / size)
    kept = variances > _RANK_TOLERANCE * variances.max(axis=1, keepdims=True)
    axes = axes * kept[:, None]
    return axes / np.sqrt(np.where(kept, variances, 1))[:, None] if whitened else axes


def _widest_margin(likelihood: Likelihood, separating: Floats) -> Floats:
    """Turn coefficients that separate the classes towards the maximum-margin ones."""
    ridge = _VANISHING_PENALTY / np.maximum(squared_slopes(separating), 1)
    penalised = RidgeLikelihood(likelihood.design, likelihood.targets, ridge)
    return maximise(penalised, separating).coefficients
