"""Which scans a run would process. The images are empty, since nothing here reads them."""

import json

import pytest

from bidsclf.dataset.pet_scans import choose_pet_scans
from bidsclf.dataset.pet_timing import frame_weights
from bidsclf.dataset.scan_filters import ScanFilter
from bidsclf.dataset.scans import Dataset, find_images, people_in
from bidsclf.dataset.t1w_scans import choose_t1w_scans
from bidsclf.dataset.tracers import tracer_name
from bidsclf.errors import DataError, UsageError
from bidsclf.settings.run import RAW


def images_of(root, files, name=RAW):
    """`files` maps each path to the content of its sidecar, or to None."""
    for path, sidecar in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
        if sidecar is not None:
            text = sidecar if isinstance(sidecar, str) else json.dumps(sidecar)
            (root / f"{path.partition('.nii')[0]}.json").write_text(text)
    return find_images(Dataset(name, root), people_in(root))


def choose_pets(root, scans, tracer="FDG"):
    files = {f"sub-1/pet/sub-1_{entities}pet.nii.gz": sidecar for entities, sidecar in scans.items()}
    return choose_pet_scans(images_of(root, files), tracer)


def stems(scans):
    return [scan.source.stem for scan in scans]


@pytest.mark.parametrize("people", [["sub-1"], ["sub-1", "sub-2"]])
def test_only_the_chosen_peoples_images_are_found(tmp_path, people):
    root = tmp_path / "sub-study" / "run-3" / "pet" / "données 1"
    wanted = [f"sub-1/ses-a/anat/sub-1_ses-a_run-{run}_T1w.nii" for run in (2, 10)]
    others = [
        "sub-1/ses-a/anat/._sub-1_ses-a_T1w.nii",
        "sub-2/anat/sub-2_T2w.nii",
        "derivatives/x/sub-1/anat/sub-1_T1w.nii",
    ]
    images_of(root, dict.fromkeys(wanted + others) | {"sub-10/anat/sub-10_T1w.nii.gz": "{broken"})
    (root / "dataset_description.json").write_text("\ufeff{", "utf-8")
    assert [image.path for image in find_images(Dataset(RAW, root), people)] == [root / path for path in wanted]


def test_linked_folders_and_dead_links_are_found(tmp_path):
    (tmp_path / "store/anat").mkdir(parents=True)
    (tmp_path / "store/anat/sub-1_T1w.nii.gz").symlink_to("nowhere")
    (tmp_path / "bids/sub-2").mkdir(parents=True)
    (tmp_path / "bids/sub-1").symlink_to(tmp_path / "store")
    for people in (["sub-1"], ["sub-1", "sub-2"]):
        (image,) = find_images(Dataset(RAW, tmp_path / "bids"), people)
        assert image.uri == "bids:raw:sub-1/anat/sub-1_T1w.nii.gz"


def test_sidecars_are_inherited(tmp_path):
    (tmp_path / "pet.json").write_text('{"A": 1, "B": 1}')
    (tmp_path / "trc-FDG_pet.json").write_text('\ufeff{"B": 2, "C": 2}', "utf-8")
    (tmp_path / "trc-PIB_pet.json").write_text("{broken")
    (image,) = images_of(tmp_path, {"sub-1/pet/sub-1_trc-FDG_pet.nii": {"C": 3}})
    assert image.metadata() == {"A": 1, "B": 2, "C": 3}


@pytest.mark.parametrize(
    ("query", "kept"),
    [
        ({"t1w": {"acquisition": "a"}, "bold": {"task": "x"}}, ["sub-1_acq-a_run-01"]),
        ({"T1w": {"acq": None, "datatype": "anat", "suffix": "T1w"}}, ["sub-1"]),
        ({"t1w": {"acquisition": "*", "run": 2}}, ["sub-1_acq-b_run-02"]),
        ({"t1w": {"run": [None, "1"]}}, ["sub-1", "sub-1_acq-a_run-01"]),
    ],
)
def test_filters(tmp_path, query, kept):
    names = ["sub-1", "sub-1_acq-a_run-01", "sub-1_acq-b_run-02"]
    (tmp_path / "filter.json").write_text(json.dumps(query))
    scan_filter = ScanFilter.read(tmp_path / "filter.json")
    assert [name for name in names if scan_filter.accepts(tmp_path / f"anat/{name}_T1w.nii.gz")] == kept


