"""The `classifiers` section: built-in classifiers by name, and any other by its class."""

import ast
import inspect
import sys
from collections.abc import Callable
from importlib import import_module, metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bayessim.core import InputError
from bayessim.core.checks import Key, distinct_names
from bayessim.core.errors import suggest
from bayessim.core.sections import check_keys, construct, mapping, names, text, under

_KEY = ("classifiers",)
_EXAMPLE = "sklearn.ensemble.RandomForestClassifier"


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
    classifier = _built(name, spec, key, _is_classifier)
    return OwnDecisions(classifier) if own_decisions else classifier


def _built(name: str, spec: dict[str, Any], key: Key, suits: Callable[[type], bool]) -> Any:
    from bayessim.classifiers import make_classifier

    params = spec
    if "estimator" in spec:
        check_keys(spec, ("estimator", "params"), key)
        name = text(spec["estimator"], (*key, "estimator"))
        params = mapping(spec.get("params") or {}, (*key, "params"), "{n_estimators: 200}")
    if "estimator" not in spec or "." not in name:
        with under(key):
            return make_classifier(name, params)
    kind = _named_class(name, (*key, "estimator"), suits)
    built = {param: _parameter(value, (*key, "params", param)) for param, value in params.items()}
    return construct(kind, built, (*key, "params"))


def _parameter(value: Any, key: Key) -> Any:
    if isinstance(value, dict) and isinstance(value.get("estimator"), str):
        return _built("", value, key, _is_part)
    if isinstance(value, dict):  # such as a search's grid
        return {name: _parameter(item, (*key, name)) for name, item in value.items()}
    if isinstance(value, list):  # such as the members of an ensemble
        return [_parameter(item, (*key, i)) for i, item in enumerate(value)]
    # 1e3 is a count. Smaller values keep their type: to a forest, 1.0 is a share and 1 a count.
    return (
        int(value) if isinstance(value, float) and 10 <= value < 2**53 and value % 1 == 0 else value
    )


def _named_class(path: str, key: Key, suits: Callable[[type], bool]) -> type:
    module, _, name = path.rpartition(".")
    refusal = f"{path!r} is not a scikit-learn classifier class; name one, such as {_EXAMPLE}."
    if suits is _is_part:
        refusal = f"{path!r} is not a scikit-learn classifier, transformer, sampler or splitter."
    if not _may_import(module, name):
        raise InputError(refusal, key)
    try:
        contents = import_module(module)
    except ImportError as error:
        raise InputError(f"Cannot import {module!r}: {error}; check the name.", key) from None
    if not hasattr(contents, name):
        raise InputError(f"{module} has no {name!r}. {suggest(name, dir(contents))}", key)
    kind = getattr(contents, name)
    if not inspect.isclass(kind) or inspect.isabstract(kind) or not suits(kind):
        raise InputError(refusal, key)
    return kind


def _is_classifier(kind: type) -> bool:
    from sklearn.base import ClassifierMixin

    declared = issubclass(kind, ClassifierMixin) or "Classifier" in kind.__name__
    return _has(kind, "fit", "predict", "get_params") and (declared or _has(kind, "predict_proba"))


def _is_part(kind: type) -> bool:
    """True for any estimator, transformers and samplers included, or a splitter for `cv`."""
    return _has(kind, "fit", "get_params") or _has(kind, "split", "get_n_splits")


def _has(kind: type, *methods: str) -> bool:
    return all(hasattr(kind, method) for method in methods)


def _may_import(module: str, name: str) -> bool:
    """Importing runs code, so first see, without doing so, that an estimator is to be had there."""
    parts = module.split(".")
    if not all(p.isidentifier() and p not in ("__main__", "tests", "conftest") for p in parts):
        return False
    if parts[0] in sys.stdlib_module_names:
        return False
    if parts[0] in ("sklearn", "bayessim") or _defines_estimator(parts, name):
        return True
    owners = metadata.packages_distributions().get(parts[0], ())
    needs = (need for owner in owners for need in metadata.requires(owner) or ())
    return name[:1].isupper() and any(need.startswith("scikit-learn") for need in needs)


def _defines_estimator(parts: list[str], name: str) -> bool:
    spec = find_spec(parts[0])
    for part in parts[1:]:
        places = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(places)) if places else None
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        return False
    source = Path(spec.origin).read_bytes()
    classes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ClassDef))
    return any(node.name == name for node in classes) and (
        b"sklearn" in source or b"def fit" in source
    )
