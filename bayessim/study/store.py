"""Finished tasks on disk, one file of plain arrays under each content key."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import xarray as xr

from bayessim.study import files
from bayessim.study.tasks import Groups


@dataclass(frozen=True)
class Store:
    folder: Path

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
        return self.folder / f"{key}.npz"
