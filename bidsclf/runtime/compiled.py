"""The one way a Numba kernel is declared."""

from collections.abc import Callable
from typing import Any

import numba

Kernel = Callable[..., Any]


def kernel(function: Kernel) -> Kernel:
    """Compile with IEEE arithmetic, cached on disk."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def fast_kernel(function: Kernel) -> Kernel:
    """Compile with reordered arithmetic so that loops vectorise. The input must hold no NaN or infinity."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)(function)
