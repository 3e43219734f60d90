"""Models and measures from Python files, which are the only code that a config runs."""

import hashlib
import os
import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayessim.core import InputError, Population
from bayessim.core.checks import Key
from bayessim.core.errors import suggest
from bayessim.core.sections import check_arguments, check_keys, mapping, names, text, under
from bayessim.models import from_model

_KEY = ("model",)
_BUILDING = ("file", "function", "args")


class ModelFiles:
    """Builds the models of one config, and runs each file once however large the sweep."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.hashes: dict[str, str] = {}  # of the files run so far
        self._contents: dict[Path, dict[str, Any]] = {}

    def population(self, section: Any) -> Population:
        model = self.built(section, "label", "features", "classes")
        if isinstance(model, Population):
            check_keys(section, _BUILDING, _KEY)
            return model
        label = text(section.get("label", "y"), (*_KEY, "label"))
        features, classes = (
            names(section[key], (*_KEY, key)) if key in section else None
            for key in ("features", "classes")
        )
        with under(_KEY):
            return from_model(model, label, features=features, classes=classes)

    def built(self, section: Any, *other_keys: str) -> Any:
        """What the section's function returns."""
        section = mapping(section, _KEY, "{file: model.py, function: build}")
        check_keys(section, (*_BUILDING, *other_keys), _KEY, required=["file"])
        path = existing_file(self.folder, section["file"], (*_KEY, "file"))
        function = self._function(path, text(section.get("function", "build"), (*_KEY, "function")))
        arguments = mapping(section.get("args") or {}, (*_KEY, "args"), "{noise: 1}")
        check_arguments(function, arguments, (*_KEY, "args"))
        with _faults_in(path):
            return function(**arguments)

    def function(self, section: dict[str, Any], key: Key) -> Any:
        """The function that a section at `key` names by its `file` and `function`."""
        check_keys(section, ("file", "function"), key, required=("file", "function"))
        path = existing_file(self.folder, section["file"], (*key, "file"))
        return self._function(path, text(section["function"], (*key, "function")), key)

    def _function(self, path: Path, name: str, key: Key = _KEY) -> Any:
        if path not in self._contents:
            with _faults_in(path, key):
                name_here = os.path.relpath(path, self.folder)
                self.hashes[name_here] = hashlib.sha256(path.read_bytes()).hexdigest()
                self._contents[path] = runpy.run_path(str(path))
        functions = {key: value for key, value in self._contents[path].items() if callable(value)}
        if name not in functions:
            remedy = suggest(name, functions) if functions else "Define it there."
            raise InputError(f"{path} has no function {name!r}. {remedy}", (*key, "function"))
        return functions[name]


def existing_file(folder: Path, name: Any, key: Key) -> Path:
    path = folder / os.path.expanduser(text(name, key).replace("\\", "/"))
    if not os.path.isfile(path):
        raise InputError(f"There is no file {str(path)!r}; paths start at the config.", key)
    return path


@contextmanager
def _faults_in(path: Path, key: Key = _KEY) -> Iterator[None]:
    """Report whatever the user's file raises as a fault in the input, with its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f"{path}, line {frames[-1].lineno}," if frames else path
        raise InputError(f"{where} raised {type(error).__name__}: {error}", key) from error
