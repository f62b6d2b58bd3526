import os

import pytest

from bidsclf.runtime.resources import granted_cpus, granted_memory_mb
from bidsclf.settings import Settings


@pytest.fixture(autouse=True)
def outside_slurm(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


def test_slurm_grants_bound_the_options(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "700")
    workers = Settings(nprocs=64, mem="1T").workers
    assert (workers.nprocs, workers.mem_mb) == (1, 700)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "900")
    assert (Settings().workers.mem_mb, Settings(mem=300).workers.mem_mb) == (900, 300)


def test_slurms_zero_means_the_whole_node(monkeypatch):
    whole = granted_memory_mb()
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")
    assert granted_memory_mb() == whole


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_cpu_affinity_is_honoured():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert granted_cpus() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": 512 << 20}),
        ("0::/job/step", {"job/memory.max": 512 << 20, "job/step/memory.max": "max"}),
        ("3:cpu:/other\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": 512 << 20}),
    ],
)
def test_control_group_limits_are_found(tmp_path, membership, limits):
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert granted_memory_mb(tmp_path) == 512
