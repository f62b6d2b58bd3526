import os
import signal

import pytest

QUICK = ("--contrast", "AD:CN", "--analysis", "multikernel", "--folds", 3, "--repeats", 2)


@pytest.fixture(scope="module")
def finished(copy_study, tmp_path_factory):
    study = copy_study(tmp_path_factory.mktemp("finished"))
    assert study.run("group", *QUICK, "--nprocs", 1) == 0
    return study


def test_an_earlier_study_survives_failed_reruns_and_its_settings_repeat_it(finished, start, results, tmp_path):
    folder, staging = finished.out / "group" / "main", finished.out / "group" / ".main.partial"
    earlier = results(folder)
    other = finished.arguments("group", *QUICK, "--random-seed", 1)

    assert finished.run("group", "--contrast", "AD:Nobody") in (64, 65)
    assert "cannot be written" in start(other, largest_file=20_000).finish(73)
    for number, exit_code in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        job = start(other)
        job.until(staging.exists)
        os.killpg(job.pid, number)
        job.finish(exit_code)
        assert results(folder) == earlier

    (tmp_path / "settings.toml").write_bytes(earlier["settings.toml"])
    jobs = [start(finished.arguments("group", "--config", tmp_path / "settings.toml")) for _ in range(2)]
    for job in jobs:
        job.finish(0)
    assert results(folder) == earlier
    assert not staging.exists()
