"""Results outlive a scan that is away, but not one that was deleted. Only their quality files are made."""

import pytest

from bidsclf.cli import main
from bidsclf.dataset.names import AnatNames, PetNames, Source
from bidsclf.dataset.processed import read_processed
from bidsclf.dataset.records import write_record


@pytest.mark.parametrize(
    ("dataset", "folder", "withdrawn"), [("raw", "ses-a", True), ("raw", "ses-c", False), ("prep", "ses-a", False)]
)
def test_a_deleted_scan_leaves_the_study(tmp_path, dataset, folder, withdrawn):
    bids, out = tmp_path / "bids", tmp_path / "out"
    for session in (folder, "ses-b"):
        (bids / "sub-1" / session).mkdir(parents=True)
    command = [str(bids), str(out), "participant"]
    assert main(command) == 0
    for kind, suffix in ((AnatNames, "T1w"), (PetNames, "pet")):
        uri = f"bids:{dataset}:sub-1/ses-a/{kind.datatype}/sub-1_ses-a_{suffix}.nii"
        write_record(kind(out, Source("sub-1_ses-a")).quality, {"passed": True, "inputs": {uri: "0"}})

    for options in ([], ["--session-label", "b"]):
        assert main(command + options) == 0
        visit = read_processed(out)["sub-1", "ses-a"]
        assert (visit.t1w is None, visit.pet is None) == (withdrawn, withdrawn)
        assert ("no longer in the dataset" in visit.t1w_reason) == withdrawn
