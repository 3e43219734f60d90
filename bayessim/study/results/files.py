"""Writing files so that no fault leaves one half written."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path


def replace(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, then rename them all; a full disk changes nothing."""
    staged = {path: path.with_name(f".{path.name}.{uuid.uuid4().hex}.part") for path in contents}
    try:
        for path, draft in staged.items():
            with draft.open("xb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in staged.items():
            draft.replace(path)
    finally:
        for draft in staged.values():
            draft.unlink(missing_ok=True)
