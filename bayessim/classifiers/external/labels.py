"""The labels that an estimator is shown: the classes' names, unless a part of it needs numbers."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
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
_SETTINGS_WITH_LABELS = (
    "pos_label",
    "class_weight",
    "sampling_strategy",
    "scoring",
    "param_grid",
    "param_distributions",
)
_SCORES_OF_NUMBERS = (f_regression, r_regression, mutual_info_regression)


def shown_labels(estimator: Any, classes: Sequence[str]) -> Any:
    """The label (K,) that stands for each class in `fit`."""
    parts, positions = list(parts_of(estimator)), np.arange(len(classes))
    needs_positions = any(map(_is_xgboost, parts))
    if not all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", name) for name in classes):
        needs_numbers = any(
            _needs_numbers(part) or _scores_numbers(part, classes) for part in parts
        )
        return positions if needs_positions or needs_numbers else np.array(classes)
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
    """A copy whose settings call the classes what `fit` will call them."""
    estimator = clone(estimator)
    shown = dict(zip(classes, names.tolist(), strict=True))
    for part in parts_of(estimator):
        for setting in _SETTINGS_WITH_LABELS:
            if getattr(part, setting, None) is not None:
                setattr(part, setting, _translated(setting, getattr(part, setting), shown))
    return estimator


def _translated(setting: str, value: Any, shown: Mapping[str, int]) -> Any:
    """`setting` may be a key of a grid, such as `svc__class_weight`."""
    match setting.rpartition("__")[2], value:
        case "pos_label", _:
            return shown.get(str(value), value)
        case "class_weight" | "sampling_strategy", dict():
            return {shown.get(str(name), name): each for name, each in value.items()}
        case "scoring", dict():
            return {name: _translated(setting, scorer, shown) for name, scorer in value.items()}
        case "labels", list() | tuple() | np.ndarray():
            return [shown.get(str(name), name) for name in value]
        case "scoring", _ if hasattr(value, "_kwargs"):  # `make_scorer` has no public way to them
            scorer = deepcopy(value)
            scorer._kwargs = {key: _translated(key, at, shown) for key, at in value._kwargs.items()}
            return scorer
        case "param_grid" | "param_distributions", list():
            return [_translated(setting, grid, shown) for grid in value]
        case "param_grid" | "param_distributions", dict():
            return {key: _translated_candidates(key, each, shown) for key, each in value.items()}
    return value


def _translated_candidates(key: str, candidates: Any, shown: Mapping[str, int]) -> Any:
    if not isinstance(candidates, list | tuple):  # a distribution, or an array of numbers
        return candidates
    return [_translated(key, candidate, shown) for candidate in candidates]
