"""Finished tasks on disk, one file of plain arrays under each content key."""

import io
import json
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

import numpy as np
import xarray as xr

from bayessim.study import files
from bayessim.study.keys import content_key
from bayessim.study.tasks import Groups

_BYTES_KEPT_IN_MEMORY = 2**24


@dataclass(frozen=True)
class Store:
    folder: Path
    sources: Mapping[str, str] = field(default_factory=dict)  # further inputs of every task

    def get(self, key: str) -> Groups | None:
        """None when the task has not run, or its file fails its checksums."""
        try:
            with self._path(key).open("rb") as file, np.load(file, allow_pickle=False) as saved:
                return {
                    group: xr.Dataset({name: (dims, saved[at]) for name, dims, at in variables})
                    for group, variables in json.loads(saved["contents"].item()).items()
                }
        except (OSError, ValueError, KeyError, EOFError, BadZipFile, NotImplementedError):
            return None

    def put(self, key: str, groups: Groups) -> None:
        arrays: list[np.ndarray] = []
        contents: dict[str, list[tuple]] = {group: [] for group in groups}
        for group, dataset in groups.items():
            for name, variable in dataset.variables.items():
                contents[group].append((name, variable.dims, f"arr_{len(arrays)}"))
                values = variable.values
                arrays.append(values.astype(str) if values.dtype == object else values)
        buffer = io.BytesIO()
        np.savez(buffer, *arrays, contents=json.dumps(contents), allow_pickle=False)
        files.replace({self._path(key): buffer.getvalue()})

    def _path(self, key: str) -> Path:
        return self.folder / f"{content_key(key, self.sources)}.npz"


class Results:
    """The finished tasks of one run. Past a budget they stay on disk, in `store` or in scratch."""

    def __init__(self, store: Store | None) -> None:
        self._store, self._scratch = store, ExitStack()
        self._found: dict[str, Groups | None] = {}
        self._bytes = 0

    def recall(self, key: str) -> bool:
        """Whether an earlier run has finished this task."""
        if (groups := self._stored(key)) is not None:
            self._remember(key, groups)
        return groups is not None

    def add(self, key: str, groups: Groups) -> None:
        self._remember(key, groups)
        if self._store is None and self._found[key] is None:
            self._store = Store(Path(self._scratch.enter_context(TemporaryDirectory())))
        if self._store:
            self._store.put(key, groups)

    def _stored(self, key: str) -> Groups | None:
        return self._store.get(key) if self._store else None

    def _remember(self, key: str, groups: Groups) -> None:
        self._bytes += sum(dataset.nbytes for dataset in groups.values())
        self._found[key] = groups if self._bytes <= _BYTES_KEPT_IN_MEMORY else None

    def __getitem__(self, key: str) -> Groups:
        groups = self._stored(key) if self._found[key] is None else self._found[key]
        if groups is None:
            raise OSError("A finished task was removed from the results folder; run again.")
        return groups

    def __len__(self) -> int:
        return len(self._found)

    def close(self) -> None:
        self._scratch.close()
