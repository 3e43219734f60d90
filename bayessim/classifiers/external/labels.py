"""The labels that an estimator is shown: the classes' names, unless a part of it needs numbers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import (
    SelectorMixin,
    f_regression,
    mutual_info_regression,
    r_regression,
)
from sklearn.metrics import check_scoring
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.semi_supervised import SelfTrainingClassifier

from bayessim.classifiers.external.parts import parts_of
from bayessim.classifiers.external.predictions import as_failure
from bayessim.classifiers.fits import FitFailed

_NEED_NUMBERS = (PLSRegression, NeighborhoodComponentsAnalysis, SelfTrainingClassifier)
_SCORES_OF_NUMBERS = (f_regression, r_regression, mutual_info_regression)


def shown_labels(estimator: Any, classes: Sequence[str]) -> Any:
    """The label (K,) that stands for each class in `fit`."""
    parts, positions = list(parts_of(estimator)), np.arange(len(classes))
    needs_positions = any(map(_is_xgboost, parts))
    if not all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", name) for name in classes):
        needs_positions = needs_positions or any(map(_needs_numbers, parts))
        needs_positions = needs_positions or any(_scores_numbers(part, classes) for part in parts)
        return positions if needs_positions else np.array(classes)
    numbers = np.array(classes).astype(int)
    return positions if needs_positions and set(numbers) != set(positions) else numbers


def _is_xgboost(part: Any) -> bool:
    return any(kind.__module__.startswith("xgboost.") for kind in type(part).__mro__)


def _needs_numbers(part: Any) -> bool:
    if not isinstance(part, SelectorMixin):
        return isinstance(part, _NEED_NUMBERS)
    selects_by_regression = any(isinstance(each, RegressorMixin) for each in parts_of(part))
    return selects_by_regression or getattr(part, "score_func", None) in _SCORES_OF_NUMBERS


def _scores_numbers(part: Any, classes: Sequence[str]) -> bool:
    """Whether its `scoring` fails on names alone, as F1 and others that look for a class 1 do."""
    scoring = getattr(part, "scoring", None)
    if scoring is None or _can_score(scoring, np.array(classes)):
        return False
    return _can_score(scoring, np.arange(len(classes)))


def _can_score(scoring: Any, labels: Any) -> bool:
    rows = np.zeros((len(labels), 1))
    try:
        with as_failure():
            guesser = DummyClassifier().fit(rows, labels)
            check_scoring(guesser, scoring)(guesser, rows, labels)
    except FitFailed:
        return False
    return True


def with_shown_labels(estimator: Any, classes: Sequence[str], names: Any) -> Any:
    """A copy whose `pos_label` and `class_weight` call the classes what `fit` will call them."""
    estimator = clone(estimator)
    shown = dict(zip(classes, names.tolist(), strict=True))
    for part in parts_of(estimator):
        label, weights = getattr(part, "pos_label", None), getattr(part, "class_weight", None)
        if label is not None:
            part.pos_label = shown.get(str(label), label)
        if isinstance(weights, dict):
            part.class_weight = {shown.get(str(name), name): w for name, w in weights.items()}
    return estimator
