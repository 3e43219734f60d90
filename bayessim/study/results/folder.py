"""A results folder, in which a run replaces only what an earlier run wrote."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock

from bayessim.core import InputError
from bayessim.study.execution.store import Store
from bayessim.study.results import files
from bayessim.study.results.netcdf import RESULTS_FILE, read_tree

TABLE_FILE, REPORT_FILE, INDEX_FILE = "table.csv", "report.html", "index.html"
# What the start of each file holds when it is ours.
_MARKS = {
    RESULTS_FILE: b"\x89HDF",
    TABLE_FILE: b"quantity,rule,method,value,error",
    REPORT_FILE: b'content="bayessim',
    INDEX_FILE: b'content="bayessim',
}


class Folder:
    """Creates the folder, and refuses at once if `names` there could not be written safely."""

    def __init__(self, path: str | os.PathLike[str], names: Iterable[str]) -> None:
        self.path = Path(path)
        self._private = self.path / ".bayessim"
        try:
            self._refuse_foreign(names)
            self._private.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            message = f"Cannot write to {self.path}: {error.strerror}; choose another folder."
            raise InputError(message) from None

    def store(self, sources: Mapping[str, str]) -> Store:
        return Store(self._private, sources)

    @property
    def has_index_above(self) -> bool:
        return _is_marked(self.path.resolve().parent / INDEX_FILE)

    def publish(self, contents: Mapping[str, bytes], beside: bytes | None = None) -> None:
        """Replace these files together. New results take away the report of the old ones.

        Files derived from the results `beside` are dropped if another run has replaced those.
        """
        with FileLock(self._private / "lock"):
            if beside is not None and (self.path / RESULTS_FILE).read_bytes() != beside:
                return
            self._refuse_foreign(contents)
            files.replace({self.path / name: content for name, content in contents.items()})
            if RESULTS_FILE in contents and self._is_ours(REPORT_FILE):
                (self.path / REPORT_FILE).unlink()

    def _refuse_foreign(self, names: Iterable[str]) -> None:
        for name in names:
            if os.path.lexists(self.path / name) and not self._is_ours(name):
                remedy = "move it away or choose another folder"
                raise InputError(f"{self.path / name} was not written by bayessim; {remedy}.")

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        if not _is_marked(path):
            return False
        # Where a run has published before, results.nc is ours even if it no longer opens.
        if name != RESULTS_FILE or (self._private / "lock").exists():
            return True
        try:
            read_tree(path)
        except InputError:
            return False
        return True


def _is_marked(path: Path) -> bool:
    """Whether the file starts as ours of that name does."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return _MARKS[path.name] in file.read(1024)
