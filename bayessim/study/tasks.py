"""The unit of work of a study."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import xarray as xr

from bayessim.study.keys import content_key

type Groups = dict[str, xr.Dataset]


@dataclass(frozen=True, eq=False)
class Task:
    """A pure function and its arguments. Its datasets hold numbers and text, and no objects.

    A `threaded` function also takes `workers`, and `progress`, which it calls with the share of
    its work that is done. Neither may change its result.
    """

    function: Callable[..., Groups]
    arguments: tuple[Any, ...]
    threaded: bool = False

    @cached_property
    def key(self) -> str:
        return content_key(self.function.__module__, self.function.__name__, self.arguments)

    def run(self, workers: int = 1, progress: Callable[[float], object] | None = None) -> Groups:
        options = {"workers": workers, "progress": progress} if self.threaded else {}
        return self.function(*self.arguments, **options)