@pytest.mark.parametrize(
    ("text", "advice"), [('{"t1w": {"aquisition": 1}}', "acquisition"), ('{"t1": {}}', "t1w"), ("{'a'}", "JSON")]
)
def test_a_mistyped_filter_is_refused(tmp_path, text, advice):
    (tmp_path / "filter.json").write_text(text)
    with pytest.raises(UsageError, match=advice):
        ScanFilter.read(tmp_path / "filter.json")


def test_phase_images_are_passed_over_and_twins_refused(tmp_path):
    names = ["part-mag_T1w.nii", "part-phase_T1w.nii", "run-1_T1w.nii", "run-1_T1w.nii.gz"]
    scans, (twins,) = choose_t1w_scans(images_of(tmp_path, {f"sub-1/anat/sub-1_{name}": None for name in names}), [])
    assert stems(scans) == ["sub-1_part-mag"]
    assert twins.failed and "run-1_T1w.nii and" in twins.reason


@pytest.mark.parametrize(
    ("reference", "sidecar", "raw_sessions", "adopted"),
    [
        ("anat/sub-1", None, "a", ["sub-1_ses-a"]),
        ("anat/sub-1", None, "ab", []),
        ("anat/sub-1", None, "", []),
        ("anat/sub-1", {"Sources": ["bids:raw:sub-1/ses-b/anat/sub-1_ses-b_T1w.nii"]}, "ab", ["sub-1_ses-b"]),
        ("ses-a/anat/sub-1_ses-a", None, "ab", ["sub-1_ses-a"]),
        ("ses-a/anat/sub-1_ses-a", {"Sources": ["sub-1_ses-a_T1w.nii", "sub-1_ses-b_T1w.nii"]}, "ab", []),
    ],
)
def test_a_reference_stands_only_for_its_own_visit(tmp_path, reference, sidecar, raw_sessions, adopted):
    raw = images_of(tmp_path / "raw", {f"sub-1/ses-{s}/anat/sub-1_ses-{s}_T1w.nii": None for s in raw_sessions})
    derived = images_of(tmp_path / "prep", {f"sub-1/{reference}_desc-preproc_T1w.nii.gz": sidecar}, "prep")
    scans, left_out = choose_t1w_scans(raw + derived, ["ses-a", "ses-b"])
    assert stems(scan for scan in scans if scan.maps) == adopted
    assert sorted(stems(scans)) == [f"sub-1_ses-{session}" for session in raw_sessions]
    assert ["sessionwise" in entry.reason for entry in left_out] == ([] if adopted else [True, True])


def test_fmripreps_own_example(test_data):
    images = find_images(Dataset("fmriprep", test_data / "layouts/ds000001-fmriprep"), ["sub-10"])
    (scan,), _ = choose_t1w_scans(images, [])
    assert scan.segmentation == "sMRIPrep"
    assert [image.path.exists() and "space" not in image.entities for image in scan.inputs] == [True] * 5


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (
            [
                "18FFDG",
                "fdg",
                "[18F]FDG",
                "18FDG",
                "FDG18",
                "FDG-F18",
                "Fluorodeoxyglucose",
                "2-deoxy-2-[18F]fluoro-D-glucose",
            ],
            "FDG",
        ),
        (["18FAV45", "AV-45", "florbetapir"], "AV45"),
        (["18FAV1451", "Flortaucipir (AV-1451)"], "AV1451"),
        (["11CPIB", "Pittsburgh compound B"], "PIB"),
        (["18FFMM", "18FMM", "flutemetamol"], "FMM"),
        (["[11C]CIMBI-36", "CIMBI36"], "CIMBI36"),
    ],
)
def test_tracer_spellings(spellings, name):
    assert {tracer_name(spelling) for spelling in spellings} == {name}


@pytest.mark.parametrize(
    ("entities", "sidecar"),
    [
        ("trc-18FAV45_", None),
        ("acq-av1451_", None),
        ("", {"TracerName": "PiB"}),
        ("", {"TracerName": "DASB"}),
        ("", {"TracerRadionuclide": "C11"}),
        ("trc-FDG_rec-nacstat_", None),
        ("trc-FDG_", {"AttenuationCorrection": "None"}),
    ],
)
def test_what_is_never_taken_for_fdg(tmp_path, entities, sidecar):
    chosen, (entry,) = choose_pets(tmp_path, {entities: sidecar})
    assert not chosen and not entry.failed and "is not used" in entry.reason


