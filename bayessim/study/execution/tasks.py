"""The unit of work of a study."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import xarray as xr

type Groups = dict[str, xr.Dataset]
type Attempt = Callable[[Task], Groups]  # runs a task in a process of its own, or raises `Lost`


class Lost(Exception):
    """A task ended its process or ran out of memory; the message says how."""


@dataclass(frozen=True, eq=False)
class Task:
    """A pure function and its arguments. Its datasets hold numbers and text, and no objects.

    A `threaded` function also takes `workers`, and `progress`, which it calls with the share of
    its work that is done. Neither may change its result.
    """

    function: Callable[..., Groups]
    arguments: tuple[Any, ...]
    threaded: bool = False
    name: str = ""  # for messages; only tasks that fit classifiers have one
    isolated: bool = False  # it runs others' code, which may end its process
    # What stands in for its result once it is lost: `salvage(task, attempt)`.
    salvage: Callable[["Task", Attempt], Groups] | None = None
    # Fits that every run repeats. A stored result serves only while theirs stay the same.
    canaries: tuple["Task", ...] = ()
    always_runs: bool = False  # it is short, and calls a user's code that no canary does

    @cached_property
    def key(self) -> str:
        from bayessim.study.execution.keys import content_key  # loads Numba; reports need none

        return content_key(self.function.__module__, self.function.__name__, self.arguments)

    def run(self, workers: int = 1, progress: Callable[[float], object] | None = None) -> Groups:
        options = {"workers": workers, "progress": progress} if self.threaded else {}
        return self.function(*self.arguments, **options)


@dataclass(frozen=True, eq=False)
class Outcome:
    groups: Groups
    # Each says which work was lost, and how. The cause may pass, so the groups are not stored.
    losses: tuple[str, ...] = ()
