"""The linear or quadratic form of a fitted estimator, which lets it be scored exactly.

The transformers of a pipeline are judged by behaviour: together they must act as an affine map,
whatever their classes, though a lone selector is just asked. The last step's form is read from its
attributes, or else found in the same way. Last, the form must repeat the whole estimator's own
predictions. It is only ever tested on complete rows, and says nothing of the others.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import LogisticRegression

from bayessim.classifiers.external.affine import AffineMap, affine_map, selection
from bayessim.classifiers.external.decisions import steps_before_deciding
from bayessim.classifiers.external.parts import has_users_predict, is_from_library, is_sampler
from bayessim.classifiers.external.predictions import Predictions, as_failure, by_class
from bayessim.classifiers.external.region import Region
from bayessim.classifiers.external.stated_forms import stated_form
from bayessim.classifiers.fits import FitFailed
from bayessim.core import QuadraticScores
from bayessim.numerics.arrays import Floats, Ints, log, softmax

_FEWEST_PROBES, _MOST_PROBES = 4, 128
_VALUES_IN_PROBES = 2**13
_MOST_QUADRATIC_FEATURES = 1024  # past this, a full matrix costs more than scoring on points
_POSTERIOR_TOLERANCE = 1e-6
_SEARCH_ROUNDS, _STEPS_A_ROUND = 7, 256  # which find a threshold to its last digit
_BESIDE = 1e-5  # how far from a boundary its probes lie, in spreads


def checked_form(fitted: Predictions, region: Region) -> QuadraticScores | None:
    """Its form in the order of the classes, if it has one in the region and far beyond."""
    if fitted.layout is not None and fitted.layout.spelt_out:
        return None
    try:
        with as_failure(), config_context(assume_finite=True, skip_parameter_validation=True):
            form = _proposed_form(fitted, region)
            if form is None:
                return None
            form = _reordered(form, fitted.order)
            if fitted.own_decisions:
                form = _at_own_threshold(form, fitted, region)
                if form is None:
                    return None
            is_sure = _is_plain_logistic(fitted) or _repeats_predictions(form, fitted, region)
            return form if is_sure else None
    except FitFailed:  # it may refuse a probe, as an encoder does an unknown level
        return None


def _is_plain_logistic(fitted: Predictions) -> bool:
    """The commonest case needs no test: scikit-learn's own, on all the columns or a selection."""
    estimator = fitted.estimator
    steps = [step for _, step in estimator.steps] if hasattr(estimator, "steps") else [estimator]
    *transformers, final = [step for step in steps if not is_sampler(step)]
    is_logistic = type(final) is LogisticRegression and len(fitted.names) == 2
    keeps_columns = not transformers or _is_one_selector(transformers)
    return is_logistic and keeps_columns and all(map(is_from_library, [estimator, *transformers]))


def _is_one_selector(transformers: list[Any]) -> bool:
    return len(transformers) == 1 and isinstance(transformers[0], SelectorMixin)


def _reordered(form: QuadraticScores, order: Ints) -> QuadraticScores:
    quadratic = None if form.quadratic is None else form.quadratic[order]
    return QuadraticScores(form.origin, form.constant[order], form.linear[order], quadratic)


def _proposed_form(fitted: Predictions, region: Region) -> QuadraticScores | None:
    """In the order of the estimator's `classes_`, and not yet checked."""
    *earlier, final = steps_before_deciding(fitted.estimator)
    transformers = [step for step in earlier if not is_sampler(step)]
    if not transformers:
        return stated_form(final, region.centre) or _observed_form(fitted, [], final, region)
    inner = _map_of(fitted, transformers, region)
    if inner is None:
        return None
    form = stated_form(final, inner.image)
    if form is None:
        return _observed_form(fitted, transformers, final, region)
    return _composed(form, inner)


def _map_of(fitted: Predictions, transformers: list[Any], region: Region) -> AffineMap | None:
    """The affine map that the transformers make together, if they make one."""
    if _is_one_selector(transformers):
        return selection(transformers[0].get_support(indices=True), region)
    together = partial(_as_dense_features, fitted, transformers)
    size, width = region.rows.shape
    found = None
    if size < width and len(transformers) > 1:
        with suppress(FitFailed), as_failure():  # a later step may refuse a plain array
            found = _step_by_step(fitted, transformers, region)
    found = found or affine_map(together, region)
    return found if found is not None and found.repeats(together, region) else None


def _step_by_step(fitted: Predictions, transformers: list[Any], region: Region) -> AffineMap | None:
    """A scaler and then PCA each take few probes at any width, but together one for each axis."""
    first = _map_of(fitted, transformers[:1], region)
    if first is None:
        return None
    rest = _map_of(replace(fitted, layout=None), transformers[1:], Region.of(first(region.rows)))
    return None if rest is None else first.then(rest)


def _as_dense_features(fitted: Predictions, transformers: list[Any], rows: Floats) -> Floats:
    table = _transformed(fitted, transformers, rows)
    return np.asarray(table.toarray() if issparse(table) else table, dtype=float)


