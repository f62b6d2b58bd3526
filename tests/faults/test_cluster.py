"""A real Dask scheduler and two worker processes on loopback."""

import os
import signal
import socket
from dataclasses import replace

import dask
import pytest
from distributed import Client, LocalCluster

from bidsclf.errors import UsageError
from bidsclf.runtime.parallel import Workers

STUDY = ("--contrast", "AD:CN", "--analysis", "multikernel", "rfe", "--folds", 3, "--repeats", 2)


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def kill_a_busy_worker(client, job):
    client.wait_for_workers(2)
    pids = client.run(os.getpid)
    busy = job.until(lambda: [worker for worker, tasks in client.processing().items() if tasks])
    os.kill(pids[busy[0]], signal.SIGKILL)


def test_an_item_that_kills_every_worker_fails_alone(client):
    def die_on_zero(item):
        return os.getpid() if item else os.kill(os.getpid(), signal.SIGKILL)

    workers = Workers(scheduler=client.scheduler.address)
    assert os.getpid() not in workers.map(die_on_zero, [1])
    lost, survivor = workers.attempt(die_on_zero, [0, 1])
    assert "died" in lost.message
    assert isinstance(survivor, int)


def test_scans_equal_a_local_runs_though_a_worker_is_killed(client, study, two_people, start, results, tmp_path):
    remote = replace(study, out=tmp_path / "out")
    job = start(
        remote.arguments("participant", "--participant-label", *two_people, "--scheduler", client.scheduler.address)
    )
    job.until(lambda: any(remote.out.glob("sub-*/*/anat/*.nii.gz")))
    kill_a_busy_worker(client, job)
    job.finish(0)
    for person in two_people:
        tables = results(remote.out / person, "*/anat/*.tsv")
        assert tables
        assert tables == results(study.out / person, "*/anat/*.tsv")


def test_folds_equal_a_local_runs_though_a_worker_is_killed(client, study_copy, start, results):
    job = start(study_copy.arguments("group", *STUDY, "--name", "remote", "--scheduler", client.scheduler.address))
    kill_a_busy_worker(client, job)
    job.finish(0)
    assert study_copy.run("group", *STUDY, "--name", "local") == 0
    remote, local = (results(study_copy.out / "group" / name, "**/*.tsv") for name in ("remote", "local"))
    assert "predictions.tsv" in remote
    assert remote == local


def test_a_scheduler_that_does_not_answer():
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="no Dask scheduler"):
            Workers(scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}").map(abs, [1])
