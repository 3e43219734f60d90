"""The `classifiers` section: built-in classifiers by name, and any other by its class."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from bayessim.config.estimator_classes import classifier_class, part_class
from bayessim.core import InputError
from bayessim.core.checks import Key, distinct_names
from bayessim.core.errors import suggest
from bayessim.core.sections import check_keys, construct, mapping, names, text, under

_KEY = ("classifiers",)
_SCORE_FUNCTIONS = ("f_classif", "chi2", "mutual_info_classif", "f_regression")


def estimators(section: Any) -> dict[str, Any]:
    if isinstance(section, list | str):
        section = dict.fromkeys(distinct_names(names(section, _KEY), "classifiers"))
    given = {} if section is None else mapping(section, _KEY, "{lda: {}, knn: {k: 15}}")
    return {name: _classifier(name, spec, (*_KEY, name)) for name, spec in given.items()}


def _classifier(name: str, spec: Any, key: Key) -> Any:
    from bayessim.classifiers import OwnDecisions  # loads scikit-learn

    spec = {} if spec is None else dict(mapping(spec, key, "{k: 15}, or {} for the defaults"))
    if "estimator" in spec:
        check_keys(spec, ("estimator", "params", "own_decisions"), key)
    own_decisions = spec.pop("own_decisions", False)
    if not isinstance(own_decisions, bool):
        message = f"own_decisions is {own_decisions!r}; give true or false."
        raise InputError(message, (*key, "own_decisions"))
    classifier = _built(name, spec, key, classifier_class)
    return OwnDecisions(classifier) if own_decisions else classifier


def _built(
    name: str, spec: dict[str, Any], key: Key, find_class: Callable[[str, Key], type]
) -> Any:
    """A built-in classifier called `name`, or whatever the spec's `estimator` names."""
    from bayessim.classifiers import make_classifier

    if "estimator" not in spec:
        with under(key):
            return make_classifier(name, spec)
    check_keys(spec, ("estimator", "params"), key)
    estimator = text(spec["estimator"], (*key, "estimator"))
    params = mapping(spec.get("params") or {}, (*key, "params"), "{n_estimators: 200}")
    if "." not in estimator:
        with under(key):
            return make_classifier(estimator, params)
    estimator_class = find_class(estimator, (*key, "estimator"))
    built = {param: _parameter(value, (*key, "params", param)) for param, value in params.items()}
    defaults = {name: each.default for name, each in signature(estimator_class).parameters.items()}
    for param, value in built.items():
        if isinstance(value, list) and isinstance(defaults.get(param), tuple):  # YAML has none
            built[param] = tuple(value)
    return construct(estimator_class, built, (*key, "params"))


def _score_function(name: str, key: Key) -> Any:
    from sklearn import feature_selection

    if name not in _SCORE_FUNCTIONS:
        raise InputError(f"There is no score {name!r}. {suggest(name, _SCORE_FUNCTIONS)}", key)
    return getattr(feature_selection, name)


def _parameter(value: Any, key: Key) -> Any:
    if key[-1] == "score_func" and isinstance(value, str):
        return _score_function(value, key)
    if isinstance(value, dict) and isinstance(value.get("estimator"), str):
        return _built("", value, key, part_class)
    if isinstance(value, dict):  # such as a search's grid
        return {name: _parameter(item, (*key, name)) for name, item in value.items()}
    if isinstance(value, list):  # such as the members of an ensemble
        return [_parameter(item, (*key, i)) for i, item in enumerate(value)]
    # 1e3 is a count. Smaller values keep their type: to a forest, 1.0 is a share and 1 a count.
    if isinstance(value, float) and value.is_integer() and 10 <= value < 2**53:
        return int(value)
    return value
