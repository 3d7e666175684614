"""A `numba.njit` decorator that imports numba at the first call instead of at import time.

Importing numba and loading a cached function takes about half a second, which tools that call no
kernel, and every `--help`, must not spend.
"""

import functools
import pickle
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# These LLVM flags allow vectorized reductions and preserve NaN and infinity.
FAST_MATH_FLAGS = frozenset({"reassoc", "contract", "arcp", "nsz"})
# What numba raises when it cannot write a cache file, or reads a truncated one.
CACHE_ERRORS = (OSError, EOFError, pickle.UnpicklingError)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` with numba at its first call, and cache the machine code on disk.

    The compiled function releases the GIL, does no bounds checking, and follows numpy's rules for
    division by zero. It may define inner functions, but cannot call another kernel. numba
    invalidates the cache only when the file that defines `function` changes, so pass values from
    other modules as arguments if they can change.

    The cache is in `NUMBA_CACHE_DIR`, the source's `__pycache__` or the user's cache directory,
    whichever is the first that is writable. Without a usable cache, each process compiles.
    """
    dispatcher: Any = None

    @functools.wraps(function)
    def call_kernel(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal dispatcher
        if dispatcher is None:
            try:
                dispatcher = _create_dispatcher(function, cache=True)
            except RuntimeError:  # No cache directory is writable.
                dispatcher = _create_dispatcher(function, cache=False)
        try:
            return dispatcher(*args, **kwargs)
        except CACHE_ERRORS:
            dispatcher = _create_dispatcher(function, cache=False)
            return dispatcher(*args, **kwargs)

    return call_kernel


def _create_dispatcher(function: Callable[..., Any], cache: bool) -> Any:
    import numba

    options = {"nogil": True, "fastmath": set(FAST_MATH_FLAGS), "error_model": "numpy"}
    return numba.njit(cache=cache, **options)(function)
