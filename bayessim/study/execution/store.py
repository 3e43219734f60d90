"""Finished tasks on disk, one file of plain arrays under each content key."""

import io
import json
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

import numpy as np
import xarray as xr

from bayessim.study.execution.keys import content_key
from bayessim.study.execution.tasks import Groups
from bayessim.study.results import files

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


class FinishedTasks:
    """The finished tasks of one run. Past a budget they stay on disk, in `store` or in scratch.

    A task is known here by its key, and in the store by its address; with none it is not kept.
    """

    def __init__(self, store: Store | None) -> None:
        self._store, self._cleanup = store, ExitStack()
        self._found: dict[str, Groups | tuple[Store, str]] = {}
        self._bytes = 0

    def recall(self, key: str, address: str | None) -> bool:
        """Whether an earlier run has finished this task."""
        if self._store is None or address is None:
            return False
        groups = self._store.get(address)
        if groups is None:
            return False
        self._found[key] = groups if self._claim_memory(groups) else (self._store, address)
        return True

    def add(self, key: str, groups: Groups, address: str | None) -> None:
        in_memory = self._claim_memory(groups)
        if self._store and address:
            self._store.put(address, groups)
            self._found[key] = groups if in_memory else (self._store, address)
        elif in_memory:
            self._found[key] = groups
        else:
            self._scratch.put(key, groups)
            self._found[key] = self._scratch, key

    @cached_property
    def _scratch(self) -> Store:
        return Store(Path(self._cleanup.enter_context(TemporaryDirectory())))

    def _claim_memory(self, groups: Groups) -> bool:
        """Counts the groups against the budget, and says whether they fit within it."""
        self._bytes += sum(dataset.nbytes for dataset in groups.values())
        return self._bytes <= _BYTES_KEPT_IN_MEMORY

    def __getitem__(self, key: str) -> Groups:
        found = self._found[key]
        if isinstance(found, dict):
            return found
        store, address = found
        groups = store.get(address)
        if groups is None:
            raise OSError("A finished task was removed from the results folder; run again.")
        return groups

    def __len__(self) -> int:
        return len(self._found)

    def close(self) -> None:
        self._cleanup.close()
