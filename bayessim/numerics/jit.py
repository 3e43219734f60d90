"""The one way a function becomes a Numba kernel."""

from collections.abc import Callable
from typing import Any

import numba

# Infinities and NaNs keep their meaning: -inf is the log of an impossible event.
_REORDER = {"contract", "reassoc", "arcp", "nsz"}


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options.update(nogil=True, error_model="numpy")
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile with strict floating-point arithmetic; cached on disk, and free of the GIL."""
    return _compile(function)


def simd_kernel(function: Callable[..., Any]) -> Any:
    """Like `kernel`, but sums may be reordered and fused so that loops vectorise."""
    return _compile(function, fastmath=_REORDER)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Like `kernel`, for a hot function that makes no arrays, so need not count references."""
    return _compile(function, _nrt=False)
