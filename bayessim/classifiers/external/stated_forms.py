"""The linear or quadratic form that a fitted classifier's attributes describe."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC, NuSVC

from bayessim.classifiers.builtin.base import is_builtin
from bayessim.classifiers.external.decisions import is_decider
from bayessim.core import QuadraticScores
from bayessim.numerics.arrays import Floats, log


def stated_form(final: Any, origin: Floats) -> QuadraticScores | None:
    """The form about `origin` that the attributes of a pipeline's last step describe."""
    if is_builtin(final):
        form = final.fitted_form()
        return None if form is None else _with_origin(form, origin)
    if isinstance(final, QuadraticDiscriminantAnalysis):
        return _from_qda(final, origin)
    if isinstance(final, GaussianNB):
        return _from_gaussian_nb(final, origin)
    if isinstance(final, NearestCentroid) and is_decider(final):
        centred = final.centroids_ - origin
        return QuadraticScores(origin, -np.vecdot(centred, centred) / 2, centred)
    return _from_coefficients(final, origin)


def _from_qda(final: Any, origin: Floats) -> QuadraticScores:
    spectra = zip(final.rotations_, final.scalings_, strict=True)
    precisions = np.array([axes / variances @ axes.T for axes, variances in spectra])
    centred = final.means_ - origin
    linear = np.einsum("kij,kj->ki", precisions, centred)
    log_determinants = np.array([np.log(variances).sum() for variances in final.scalings_])
    constant = log(final.priors_) - (log_determinants + (linear * centred).sum(axis=1)) / 2
    return QuadraticScores(origin, constant, linear, precisions / -2)


def _from_gaussian_nb(final: Any, origin: Floats) -> QuadraticScores:
    centred = final.theta_ - origin
    linear = centred / final.var_
    constant = log(final.class_prior_) - (np.log(final.var_) + linear * centred).sum(axis=1) / 2
    return QuadraticScores(origin, constant, linear, -0.5 / final.var_)


def _with_origin(form: QuadraticScores, origin: Floats) -> QuadraticScores:
    """The same scores, written about another origin."""
    shift, linear = origin - form.origin, form.linear
    if form.quadratic is not None:
        is_diagonal = form.quadratic.ndim == 2
        linear = linear + 2 * (form.quadratic * shift if is_diagonal else form.quadratic @ shift)
    return replace(form, origin=origin, constant=form(origin[None])[0], linear=linear)


def _from_coefficients(final: Any, origin: Floats) -> QuadraticScores | None:
    if not all(hasattr(final, name) for name in ("coef_", "intercept_", "classes_")):
        return None
    linear, classes = np.atleast_2d(final.coef_), len(final.classes_)
    if isinstance(final, SVC | NuSVC) and classes > 2:
        return None  # it takes a vote of pairs, which no single set of scores describes
    is_log_odds = classes == 2 and len(linear) == 1
    if linear.shape[1] != len(origin) or not (is_log_odds or len(linear) == classes):
        return None
    linear = linear.astype(float)
    constant = linear @ origin + np.ravel(final.intercept_)
    if is_log_odds:
        linear, constant = np.vstack([np.zeros_like(linear), linear]), np.append(0.0, constant)
    return QuadraticScores(origin, constant, linear)
