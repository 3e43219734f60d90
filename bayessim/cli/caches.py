"""Somewhere for libraries to keep their caches when the home folder is read-only."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def writable_caches() -> Iterator[None]:
    """PyTensor would fail there, and Matplotlib would warn. Workers inherit the settings."""
    if os.access(os.path.expanduser("~"), os.W_OK):
        yield
        return
    with tempfile.TemporaryDirectory(prefix="bayessim-", ignore_cleanup_errors=True) as folder:
        # Of two flags with one name the later wins, so the user's own choice stands.
        flags = [f"base_compiledir={folder}", os.environ.get("PYTENSOR_FLAGS")]
        os.environ["PYTENSOR_FLAGS"] = ",".join(filter(None, flags))
        os.environ.setdefault("MPLCONFIGDIR", folder)
        yield
