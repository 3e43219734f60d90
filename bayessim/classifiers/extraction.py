"""Reading a linear or quadratic form out of a fitted scikit-learn classifier."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, NuSVC

from bayessim.classifiers.parts import is_sampler, steps_of
from bayessim.classifiers.predictions import Predictions
from bayessim.core import QuadraticScores
from bayessim.numerics.arrays import Floats, log, softmax

_AFFINE = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, PCA)
_PROBES = 128


def checked_form(seen: Predictions, rows: Floats) -> QuadraticScores | None:
    """Its form, if that repeats its own predictions on training rows and far beyond them."""
    form = None if seen.own_decisions else _described_form(seen.estimator, rows)
    if form is None:
        return None
    order, curve = seen.order, form.quadratic
    curve = None if curve is None else curve[order]
    form = QuadraticScores(form.origin, form.constant[order], form.linear[order], curve)
    stretch = np.geomspace(0.1, 10, _PROBES)[:, None] * rows.std(axis=0)
    around = form.origin + stretch * np.random.default_rng(0).standard_normal(stretch.shape)
    probes = np.vstack([rows[:_PROBES], around])
    if seen.gives_posteriors:
        return form if np.abs(softmax(form(probes)) - softmax(seen(probes))).max() < 1e-6 else None
    if curve is not None:
        return None
    probes = np.vstack([probes, *_beside_boundaries(form, probes, rows.std(axis=0))])
    scores = form(probes)
    chosen = np.take_along_axis(scores, seen(probes).argmax(axis=1)[:, None], axis=1)[:, 0]
    return form if (chosen >= scores.max(axis=1) - 1e-12 * np.abs(scores).mean()).all() else None


def _beside_boundaries(form: QuadraticScores, probes: Floats, spread: Floats) -> list[Floats]:
    """Probes moved to either side of a linear boundary, the only place where a shift shows."""
    scores = form(probes)
    second, first = np.argsort(scores, axis=1)[:, -2:].T
    normals = (form.linear[first] - form.linear[second]) * spread
    lengths = np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-100)
    distances = np.diff(np.sort(scores, axis=1)[:, -2:]) / lengths
    return [probes - (distances + side) * normals / lengths * spread for side in (-1e-5, 1e-5)]


def _described_form(estimator: Any, rows: Floats) -> QuadraticScores | None:
    """The scores that its attributes describe, in the order of its `classes_`; yet unchecked."""
    *earlier, final = steps_of(estimator)
    transformers = [step for step in earlier if not is_sampler(step)]
    if not all(type(step) in _AFFINE and not getattr(step, "clip", False) for step in transformers):
        return None
    origin = rows.mean(axis=0)
    if not transformers:
        return _form_about(final, origin)
    spread = np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1.0)
    probes = np.vstack([origin, origin + np.diag(spread)])
    images, steps = probes.copy(), np.diag(probes[1:]) - origin
    for transformer in transformers:
        images = np.asarray(transformer.transform(images))
    inner = _form_about(final, images[0])
    return inner and _pulled_back(inner, origin, (images[1:] - images[0]) / steps[:, None])


def _form_about(final: Any, origin: Floats) -> QuadraticScores | None:
    if isinstance(final, QuadraticDiscriminantAnalysis):
        pairs = zip(final.rotations_, final.scalings_, strict=True)
        precisions = np.array([axes / variances @ axes.T for axes, variances in pairs])
        centred = final.means_ - origin
        linear = np.einsum("kij,kj->ki", precisions, centred)
        constant = log(final.priors_) - np.array([np.log(v).sum() for v in final.scalings_]) / 2
    elif isinstance(final, GaussianNB):
        precisions, centred = 1 / final.var_, final.theta_ - origin
        linear = precisions * centred
        constant = log(final.class_prior_) - np.log(final.var_).sum(axis=1) / 2
    else:
        return _linear_about(final, origin)
    return QuadraticScores(
        origin, constant - (linear * centred).sum(1) / 2, linear, precisions / -2
    )


def _linear_about(final: Any, origin: Floats) -> QuadraticScores | None:
    if not (
        hasattr(final, "coef_") and hasattr(final, "intercept_") and hasattr(final, "classes_")
    ):
        return None
    linear, classes = np.atleast_2d(final.coef_), len(final.classes_)
    shapes = [(classes, len(origin)), (1 if classes == 2 else classes, len(origin))]
    # With more classes an SVC takes a vote of pairs, which no single set of scores describes.
    votes = isinstance(final, SVC | NuSVC) and classes > 2
    if votes or linear.shape not in shapes or np.size(final.intercept_) not in (1, len(linear)):
        return None
    linear = linear.astype(float)
    constant = linear @ origin + final.intercept_
    if len(linear) == 1:
        linear, constant = np.vstack([np.zeros_like(linear), linear]), np.append(0.0, constant)
    return QuadraticScores(origin, constant, linear)


def _pulled_back(form: QuadraticScores, origin: Floats, slopes: Floats) -> QuadraticScores:
    """The form in x, where its own features are form.origin + (x - origin) @ slopes."""
    quadratic = form.quadratic
    if quadratic is not None and quadratic.ndim == 3:
        quadratic = slopes @ quadratic @ slopes.T
    elif quadratic is not None and ((slopes != 0).sum(axis=0) <= 1).all():
        quadratic = quadratic @ slopes.T**2
    elif quadratic is not None:
        quadratic = (slopes * quadratic[:, None]) @ slopes.T
    return QuadraticScores(origin, form.constant, form.linear @ slopes.T, quadratic)
