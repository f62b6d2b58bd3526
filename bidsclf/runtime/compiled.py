"""The one way a Numba kernel is declared. Import kernels by name, so that the cache sees who calls whom."""

from collections.abc import Callable
from typing import Any

import numba

from bidsclf.runtime.kernel_cache import KernelCache, target_precompiled_cpu

Kernel = Callable[..., Any]

target_precompiled_cpu()


def kernel(function: Kernel) -> Kernel:
    """Compile with IEEE arithmetic, cached on disk."""
    return _compile(function)


def fast_kernel(function: Kernel) -> Kernel:
    """Compile with reordered arithmetic so that loops vectorise. The input must hold no NaN or infinity."""
    return _compile(function, fastmath=True)


def inline_kernel(function: Kernel) -> Kernel:
    """A `fast_kernel` that is merged into the kernels that call it, for the bodies of hot loops."""
    return _compile(function, fastmath=True, forceinline=True)


def _compile(function: Kernel, **options: Any) -> Kernel:
    options |= {"nogil": True, "error_model": "numpy"}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(function, options)
    return dispatcher