def _transformed(fitted: Predictions, transformers: list[Any], rows: Floats) -> Any:
    table = fitted.table(rows)
    for transformer in transformers:
        table = transformer.transform(table)
    return table


def _observed_form(
    fitted: Predictions, transformers: list[Any], final: Any, region: Region
) -> QuadraticScores | None:
    """The form of an estimator with no coefficients, if its log odds or margins prove affine."""

    def contrasts(rows: Floats) -> Floats:
        scores = _raw_scores(final, _transformed(fitted, transformers, rows))
        return scores - scores[:, :1]

    found = affine_map(contrasts, region)
    if found is None:
        return None
    linear = (found.slopes.toarray() if issparse(found.slopes) else found.slopes).T
    if not linear.any():  # a tree is flat too, between its splits
        return None
    if not found.repeats(contrasts, region):
        return None
    return QuadraticScores(found.origin, found.image, linear)


def _raw_scores(final: Any, table: Any) -> Floats:
    if hasattr(final, "decision_function"):
        return by_class(final.decision_function(table))
    if hasattr(final, "predict_log_proba"):
        return by_class(final.predict_log_proba(table))
    return log(by_class(final.predict_proba(table)))


def _composed(form: QuadraticScores, inner: AffineMap) -> QuadraticScores | None:
    """x ↦ form(inner(x)), for a form about the image of the map's origin."""
    slopes, quadratic = inner.slopes, form.quadratic
    linear = (slopes @ form.linear.T).T
    if quadratic is None:
        return QuadraticScores(inner.origin, form.constant, linear)
    if quadratic.ndim == 2 and issparse(slopes):
        diagonals = (slopes.power(2) @ quadratic.T).T
        return QuadraticScores(inner.origin, form.constant, linear, diagonals)
    if len(inner.origin) > _MOST_QUADRATIC_FEATURES:
        return None
    if quadratic.ndim == 2:
        quadratic = quadratic[..., None] * np.eye(quadratic.shape[1])
    matrices = np.array([slopes @ (slopes @ matrix).T for matrix in quadratic])
    return QuadraticScores(inner.origin, form.constant, linear, matrices)


def _at_own_threshold(
    form: QuadraticScores, fitted: Predictions, region: Region
) -> QuadraticScores | None:
    """A linear boundary between two classes, moved to where the estimator's `predict` changes."""
    if has_users_predict(steps_before_deciding(fitted.estimator)[-1]):
        return None  # it may have exceptions that no probe meets
    if len(form.constant) > 2 or form.quadratic is not None:
        return form
    normal = form.linear[1] - form.linear[0]
    if set(np.flatnonzero(normal).tolist()) <= region.point_masses.keys():
        return None  # cases may lie on the threshold itself, where only `predict` knows their side
    direction = normal * region.spread**2
    direction /= normal @ direction  # a step of 1 adds 1 to the margin
    reach = 2 * np.abs((region.rows - form.origin) @ normal).max()
    low, high = -reach, reach
    for _ in range(_SEARCH_ROUNDS):
        steps = np.linspace(low, high, _STEPS_A_ROUND)
        is_second = fitted(form.origin + steps[:, None] * direction)[:, 1] == 0
        if is_second[0] or not is_second[-1]:
            return None
        past = int(is_second.argmax())
        low, high = steps[past - 1], steps[past]
    return replace(form, constant=np.array([0.0, -(low + high) / 2]))


def _repeats_predictions(form: QuadraticScores, fitted: Predictions, region: Region) -> bool:
    """Posteriors must agree at the probes. Labels must agree beside each boundary as well."""
    count = min(max(_VALUES_IN_PROBES // len(form.origin), _FEWEST_PROBES), _MOST_PROBES)
    probes = np.vstack([region.rows[:count], region.probes(count), region.landmarks])
    if fitted.gives_posteriors:
        differences = softmax(form(probes)) - fitted.probabilities(probes)
        return bool(np.abs(differences).max() < _POSTERIOR_TOLERANCE)
    if form.quadratic is not None:  # only a linear boundary can be probed
        return False
    probes = np.vstack([probes, _beside_boundaries(form, probes, region.spread)])
    scores = form(probes)
    chosen = scores[np.arange(len(probes)), fitted(probes).argmax(axis=1)]
    return bool((chosen >= scores.max(axis=1) - 1e-12 * np.abs(scores).mean()).all())


def _beside_boundaries(form: QuadraticScores, probes: Floats, spread: Floats) -> Floats:
    """Probes moved to either side of a linear boundary, the only place where a shift shows."""
    scores = form(probes)
    runner_up, best = np.argsort(scores, axis=1)[:, -2:].T
    normals = (form.linear[best] - form.linear[runner_up]) * spread
    lengths = np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-100)
    distances = np.diff(np.sort(scores, axis=1)[:, -2:]) / lengths
    directions = normals / lengths * spread
    return np.vstack([probes - (distances + side) * directions for side in (-_BESIDE, _BESIDE)])
