"""The `model` section: a PyMC model, or any population, from a function in a Python file."""

from typing import Any

from bayessim.config.files import ConfigFiles, faults_in
from bayessim.core import Population
from bayessim.core.sections import check_arguments, check_keys, mapping, names, text, under
from bayessim.models import from_model

_KEY = ("model",)
_BUILDING = ("file", "function", "args")


def population(section: Any, files: ConfigFiles) -> Population:
    model = built_model(section, files, other_keys=("label", "features", "classes"))
    if isinstance(model, Population):
        check_keys(section, _BUILDING, _KEY)
        return model
    label = text(section.get("label", "y"), (*_KEY, "label"))
    features = names(section["features"], (*_KEY, "features")) if "features" in section else None
    classes = names(section["classes"], (*_KEY, "classes")) if "classes" in section else None
    with under(_KEY):
        return from_model(model, label, features=features, classes=classes)


def built_model(section: Any, files: ConfigFiles, other_keys: tuple[str, ...] = ()) -> Any:
    """What the section's function returns."""
    section = mapping(section, _KEY, "{file: model.py, function: build}")
    check_keys(section, (*_BUILDING, *other_keys), _KEY, required=["file"])
    source = {"file": section["file"], "function": section.get("function", "build")}
    function = files.function(source, _KEY)
    arguments = mapping(section.get("args") or {}, (*_KEY, "args"), "{noise: 1}")
    check_arguments(function, arguments, (*_KEY, "args"))
    path = files.path(section, _KEY)
    with faults_in(path, _KEY):
        return function(**arguments)
