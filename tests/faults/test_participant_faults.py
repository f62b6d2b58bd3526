"""Whatever befalls a run, what is visible is whole, and the next run gives the numbers of an undisturbed one."""

import os
import signal
from dataclasses import replace

import psutil
import pytest

from bidsclf.runtime.resources import granted_cpus

needs_two_cpus = pytest.mark.skipif(granted_cpus() < 2, reason="needs worker processes")


@pytest.fixture
def fresh(study, tmp_path):
    return replace(study, out=tmp_path / "résultats du jour")


@pytest.fixture
def numbers(results):
    def read(out, people):
        patterns = [f"{person}/*/anat/*{ending}" for person in people for ending in (".nii.gz", ".tsv", ".h5")]
        return {name: content for pattern in patterns for name, content in results(out, pattern).items()}

    return read


def workers_of(job):
    return [child for child in psutil.Process(job.pid).children() if "LokyProcess" in " ".join(child.cmdline())]


def test_a_kill_and_then_a_full_disk(study, fresh, two_people, start, numbers):
    arguments = fresh.arguments("participant", "--participant-label", *two_people)
    clean = numbers(study.out, two_people)

    job = start(arguments)
    job.until(lambda: any(fresh.out.glob("sub-*/*/anat/*_mask.nii.gz")))
    job.kill()
    job.finish(-signal.SIGKILL)
    left = numbers(fresh.out, two_people)
    assert 0 < len(left) < len(clean)
    assert all(content == clean[name] for name, content in left.items())

    assert "cannot be written" in start(arguments, largest_file=400_000).finish(73)
    assert all(content == clean[name] for name, content in numbers(fresh.out, two_people).items())

    start(arguments).finish(0)
    assert numbers(fresh.out, two_people) == clean
    assert not list(fresh.out.glob("sub-*/*/anat/.*"))


@needs_two_cpus
def test_a_worker_killed_for_memory(study, fresh, two_people, start, numbers):
    job = start(fresh.arguments("participant", "--participant-label", *two_people, "--nprocs", 2))
    job.until(lambda: [worker for worker in workers_of(job) if worker.memory_info().rss > 250e6])[0].kill()
    assert "A worker died" in job.finish(0)
    assert numbers(fresh.out, two_people) == numbers(study.out, two_people)


@needs_two_cpus
@pytest.mark.parametrize(
    ("number", "worker_bytes"),
    [(signal.SIGINT, 0), (signal.SIGINT, 250e6), (signal.SIGTERM, 250e6)],
    ids=["Ctrl-C as workers start", "Ctrl-C as they work", "scancel"],
)
def test_a_signal_stops_the_run_without_finishing_its_scans(fresh, start, number, worker_bytes):
    job = start(fresh.arguments("participant", "--nprocs", 2))
    job.until(lambda: any(worker.memory_info().rss > worker_bytes for worker in workers_of(job)))
    os.killpg(job.pid, number)
    assert "Stopped" in job.finish(128 + number)
    assert not list(fresh.out.glob("sub-*/*/anat/*_desc-quality_stats.json"))


def test_two_jobs_on_one_person_of_a_read_only_annexed_dataset(study, fresh, two_people, start, numbers, tmp_path):
    person, absent = two_people
    annexed = replace(fresh, bids=tmp_path / "étude [2] 100%")
    for source in [path for path in study.bids.rglob("*") if path.is_file()]:
        link = annexed.bids / source.relative_to(study.bids)
        link.parent.mkdir(parents=True, exist_ok=True)
        dropped = source.name.startswith(absent) and source.suffix == ".gz"
        link.symlink_to("../../../.git/annex/objects/Xy/Zw/MD5E-s1--0.nii.gz" if dropped else source)
    before = {path: path.lstat().st_mtime_ns for path in [annexed.bids, *annexed.bids.rglob("*")]}
    folders = [path for path in before if path.is_dir()]
    for folder in folders:
        folder.chmod(0o555)

    jobs = [start(annexed.arguments("participant", "--participant-label", *who)) for who in ([person], two_people)]
    jobs[0].finish(0)
    assert "datalad get" in jobs[1].finish(1)
    assert numbers(annexed.out, [person]) == numbers(study.out, [person])
    assert {path: path.lstat().st_mtime_ns for path in before} == before
