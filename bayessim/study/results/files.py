"""Writing files so that no fault leaves one half written."""

import os
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path


def replace(contents: Mapping[Path, bytes | Iterable[bytes]]) -> None:
    """Write every file beside its place, then rename them all; a full disk changes nothing.

    A file's content may come in blocks.
    """
    staged = {path: path.with_name(f".{path.name}.{uuid.uuid4().hex}.part") for path in contents}
    try:
        for path, draft in staged.items():
            content = contents[path]
            with draft.open("xb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in staged.items():
            draft.replace(path)
    finally:
        for draft in staged.values():
            draft.unlink(missing_ok=True)
