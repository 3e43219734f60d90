"""Somewhere for libraries to keep their caches when the home folder is read-only."""

import atexit
import os


def use_writable_caches() -> None:
    """PyTensor would fail there, and Matplotlib would warn. Workers inherit the settings."""
    if os.access(os.path.expanduser("~"), os.W_OK):
        return
    from tempfile import TemporaryDirectory

    folder = TemporaryDirectory(prefix="bayessim-", ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    # Of two flags with one name the later wins, so the user's own choice stands.
    flags = [f"base_compiledir={folder.name}", os.environ.get("PYTENSOR_FLAGS")]
    os.environ["PYTENSOR_FLAGS"] = ",".join(filter(None, flags))
    os.environ.setdefault("MPLCONFIGDIR", folder.name)
