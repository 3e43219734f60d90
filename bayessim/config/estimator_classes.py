"""The class that a dotted name stands for, imported only if it is seen to be an estimator.

Importing runs code, and a config without a model file must run none of its own choosing.
"""

import ast
import inspect
import sys
from importlib import import_module, metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from bayessim.core import InputError
from bayessim.core.checks import Key
from bayessim.core.errors import suggest

_EXAMPLE = "sklearn.ensemble.RandomForestClassifier"
_TRUSTED_PACKAGES = ("sklearn", "bayessim")
_MODULES_THAT_ACT_ON_IMPORT = ("__main__", "tests", "conftest")


def classifier_class(path: str, key: Key) -> type:
    from sklearn.base import ClassifierMixin

    found = _imported_class(path, key)
    if found is not None and _has_methods(found, "fit", "predict", "get_params"):
        declared = issubclass(found, ClassifierMixin) or "Classifier" in found.__name__
        if declared or _has_methods(found, "predict_proba"):
            return found
    message = f"{path!r} is not a scikit-learn classifier class; name one, such as {_EXAMPLE}."
    raise InputError(message, key)


def part_class(path: str, key: Key) -> type:
    """What a parameter may name: any estimator, or a splitter for `cv`."""
    found = _imported_class(path, key)
    if found is not None and (
        _has_methods(found, "fit", "get_params") or _has_methods(found, "split", "get_n_splits")
    ):
        return found
    message = f"{path!r} is not a scikit-learn classifier, transformer, sampler or splitter."
    raise InputError(message, key)


def _imported_class(path: str, key: Key) -> type | None:
    """None unless the path may be imported and names a concrete class."""
    module_name, _, name = path.rpartition(".")
    if not _may_import(module_name, name):
        return None
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise InputError(f"Cannot import {module_name!r}: {error}; check the name.", key) from None
    if not hasattr(module, name):
        raise InputError(f"{module_name} has no {name!r}. {suggest(name, dir(module))}", key)
    found = getattr(module, name)
    return found if inspect.isclass(found) and not inspect.isabstract(found) else None


def _has_methods(candidate: type, *methods: str) -> bool:
    return all(hasattr(candidate, method) for method in methods)


def _may_import(module_name: str, name: str) -> bool:
    parts = module_name.split(".")
    package = parts[0]
    if any(not part.isidentifier() or part in _MODULES_THAT_ACT_ON_IMPORT for part in parts):
        return False
    if package in sys.stdlib_module_names:
        return False
    if package in _TRUSTED_PACKAGES or _source_defines_estimator(parts, name):
        return True
    return name[:1].isupper() and _builds_on_scikit_learn(package)


def _builds_on_scikit_learn(package: str) -> bool:
    # Not `metadata.packages_distributions`, which takes seconds to list every installed file.
    for distribution in metadata.distributions():
        if any(needed.startswith("scikit-learn") for needed in distribution.requires or ()):
            declared = (distribution.read_text("top_level.txt") or "").split()
            found = (file.parts[0].removesuffix(".py") for file in distribution.files or ())
            if package in declared or package in found:
                return True
    return False


def _source_defines_estimator(module_parts: list[str], name: str) -> bool:
    """Reads the module without importing it, or the packages that hold it."""
    spec = find_spec(module_parts[0])
    for part in module_parts[1:]:
        if spec is None or not spec.submodule_search_locations:
            return False
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
    if spec is None or spec.origin is None or not spec.origin.endswith(".py"):
        return False
    source = Path(spec.origin).read_bytes()
    nodes = ast.walk(ast.parse(source))
    defines_class = any(isinstance(node, ast.ClassDef) and node.name == name for node in nodes)
    return defines_class and (b"sklearn" in source or b"def fit" in source)
