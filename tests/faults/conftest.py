import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

PATIENCE_S = 300


class Job(subprocess.Popen):
    """The command in a process group of its own, as a shell or a scheduler starts it."""

    def __init__(self, arguments, largest_file=None):
        command = [sys.executable, "-m", "bidsclf", *map(str, arguments)]
        limit = largest_file and (lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file)))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        super().__init__(command, start_new_session=True, preexec_fn=limit, **pipes)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := condition()):
            assert self.poll() is None, self.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return found

    def finish(self, exit_code):
        """What it said. The pipe only closes once every worker has ended too."""
        said = self.communicate(timeout=PATIENCE_S)[0]
        assert self.returncode == exit_code, said
        assert "Traceback" not in said, said
        assert "Warning" not in said or exit_code == -signal.SIGKILL, said
        return said


@pytest.fixture
def start():
    jobs = []

    def start_job(arguments, **options):
        jobs.append(Job(arguments, **options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        with suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def results():
    """The bytes of each visible file under a folder, by its relative path."""

    def read(folder, pattern="**/*"):
        paths = {path.relative_to(folder): path for path in folder.glob(pattern) if path.is_file()}
        return {str(name): path.read_bytes() for name, path in paths.items() if not name.name.startswith(".")}

    return read


@pytest.fixture(scope="session")
def two_people(study):
    """Two people with one T1w and no PET: the least work for two workers."""
    folders = sorted(study.bids.glob("sub-*"))
    return [folder.name for folder in folders if len(list(folder.glob("*/*/*.nii.gz"))) == 1][:2]
