"""Keeping BLAS and OpenMP to one thread, so that sums have one order and workers have the cores."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def single_threaded() -> AbstractContextManager[object]:
    """Limits every pool that is loaded now, until the block ends."""
    limit: AbstractContextManager[object] = _controller(len(sys.modules)).limit(limits=1)
    return limit


@lru_cache(maxsize=1)
def _controller(module_count: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, and only a new module can bring a new one."""
    return ThreadpoolController()
