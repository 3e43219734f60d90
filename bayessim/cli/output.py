"""Results go to stdout; progress and messages to stderr."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from rich.console import Console

console = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True)

FAILED, BAD_INPUT = 1, 2  # exit statuses

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 10.0


def say(message: str) -> None:
    messages.print(message, soft_wrap=True)


def print_json(value: Any) -> None:
    """Strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_finite(value), indent=1, allow_nan=False), flush=True)


def print_json_list(values: Iterable[Any]) -> None:
    """As `print_json`, but a value a line and as they come: there may be millions."""
    separator = "\n"
    print("[", end="")
    for value in values:
        print(separator, json.dumps(_finite(value), allow_nan=False), end="")
        separator = ",\n"
    print("\n]", flush=True)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def working(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share done: a bar in a terminal, a few lines in a log.

    Short work shows nothing. Whatever a user's model or classifier prints goes to stderr.
    """
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(
        *columns, TimeElapsedColumn(), console=messages, transient=True, redirect_stdout=False
    )
    task = bar.add_task(label, total=1)
    due = time.monotonic() + (_QUIET_SECONDS if messages.is_terminal else _SECONDS_BETWEEN_LINES)

    def show(share: float) -> None:
        nonlocal due
        bar.update(task, completed=share)
        if share == 1:
            bar.live.stop()
        elif time.monotonic() > due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            if messages.is_terminal:
                bar.start()
            else:
                say(f"{label}: {share:.0%}")

    with redirect_stdout(sys.stderr):
        try:
            yield show
        finally:
            bar.live.stop()
