"""The CPUs and memory that the machine, the container and the Slurm job grant."""

import atexit
import gc
import os
from collections.abc import Iterator
from pathlib import Path

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def use_single_threaded_libraries() -> None:
    """Leave parallelism to our workers, which also makes sums independent of their number. Call before NumPy loads."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))


def collect_garbage_rarely() -> None:
    """Python's default goes through every imported library many times at start-up, and once more at exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def granted_cpus() -> int:
    import joblib

    # joblib heeds CPU affinity and cgroup quotas, but not every cluster enforces its grants through those.
    slurm = _slurm_number("SLURM_CPUS_PER_TASK") or _slurm_number("SLURM_CPUS_ON_NODE")
    return min(filter(None, [joblib.cpu_count(), slurm]))


def granted_memory_mb(root: Path = Path("/")) -> int:
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    slurm = _slurm_number("SLURM_MEM_PER_NODE") or _slurm_number("SLURM_MEM_PER_CPU") * granted_cpus()
    return min(filter(None, [machine, slurm, *_cgroup_limits_mb(root)]))


def _slurm_number(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def _cgroup_limits_mb(root: Path) -> Iterator[int]:
    """The limits on our control group and on those above it, where Slurm puts a job's."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        inside = Path(group.lstrip("/"))
        for folder in (inside, *inside.parents):
            limit = _read(root / "sys/fs/cgroup" / controllers / folder / name).strip()
            if limit.isdecimal():
                yield int(limit) >> 20


def _read(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
