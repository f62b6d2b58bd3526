"""Compiled kernels on disk, one file each.

Numba's own cache does not suit a cluster: it reads only folders that it can write, trusts any such folder, stops on a
full disk, misses a change to a kernel called from another file, and lets simultaneous jobs mix up its index.
"""

import hashlib
import os
import pickle
import platform
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.serialize import dumps

from bidsclf.runtime.caches import PRECOMPILED, private_cache


def target_precompiled_cpu() -> None:
    """In the container, compile for a whole family of CPUs, so that the image's kernels fit every node."""
    if not PRECOMPILED.is_dir() or "NUMBA_CPU_NAME" in os.environ:
        return
    if platform.machine() != "x86_64":
        family = "generic"
    else:
        features = llvmlite.binding.get_host_cpu_features()
        family = "x86-64-v3" if all(features.get(name) for name in ("avx2", "fma", "bmi2")) else "x86-64-v2"
    os.environ.update(NUMBA_CPU_NAME=family, NUMBA_CPU_FEATURES="")
    numba.core.config.reload_config()


class KernelCache(NullCache):
    """A file's name is a digest of all that its machine code depends on, so a file is never stale and never changes."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.function = function
        self.options = options

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        target_context.refresh()
        name = self._file_name(sig, target_context.codegen())
        for folder in filter(None, (PRECOMPILED, private_cache())):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return CompileResult._rebuild(target_context, *pickle.loads((folder / name).read_bytes()))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        folder = private_cache()
        if folder is None or cres.library.has_dynamic_globals:
            return
        with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as scratch:
            written = Path(scratch, "kernel")
            written.write_bytes(dumps(cres._reduce()))
            written.replace(folder / self._file_name(sig, cres.codegen))

    def _file_name(self, sig: Any, codegen: Any) -> str:
        versions = (sys.implementation.cache_tag, numba.__version__, np.__version__, os.getenv("NUMBA_BOUNDSCHECK"))
        sources = sorted(map(_source_digest, _modules_behind(self.function.__module__)))
        key = repr((str(sig), self.options, codegen.magic_tuple(), versions, sources))
        return f"{self.function.__module__}.{self.function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"


def _modules_behind(module: str, seen: frozenset[str] = frozenset()) -> frozenset[str]:
    """`module` and those whose kernels it imports, directly or not."""
    seen |= {module}
    for value in list(vars(sys.modules[module]).values()):
        if isinstance(value, Dispatcher) and value.py_func.__module__ not in seen:
            seen = _modules_behind(value.py_func.__module__, seen)
    return seen


@cache
def _source_digest(module: str) -> str:
    names = vars(sys.modules[module])
    # Numba freezes constants into the code, also those imported from a module with no kernel.
    constants = sorted((name, value) for name, value in names.items() if isinstance(value, int | float | np.number))
    return hashlib.sha256(Path(names["__file__"]).read_bytes() + repr(constants).encode()).hexdigest()
