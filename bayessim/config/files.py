"""The files that a config names. Its Python files are the only code that it runs."""

import hashlib
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayessim.core import InputError
from bayessim.core.checks import Key
from bayessim.core.errors import suggest
from bayessim.core.sections import check_keys, text


class ConfigFiles:
    """Finds the files of one config, and runs each Python file once however large the sweep."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.hashes: dict[str, str] = {}  # of the files run so far
        self._contents: dict[Path, dict[str, Any]] = {}

    def path(self, section: dict[str, Any], key: Key) -> Path:
        """The `file` of the section at `key`, which must exist."""
        key = (*key, "file")
        path = self.folder / os.path.expanduser(text(section["file"], key).replace("\\", "/"))
        if not os.path.isfile(path):
            raise InputError(f"There is no file {str(path)!r}; paths start at the config.", key)
        return path

    def function(self, section: dict[str, Any], key: Key) -> Any:
        """The function that the section at `key` names by its `file` and `function`."""
        check_keys(section, ("file", "function"), key, required=("file", "function"))
        path = self.path(section, key)
        name = text(section["function"], (*key, "function"))
        if path not in self._contents:
            with faults_in(path, key), _modules_beside(path):
                relative_path = os.path.relpath(path, self.folder)
                self.hashes[relative_path] = hashlib.sha256(path.read_bytes()).hexdigest()
                self._contents[path] = runpy.run_path(str(path))
        contents = self._contents[path]
        if not callable(contents.get(name)):
            functions = [each for each in contents if callable(contents[each])]
            remedy = suggest(name, functions) if functions else "Define it there."
            raise InputError(f"{path} has no function {name!r}. {remedy}", (*key, "function"))
        return contents[name]


@contextmanager
def _modules_beside(path: Path) -> Iterator[None]:
    """They can be imported, and are then forgotten: another config's may have the same names."""
    folder, before = path.parent.resolve(), set(sys.modules)
    sys.path.append(str(folder))  # last, so that a file such as random.py hides nothing
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - before:
            own = folder / name.partition(".")[0]
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            if file == own.with_suffix(".py") or file.is_relative_to(own):
                del sys.modules[name]


@contextmanager
def faults_in(path: Path, key: Key) -> Iterator[None]:
    """Report whatever the user's file raises as a fault in the input, with its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f"{path}, line {frames[-1].lineno}," if frames else path
        raise InputError(f"{where} raised {type(error).__name__}: {error}", key) from error
