import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from bidsclf.dataset.atomic import write_json, write_text
from bidsclf.dataset.output_folder import prepare
from bidsclf.errors import DataError, MissingInputError, OutputError, UsageError


@pytest.fixture
def bids(tmp_path):
    write_json(tmp_path / "données brutes" / "dataset_description.json", {"Name": "raw"})
    return tmp_path / "données brutes"


def test_many_jobs_describe_one_folder(bids):
    out = bids / "derivatives" / "bidsclf"
    with ThreadPoolExecutor(8) as jobs:
        list(jobs.map(prepare, [bids] * 16, [out] * 16))
    description = json.loads((out / "dataset_description.json").read_text())
    assert description["GeneratedBy"][0]["Name"] == "bidsclf"
    assert description["DatasetLinks"] == {"raw": bids.as_uri()}
    assert sorted(path.name for path in out.iterdir()) == [".bidsignore", "README", "dataset_description.json"]


def test_a_rerun_keeps_what_the_user_added(bids, tmp_path):
    prepare(bids, tmp_path / "out")
    path = tmp_path / "out" / "dataset_description.json"
    write_json(path, json.loads(path.read_text()) | {"Authors": ["Ada"]})
    prepare(bids, tmp_path / "out")
    assert json.loads(path.read_text())["Authors"] == ["Ada"]


@pytest.mark.parametrize("inside", [".", "sub-01/anat", "results", "derivatives/../sub-01"])
def test_the_input_is_refused_as_output_also_through_a_link(bids, tmp_path, inside):
    (tmp_path / "link").symlink_to(bids)
    with pytest.raises(UsageError, match="input"):
        prepare(bids, tmp_path / "link" / inside)
    assert len(list(bids.iterdir())) == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("dataset_description.json", '{"GeneratedBy": [{"Name": "fMRIPrep"}]}', "fMRIPrep"),
        ("dataset_description.json", '{"Name": "another raw dataset"}', "does not describe"),
        ("dataset_description.json", "[1", "does not describe"),
        ("sub-01/anat/mwp1.nii", "", "sub-01"),
    ],
)
def test_another_tools_folder_is_refused_and_left_alone(bids, tmp_path, name, content, cause):
    write_text(tmp_path / "out" / name, content)
    with pytest.raises(OutputError, match=cause):
        prepare(bids, tmp_path / "out")
    assert [path.read_text() for path in (tmp_path / "out").rglob("*") if path.is_file()] == [content]


def test_a_newer_format_is_refused(bids, tmp_path):
    write_json(tmp_path / "out/dataset_description.json", {"GeneratedBy": [{"Name": "bidsclf"}], "FormatVersion": 2})
    with pytest.raises(DataError, match="Upgrade"):
        prepare(bids, tmp_path / "out")


def test_missing_input_creates_no_output(bids, tmp_path):
    with pytest.raises(MissingInputError, match="absent"):
        prepare(bids, tmp_path / "out", [("fmriprep", tmp_path / "absent")])
    assert not (tmp_path / "out").exists()
