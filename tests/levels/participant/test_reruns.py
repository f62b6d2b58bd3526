"""What is redone, what is skipped, and what a failure leaves."""

import os
from pathlib import Path

import pytest

from bidsclf.levels.participant import tasks


def test_only_a_changed_input_setting_or_method_redoes_a_scan(site, monkeypatch):
    path = site.add_t1w("sub-1", mark=1)
    assert (site.run(), site.segmented) == (0, [1])
    before = site.stamps()
    assert (site.run(), site.segmented, site.stamps()) == (0, [], before)
    path.touch()
    assert (site.run(), site.segmented) == (0, [])
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    os.utime(site.add_t1w("sub-1", mark=2), ns=times)
    assert (site.run(), site.segmented) == (0, [2])
    assert (site.run("--no-denoise"), site.segmented) == (0, [2])
    monkeypatch.setattr(tasks, "ANATOMY_METHOD", 0)
    assert (site.run("--no-denoise"), site.segmented) == (0, [2])
    site.visit().t1w.names.modulated_gm.unlink()
    assert (site.run("--no-denoise"), site.segmented) == (0, [2])


def test_a_corrected_table_renews_the_values_and_the_page_alone(site):
    site.add_t1w("sub-1")
    for value in ("abc", ">1700"):
        (site.bids / "participants.tsv").write_text(f"participant_id\tabeta\nsub-1\t{value}\nsub-2\t900\n")
        assert site.run() == 0
    assert site.segmented == []
    assert "\t1700\t>1700\tparticipants.tsv" in (site.out / "sub-1/sub-1_desc-clinical_stats.tsv").read_text()
    assert "&gt;1700" in (site.out / "sub-1.html").read_text()


def test_a_broken_scan_is_named_and_takes_only_its_own_result_along(site, capsys):
    broken, dropped = site.add_t1w("sub-1"), site.add_t1w("sub-2")
    site.run()
    broken.write_bytes(broken.read_bytes()[:5000])
    dropped.unlink()
    dropped.symlink_to("../../.git/annex/objects/key")
    site.add_t1w("sub-3")
    site.path("sub-4", "anat", "T1w.nii.gz").with_name("sub-5_T1w.nii.gz").touch()
    assert site.run() == 1
    messages = capsys.readouterr().err
    assert all(words in messages for words in (f"{broken}: it is truncated", "datalad get", "must begin with sub-4"))
    assert site.visit().t1w is None and "truncated" in site.visit().t1w_reason
    assert "truncated" in (site.out / "sub-1.html").read_text()
    assert site.visit("sub-2").t1w and site.visit("sub-3").t1w and not site.visit("sub-5")


@pytest.mark.parametrize("last", ["GM_probseg.nii.gz", "morph.tsv", "quality_stats.json"])
def test_an_interrupted_rerun_leaves_no_mixture_of_old_and_new(site, monkeypatch, last):
    class Killed(BaseException):
        pass

    def rename(source, target):
        if target.name.endswith(last):
            raise Killed
        source.rename(target)

    site.add_t1w("sub-1", mark=1)
    site.run()
    site.add_t1w("sub-1", mark=2)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "replace", rename)
        site.run()
    assert site.visit() is None
    assert (site.run(), site.visit().t1w.measures["mark"]) == (0, 2)


def test_the_first_run_that_passes_is_used_and_visits_stay_apart(site, tmp_path):
    for stem, mark in {"ses-a_run-1": -1, "ses-a_run-2": 2, "ses-a_run-10": 10, "ses-b": 3}.items():
        site.add_t1w(f"sub-1_{stem}", mark)
    assert (site.run("--session-label", "a"), site.segmented) == (0, [-1, 2, 10])
    assert (site.run("--session-label", "b"), site.segmented) == (0, [3])
    assert [site.visit("sub-1", session).t1w.measures["mark"] for session in ("ses-a", "ses-b")] == [2, 3]
    page = (site.out / "sub-1.html").read_text()
    assert (page.count("<img"), page.count("It is &lt;b&gt;marked")) == (16, 1)

    (tmp_path / "filter.json").write_text('{"t1w": {"run": 10}}')
    assert (site.run("--bids-filter-file", tmp_path / "filter.json"), site.segmented) == (0, [])
    assert site.visit("sub-1", "ses-a").t1w.measures["mark"] == 10


def test_redoing_a_scan_spares_one_whose_name_begins_alike(site):
    site.add_t1w("sub-1", mark=1)
    site.add_t1w("sub-1_acq-x", mark=2)
    site.run()
    site.add_t1w("sub-1", mark=3)
    assert (site.run(), site.segmented) == (0, [3])


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--participant-label", "01"], 66, "Did you mean sub-001"),
        (["--session-label", "M00"], 66, "ses-M000"),
        (["--participant-label", "002"], 0, "No T1w was found for 1 of 1 people: sub-002"),
        (["--reports-only"], 0, "Report"),
    ],
)
def test_runs_with_nothing_to_process(site, capsys, options, code, message):
    site.add_t1w("sub-001_ses-M000")
    (site.bids / "participants.tsv").write_text("participant_id\nsub-001\nsub-002\n")
    assert (site.run(*options), site.segmented) == (code, [])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("doubt", ["a second reconstruction", "another tracer in the sidecar", "a twin T1w"])
def test_a_scan_that_comes_into_doubt_is_left_out_until_that_is_settled(site, doubt):
    t1w = site.add_t1w("sub-1")
    site.add_pet("sub-1_trc-FDG_rec-a")
    site.run()
    added = {
        "a second reconstruction": site.path("sub-1_trc-FDG_rec-b", "pet", "pet.nii"),
        "another tracer in the sidecar": site.path("sub-1_trc-FDG_rec-a", "pet", "pet.json"),
        "a twin T1w": t1w.with_suffix(""),
    }[doubt]
    added.write_text('{"TracerName": "florbetapir"}')
    assert site.run() == 1
    assert site.visit().pet is None and site.visit().pet_reason
    assert (site.visit().t1w is None) == (doubt == "a twin T1w")
    added.unlink()
    assert (site.run(), site.segmented, site.registered_pets) == (0, [], [])
    assert site.visit().t1w and site.visit().pet