@pytest.mark.parametrize(
    ("scans", "tracer", "expected"),
    [
        ({"": None}, "FDG", [""]),
        ({"": None}, "AV45", []),
        ({"": None, "trc-FDG_": None, "trc-PIB_": "{broken"}, "FDG", ["_trc-FDG"]),
        ({"trc-18FAV45_": None, "trc-FDG_": None}, "AV45", ["_trc-18FAV45"]),
        ({"trc-FDG_rec-nacstat_": None, "trc-FDG_rec-acstat_": None}, "FDG", ["_trc-FDG_rec-acstat"]),
        ({"trc-FDG_rec-NACC_": None}, "FDG", ["_trc-FDG_rec-NACC"]),
        ({"trc-FDG_": {"AttenuationCorrection": "non-contrast CT"}}, "FDG", ["_trc-FDG"]),
        ({"run-1_": {"TracerName": "FDG"}, "run-2_": {"TracerName": "FDG"}}, "FDG", ["_run-1", "_run-2"]),
    ],
)
def test_which_pet_is_chosen(tmp_path, scans, tracer, expected):
    assert stems(choose_pets(tmp_path, scans, tracer)[0]) == [f"sub-1{entities}" for entities in expected]


def test_uniform_resolution_is_preferred_and_recorded(tmp_path):
    (scan,), _ = choose_pets(tmp_path, {"trc-18FFDG_rec-coregavg_": None, "trc-18FFDG_rec-coregiso_": None})
    assert scan.source.entities["rec"] == "coregiso"
    assert scan.passed_over == ("sub-1_trc-18FFDG_rec-coregavg_pet.nii.gz",)


@pytest.mark.parametrize(
    ("scans", "words"),
    [
        ({"trc-FDG_rec-a_": None, "trc-FDG_rec-b_": None}, ["rec-a", "rec-b", "--bids-filter-file"]),
        ({"run-1_": None, "run-2_": None}, ["run-1", "run-2"]),
        ({"trc-FDG_": {"TracerName": "florbetapir"}}, ["florbetapir"]),
        ({"trc-FDG_": {"TracerName": "DASB"}}, ["DASB"]),
        ({"trc-FDG_": "{broken"}, ["trc-FDG_pet.json", "JSON"]),
    ],
)
def test_a_doubt_is_a_failure_that_says_what_was_found(tmp_path, scans, words):
    chosen, entries = choose_pets(tmp_path, scans)
    assert not chosen and entries
    assert all(entry.failed and word in entry.reason for entry in entries for word in words)


def test_petprep_replaces_the_raw_scan_and_inherits_its_sidecar(tmp_path):
    raw = images_of(tmp_path / "raw", {"sub-1/pet/sub-1_pet.nii.gz": {"TracerName": "FDG"}})
    files = {f"sub-1/pet/sub-1_space-{space}_desc-preproc_pet.nii.gz": None for space in ("MNI152NLin6Asym", "T1w")}
    (scan,), _ = choose_pet_scans(raw + images_of(tmp_path / "prep", files, "prep"), "FDG")
    assert (scan.image.entities["space"], scan.tracer, scan.is_realigned) == ("T1w", "FDG", True)


TIMING = {"FrameTimesStart": [0, 900, 1500, 2700], "FrameDuration": [900, 600, 1200, 600], "InjectionStart": -600}


def test_frames_count_by_their_seconds_in_the_window_after_injection(tmp_path):
    (scan,), _ = choose_pets(tmp_path, {"trc-FDG_": TIMING})
    weights, minutes = frame_weights(scan, 4, (30, 60))
    assert (list(weights), minutes) == (pytest.approx([0, 1 / 6, 2 / 3, 1 / 6]), 30)


def test_decay_is_corrected_where_the_scanner_left_it(tmp_path):
    (scan,), _ = choose_pets(tmp_path, {"trc-FDG_": TIMING | {"ImageDecayCorrected": False}})
    weights, _ = frame_weights(scan, 4, (30, 60))
    assert weights[3] / weights[1] == pytest.approx(2 ** (30 / 109.77), 1e-4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"InjectionStart": 2400}, "-40 to 15 minutes"),
        ({"FrameDuration": [1, 2]}, "4 numbers"),
        ({"InjectionStart": "n/a"}, "InjectionStart"),
    ],
)
def test_frames_that_cannot_be_placed_in_the_window(tmp_path, change, cause):
    (scan,), _ = choose_pets(tmp_path, {"trc-FDG_": TIMING | change})
    with pytest.raises(DataError, match=cause):
        frame_weights(scan, 4, (30, 60))
