import errno
import logging
import os
import signal
import time
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info

from bidsclf.dataset.atomic import writing
from bidsclf.errors import BidsclfError, DataError, OutputError
from bidsclf.runtime.parallel import Failure, Workers


@pytest.mark.parametrize(("nprocs", "threads"), [(1, False), (2, False), (2, True)])
def test_results_keep_the_order_of_the_items(nprocs, threads):
    def first_is_slowest(item):
        time.sleep(0.2 * (item == 0))
        return item**2

    assert Workers(nprocs).map(first_is_slowest, range(5), threads=threads) == [0, 1, 4, 9, 16]
    assert Workers(nprocs).map(first_is_slowest, [], threads=threads) == []


@pytest.mark.parametrize("nprocs", [1, 2])
def test_an_error_fails_its_item_alone_unless_told_to_stop(nprocs):
    def invert(item):
        if item == "bad":
            raise DataError("scan.nii is truncated")
        return 1 / item

    good, bad, crashed = Workers(nprocs).attempt(invert, [2, "bad", 0])
    assert (good, bad) == (0.5, Failure("scan.nii is truncated", 65))
    assert "ZeroDivisionError" in crashed.message
    with pytest.raises(DataError, match="truncated"):
        Workers(nprocs, stop_on_failure=True).attempt(invert, [2, "bad"])


def test_a_full_disk_stops_the_rest():
    tried = []

    def write(item):
        tried.append(item)
        with writing(Path("map.nii")):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OutputError, match="No space"):
        Workers().attempt(write, range(3))
    assert tried == [0]


def test_an_item_that_always_kills_its_worker_fails_alone():
    def die_on_three(item):
        return os.kill(os.getpid(), signal.SIGKILL) if item == 3 else item

    results = Workers(2).attempt(die_on_three, range(12))
    assert "memory" in results.pop(3).message
    assert results == [0, 1, 2, *range(4, 12)]
    with pytest.raises(BidsclfError, match=r"Folds failed.*memory"):
        Workers(2).map(die_on_three, [2, 3], "Folds")


def test_an_item_whose_worker_is_killed_once_still_gives_its_result(tmp_path):
    def die_once(item):
        if item == 1 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    assert Workers(2).attempt(die_once, range(8)) == list(range(8))
    assert (tmp_path / "died").exists()


def test_memory_limits_how_many_run_at_once():
    assert [Workers(8, mem_mb).count(2000) for mem_mb in (None, 500, 4500, 10**6)] == [8, 1, 2, 8]
    assert Workers(2, mem_mb=3000).map(lambda _: os.getpid(), range(3), item_mb=2000) == [os.getpid()] * 3


def test_workers_have_one_blas_thread():
    def threads(_):
        import numpy  # noqa: F401

        return {library["num_threads"] for library in threadpool_info()}

    assert Workers(2).map(threads, range(2)) == [{1}, {1}]


def test_progress_reaches_a_log(caplog):
    with caplog.at_level(logging.INFO, "bidsclf"):
        Workers().map(abs, range(3), "Scans")
    assert "Scans: 3/3" in caplog.text
