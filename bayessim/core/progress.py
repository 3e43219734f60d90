"""A progress bar under a notebook's cell."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from html import escape
from time import monotonic
from typing import Any

from rich.console import Console

type ShowProgress = Callable[[float], object]  # takes the share of the work that is done

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.2


@contextmanager
def notebook_progress(label: str) -> Iterator[ShowProgress]:
    """Gives a function to call with the share done.

    The bar appears after a second and leaves when the work ends. Outside a notebook there is none.
    """
    if not Console().is_jupyter:
        yield lambda share: None
        return
    from IPython.display import display

    handle: Any = None
    due = monotonic() + _QUIET_SECONDS

    def show(share: float) -> None:
        nonlocal handle, due
        if monotonic() < due:
            return
        due = monotonic() + _SECONDS_BETWEEN_UPDATES
        bar = f'<progress value="{share:.3f}"></progress> {escape(label)}: {share:.0%}'
        shown = {"text/html": bar, "text/plain": f"{label}: {share:.0%}"}
        if handle is None:
            handle = display(shown, raw=True, display_id=True)
        else:
            handle.update(shown, raw=True)

    try:
        yield show
    finally:
        if handle is not None:
            handle.update({"text/html": "", "text/plain": ""}, raw=True)


def with_notebook_progress[**P, R](label: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """For a function with a `progress` keyword: the bar is its default."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def showing(*args: P.args, **keywords: P.kwargs) -> R:
            with notebook_progress(label) as show:
                keywords.setdefault("progress", show)
                return function(*args, **keywords)

        return showing

    return decorate
