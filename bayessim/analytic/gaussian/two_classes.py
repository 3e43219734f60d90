"""Two Gaussian classes: the difference of their scores is a quadratic form in normals."""

from dataclasses import dataclass

import numpy as np

from bayessim.analytic.accuracy import ILL_CONDITIONED
from bayessim.analytic.gaussian.mixing import mix
from bayessim.analytic.gaussian.whitening import Pair, cholesky_factors, diagonalise
from bayessim.analytic.score_intervals import Bands, bands
from bayessim.analytic.tails import Tails
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import Declined, Gaussians, Scores
from bayessim.numerics.arrays import EPS, Floats
from bayessim.numerics.decision import least_loss

ACCURACY = 1e-9
_MOST_TERMS = 5e6


@dataclass(frozen=True, eq=False)
class Forms:
    """T under each rule and component, in the terms of `numerics.quadratic_form`.

    The arrays broadcast to (M, C, d), or to (M, C) for the constant and its uncertainty.
    """

    lam: Floats | None  # None where T is linear
    beta: Floats
    gamma: Floats
    constant: Floats
    slack: Floats
    rounding: float  # the relative uncertainty of the coefficients


def two_classes(task: Task) -> Answer:
    gaussians = task.only_gaussians()
    if len(task.loss) != 2 or (task.form is None and gaussians.is_mixture):
        raise Inapplicable
    forms, cut = forms_of(gaussians, task.form, task.offsets), bands(task.loss)
    if forms.lam is None:
        tails, detail = _normal_tails(forms, cut), "normal tails of a linear boundary"
    elif (
        len(task.offsets) * len(gaussians.owner) * (forms.lam.shape[-1] + 20)
        > _MOST_TERMS * task.patience
    ):
        raise Declined(f"{len(task.offsets):,} quadratic forms are too many to integrate")
    else:
        tails = _contour_tails(forms, forms.lam, cut, max(task.accuracy, ACCURACY) / 10)
        detail = "contour integral of a quadratic boundary"
    table = cut.table(tails)
    _settle_constants(table, forms, task)
    # The integral meets ACCURACY or fails outright; anything more in the bound is the input's.
    values, errors = mix(table, gaussians)
    return Answer(values, errors, detail, ILL_CONDITIONED)


def forms_of(gaussians: Gaussians, form: Scores | None, offsets: Floats) -> Forms:
    offset = offsets[:, 1:] - offsets[:, :1]
    slack = EPS * np.abs(offsets).sum(axis=1, keepdims=True) * (offset != 0)
    if form is None:
        return likelihood_ratio(diagonalise(gaussians), offset, slack)
    return _score_difference(gaussians, form.on(gaussians.columns), offset, slack)


def likelihood_ratio(pair: Pair, offset: Floats, slack: Floats) -> Forms:
    """T = offset + log f_1 / f_0, written so that no terms cancel however unlike the two are."""
    half_square = pair.shift**2 / 2
    if not pair.excess.any():
        total = half_square.sum()
        beta, gamma = np.array([[[total], [total]], [[-total], [total]]])[:, None]
        return Forms(None, beta, gamma, offset, slack, pair.rounding)
    scaled = half_square / pair.variances
    lam = np.array([[pair.excess / pair.variances, pair.excess]]) / 2
    beta, gamma = np.array([[scaled, half_square], [-scaled, half_square]])[:, None]
    return Forms(lam, beta, gamma, offset - pair.log_variances.sum() / 2, slack, pair.rounding)


def _score_difference(gaussians: Gaussians, form: Scores, offset: Floats, slack: Floats) -> Forms:
    """T = offset + score_1 - score_0, about each component's mean and in its own axes."""
    linear = (form.linear[:, 1] - form.linear[:, 0])[:, None]
    centre = gaussians.means - form.origin[:, None]
    curve = None if form.quadratic is None else (form.quadratic[:, 1] - form.quadratic[:, 0])
    lam, bend = None, np.zeros(1)
    if curve is not None and curve.any():
        bend = curve[:, None] * centre if form.separable else centre @ curve
        lam = curve[:, None]
    slope = linear + 2 * bend
    constant = offset + ((linear + bend) * centre).sum(axis=-1)
    size = ((np.abs(linear) + np.abs(bend)) * np.abs(centre)).sum(axis=-1)
    rounding = 4 * EPS
    if gaussians.diagonal and (lam is None or form.separable):
        beta = slope**2 * gaussians.covariances / 2
        lam = None if lam is None else lam * gaussians.covariances
    else:
        factors, rounding = cholesky_factors(gaussians)
        slope = (slope[..., None, :] @ factors)[..., 0, :]
        if lam is not None:
            turned = factors.mT * lam[..., None, :] if form.separable else factors.mT @ lam
            lam, axes = np.linalg.eigh(turned @ factors)
            lam[np.abs(lam) < 4 * EPS * np.abs(lam).max(axis=-1, keepdims=True)] = 0
            slope = (slope[..., None, :] @ axes)[..., 0, :]
        beta = slope**2 / 2
    return Forms(lam, beta, np.zeros((1, 1, 1)), constant, slack + 4 * EPS * size, rounding)


def _normal_tails(forms: Forms, cut: Bands) -> Tails:
    sd = np.sqrt(2 * forms.beta.sum(axis=-1, keepdims=True))
    z = (cut.thresholds - forms.constant[..., None] - forms.gamma) / sd
    slack = forms.slack[..., None] + EPS * np.abs(cut.thresholds)
    return Tails.normal(z, slack / sd + forms.rounding * (np.abs(z) + np.abs(forms.gamma) / sd))


def _contour_tails(forms: Forms, lam: Floats, cut: Bands, tolerance: float) -> Tails:
    from bayessim.numerics.quadratic_form import smaller_tails  # linear rules never load Numba

    shape = (len(forms.constant), forms.beta.shape[1])
    terms = np.empty((3, *shape, lam.shape[-1]))
    terms[0], terms[1], terms[2] = lam, forms.beta, forms.gamma
    constants = np.empty((*shape, len(cut.thresholds)))
    constants[:] = forms.constant[..., None] - cut.thresholds
    constants[~np.isfinite(constants)] = 0
    out, count = np.empty((4, *constants.shape)), shape[0] * shape[1]
    flat = constants.reshape(count, -1), tolerance, out.reshape(4, count, -1)
    smaller_tails(*terms.reshape(3, count, -1), *flat)
    side, log_tail, error, rate = out
    slack = forms.slack[..., None] + EPS * np.abs(cut.thresholds)
    error += rate * slack + 2 * forms.rounding * (1 - log_tail)
    return Tails.from_smaller(side > 0, log_tail, error)


def _settle_constants(table: Floats, forms: Forms, task: Task) -> None:
    """Where T does not vary there are no tails, and it may be an exact tie."""
    varies = forms.beta.any(axis=-1)
    if forms.lam is not None:
        varies = varies | forms.lam.any(axis=-1)
    fixed = ~(varies & np.isfinite(forms.constant))
    if not fixed.any():
        return
    rule, component = np.nonzero(fixed)
    value = np.broadcast_to(forms.constant, fixed.shape)[fixed][:, None]
    scores = np.where(np.isfinite(value), value * [0, 1], task.offsets[rule])
    table[:, fixed] = -np.inf
    table[0, rule, component, least_loss(scores, task.loss)] = 0
