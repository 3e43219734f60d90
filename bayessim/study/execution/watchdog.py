"""Naming a fit that takes long. It is left to run, since slow cannot be told from stuck."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_PATIENCE_SECONDS = 20.0
_GROWTH = 3


class Watchdog:
    """Its patience grows with the longest work seen to finish, so a slow study is not noisy."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self._say, self._patience = say, _PATIENCE_SECONDS

    @contextmanager
    def watching(self, name: str) -> Iterator[None]:
        """Work without a name is not watched."""
        if not name:
            yield
            return
        done, start = threading.Event(), monotonic()
        threading.Thread(target=self._watch, args=(name, done), daemon=True).start()
        try:
            yield
        finally:
            done.set()
        self._patience = max(self._patience, _GROWTH * (monotonic() - start))

    def _watch(self, name: str, done: threading.Event) -> None:
        waited, due = 0.0, self._patience
        while not done.wait(due - waited):
            self._say(f"{name}: still running after {due:,.0f} s; Ctrl-C stops it if it hangs.")
            waited, due = due, _GROWTH * due
