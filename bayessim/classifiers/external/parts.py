"""The parts of a composite scikit-learn estimator, and seeding all of them."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

_NEVER_PARTS = (type(None), str, int, float, type, FrozenEstimator)
_KNOWN_CLASSIFIERS = ("sklearn.", "imblearn.", "xgboost.", "lightgbm.", "bayessim.")


def steps_of(estimator: Any) -> list[Any]:
    """Transformers and then the classifier, through any pipelines and finished searches."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if estimator is None or estimator == "passthrough":
        return []
    if not isinstance(estimator, Pipeline):
        return [estimator]
    steps = []
    for _, step in estimator.steps:
        steps += steps_of(step)
    return steps


def final_step(estimator: Any) -> Any:
    """The classifier at the end of any pipelines."""
    return steps_of(estimator)[-1]


def parts_of(value: Any) -> Iterator[Any]:
    """Every estimator and splitter at any depth, those in a search's grid included.

    A frozen estimator is passed over: its clones share it with the user, so it must not change.
    """
    if isinstance(value, _NEVER_PARTS):
        return
    if isinstance(value, Mapping):
        yield from parts_of(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from parts_of(item)
    elif hasattr(value, "get_params"):
        yield value
        yield from parts_of(value.get_params(deep=False))
    elif hasattr(value, "get_n_splits"):
        yield value


def with_defaults_stated(estimator: Any) -> Any:
    """A stack with no `final_estimator` hides `predict` and `predict_proba` until fitted."""

    def open_stacks(whole: Any) -> list[Any]:
        stacks = [part for part in parts_of(whole) if isinstance(part, StackingClassifier)]
        return [stack for stack in stacks if stack.final_estimator is None]

    if open_stacks(estimator):
        estimator = clone(estimator)
        for stack in open_stacks(estimator):
            stack.final_estimator = LogisticRegression()
    return estimator


def is_from_library(part: Any) -> bool:
    """True for scikit-learn's and imbalanced-learn's own classes, but not for a user's subclass."""
    return type(part).__module__.startswith(("sklearn.", "imblearn."))


def has_users_predict(part: Any) -> bool:
    """False for a subclass that inherits its `predict` from a library, or from us."""
    if isinstance(part, FrozenEstimator):
        return has_users_predict(final_step(part.estimator))
    writers = [kind.__module__ for kind in type(part).__mro__ if "predict" in vars(kind)]
    return bool(writers) and not writers[0].startswith(_KNOWN_CLASSIFIERS)


def is_sampler(part: Any) -> bool:
    """True for a step that adds or drops training rows, as imbalanced-learn's do."""
    return hasattr(part, "fit_resample")


def is_search(part: Any) -> bool:
    return hasattr(part, "param_grid") or hasattr(part, "param_distributions")


def fitted_parts_of(value: Any) -> Iterator[Any]:
    """Every estimator at any depth of a fitted one, which may have fitted clones of its parts."""
    waiting, seen = [value], set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, list | tuple):
            waiting += value
        elif hasattr(value, "predict_proba") or isinstance(value, BaseEstimator):
            yield value
            waiting += getattr(value, "__dict__", {}).values()


def seeded_clones(template: Any) -> Callable[[int], Any]:
    """A maker of unfitted copies, in which each `random_state` that was None comes from a seed."""

    def clone_and_unseeded_parts() -> tuple[Any, list[Any]]:
        estimator = clone(template)
        parts = parts_of(estimator)
        return estimator, [part for part in parts if getattr(part, "random_state", 0) is None]

    fresh = clone_and_unseeded_parts
    if _is_copied_as_cloned(template):  # in a sixth of the time
        fresh = partial(deepcopy, clone_and_unseeded_parts())

    def seeded(seed: int) -> Any:
        estimator, unseeded = fresh()
        states = np.random.SeedSequence(seed).generate_state(len(unseeded)) >> 1  # to fit an int32
        for part, state in zip(unseeded, states.tolist(), strict=True):
            if _needs_set_params(part):
                part.set_params(random_state=state)
            else:
                part.random_state = state
        return estimator

    return seeded


def _is_copied_as_cloned(template: Any) -> bool:
    """A user's class may do work in its `__init__`, and clones share a frozen estimator."""
    if not all(map(is_from_library, parts_of(template))):
        return False
    values = [template, *template.get_params(deep=True).values()]
    return not any(isinstance(value, FrozenEstimator) for value in values)


def _needs_set_params(part: Any) -> bool:
    """False where `set_params` would only set the attribute, after a slow look at signatures."""
    if getattr(type(part), "set_params", None) in (None, BaseEstimator.set_params):
        return False
    return hasattr(part, "get_params") and "random_state" in part.get_params(deep=False)


def seed_global_generators(seed: int) -> None:
    """For code with no `random_state` to set, such as `SelectKBest(mutual_info_classif)`."""
    np.random.seed(seed)
    random.seed(seed)


@contextmanager
def global_generators_restored() -> Iterator[None]:
    """The user's own streams go on afterwards from where they were."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
