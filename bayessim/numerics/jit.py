"""The one way a function becomes a Numba kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Infinities and NaNs keep their meaning: -inf is the log of an impossible event.
_REORDER = {"contract", "reassoc", "arcp", "nsz"}


class _DisposableCache(FunctionCache):
    """Numba's disk cache, emptied if a crash or a full disk has left a file of it unreadable."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling damaged bytes can raise anything
            self.flush()
            return None


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        compiled._cache = _DisposableCache(function)
    return compiled


def kernel(function: Callable[..., Any]) -> Any:
    """Compile with strict floating-point arithmetic; cached on disk, and free of the GIL."""
    return _compile(function)


def simd_kernel(function: Callable[..., Any]) -> Any:
    """Like `kernel`, but sums may be reordered and fused so that loops vectorise."""
    return _compile(function, fastmath=_REORDER)


def fused_kernel(function: Callable[..., Any]) -> Any:
    """Like `kernel`, but a product and a sum may be fused. Their order stays as it is written."""
    return _compile(function, fastmath={"contract"})


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Like `kernel`, for a hot function that makes no arrays, so need not count references."""
    return _compile(function, _nrt=False)
