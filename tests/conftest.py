import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from bidsclf.cli import main
from bidsclf.runtime.resources import use_single_threaded_libraries

use_single_threaded_libraries()
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@dataclass(frozen=True)
class Study:
    bids: Path
    out: Path

    def run(self, level, *options):
        """The exit code of the command, run in this process."""
        return main(self.arguments(level, *options))

    def arguments(self, level, *options):
        return [str(self.bids), str(self.out), level, *map(str, options)]


@pytest.fixture(scope="session")
def test_data():
    """The folder of real scans and tables, which are no part of the project."""
    folder = os.environ.get("BIDSCLF_TEST_DATA")
    if not folder:
        pytest.skip("BIDSCLF_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("Chromium is not installed")
    return path


@pytest.fixture(scope="session")
def raw_study(tmp_path_factory):
    """A simulated dataset of 6 controls, 6 AD, 3 converters and 3 stable MCI. Most have PET and CSF. Read-only.

    BIDSCLF_TEST_STUDY names a folder that keeps it, and its processed scans, from one test run to the next.
    """
    from bidsclf.demo.cohort import simulate_cohort
    from bidsclf.demo.people import Design
    from bidsclf.settings import Settings

    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    folder = Path(os.environ.get("BIDSCLF_TEST_STUDY") or shared / "study").resolve()
    design = Design(control=6, dementia=6, converter=3, stable=3, dropout=0)
    with FileLock(folder / "lock"):
        simulate_cohort(folder / "bids", design, 0, Settings().workers)
    return Study(folder / "bids", folder / "out")


@pytest.fixture(scope="session")
def study(raw_study):
    """The same after the participant level. Read-only."""
    with FileLock(raw_study.out.parent / "lock"):
        assert raw_study.run("participant") == 0
    return raw_study


@pytest.fixture(scope="session")
def copy_study(study):
    """A function from a folder to a study whose output may be changed. The raw dataset stays shared."""

    def copy(source, target):
        # The product replaces files and never edits them, so the large ones can be shared.
        shareable = (
            source.endswith((".nii.gz", ".h5")) and Path(source).stat().st_dev == Path(target).parent.stat().st_dev
        )
        return os.link(source, target) if shareable else shutil.copy2(source, target)

    return lambda folder: Study(study.bids, shutil.copytree(study.out, folder / "out", copy_function=copy))


@pytest.fixture
def study_copy(copy_study, tmp_path):
    return copy_study(tmp_path)
