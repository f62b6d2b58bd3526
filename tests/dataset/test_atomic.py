import errno
import json
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidsclf.dataset.atomic import (
    atomic_directory,
    atomic_path,
    locked,
    remove_partial_files,
    tsv_text,
    write_json,
    write_text,
)
from bidsclf.errors import OutputError


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "sub-01_T1w.nii.gz"
    write_text(target, "old")
    with pytest.raises(OutputError, match=r"sub-01_T1w.*No space"), atomic_path(target) as partial:
        partial.write_text("ne")
        assert partial.name.endswith(".nii.gz")
        assert list(tmp_path.glob("*_T1w*")) == [target]
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_what_a_killed_writer_left_is_cleared(tmp_path):
    write_text(tmp_path / "anat" / "done.json", "{}")
    never_finished = atomic_path(tmp_path / "anat" / "next.json")
    never_finished.__enter__().write_text("{")
    remove_partial_files(tmp_path)
    assert [path.name for path in (tmp_path / "anat").iterdir()] == ["done.json"]


def test_a_link_is_replaced_and_not_written_through(tmp_path):
    write_text(tmp_path / "annexed", "kept")
    (tmp_path / "result").symlink_to(tmp_path / "annexed")
    write_text(tmp_path / "result", "new")
    assert (tmp_path / "annexed").read_text() == "kept"


def test_a_directory_is_replaced_whole_or_not_at_all(tmp_path):
    study = tmp_path / "main"
    write_text(study / "old.tsv", "old")
    with pytest.raises(KeyboardInterrupt), atomic_directory(study) as staging:
        write_text(staging / "half.tsv", "half")
        raise KeyboardInterrupt
    assert [path.name for path in study.iterdir()] == ["old.tsv"]
    with atomic_directory(study) as staging:
        write_text(staging / "new.tsv", "new")
    assert [path.name for path in tmp_path.rglob("*.tsv")] == ["new.tsv"]


def test_a_kill_in_the_middle_of_the_swap_is_undone(tmp_path):
    write_text(tmp_path / ".main.previous" / "old.tsv", "old")
    write_text(tmp_path / ".main.partial" / "stale.tsv", "stale")
    with pytest.raises(ValueError, match="failed"), atomic_directory(tmp_path / "main") as staging:
        assert not any(staging.iterdir())
        raise ValueError("failed")
    assert (tmp_path / "main" / "old.tsv").read_text() == "old"


def test_a_second_job_waits_for_the_lock(tmp_path):
    entered = threading.Event()

    def second_job():
        with locked(tmp_path / "sub-01"):
            entered.set()

    with locked(tmp_path / "sub-01"), locked(tmp_path / "sub-02"):
        threading.Thread(target=second_job).start()
        assert not entered.wait(0.3)
    assert entered.wait(30)


def test_json_is_strict(tmp_path):
    write_json(tmp_path / "a.json", {"x": np.array([1.5, np.nan]), "ok": np.True_, "where": tmp_path})
    assert json.loads((tmp_path / "a.json").read_text()) == {"x": [1.5, None], "ok": True, "where": str(tmp_path)}


def test_frames_and_rows_give_the_same_table():
    rows = [
        {"=id": "@SUM(A1)", "x": -0.5, "ok": True},
        {"=id": "-1.5", "x": None, "ok": False},
        {"=id": "", "x": 2 / 3},
    ]
    expected = "'=id\tx\tok\n'@SUM(A1)\t-0.5\ttrue\n-1.5\tn/a\tfalse\nn/a\t0.66666667\tn/a\n"
    assert tsv_text(rows) == tsv_text(pd.DataFrame(rows)) == expected


@given(st.text(st.sampled_from('=+-@\t\r\n" 1.ea(')))
def test_any_text_stays_in_its_cell_and_is_no_formula(text):
    header, row, end = tsv_text([{"a": text, "b": 1}]).split("\n")
    cell, neighbour = row.split("\t")
    assert (header, neighbour, end) == ("a\tb", "1", "")
    if cell.lstrip('" ').startswith(tuple("=+-@")) and not text.lstrip().startswith('"'):
        assert float(cell) == float(text)
