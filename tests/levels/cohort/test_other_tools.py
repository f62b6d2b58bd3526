import numpy as np
import pytest

from bidsclf.dataset.external_maps import find_external_maps
from bidsclf.dataset.images import write_image
from bidsclf.errors import DataError
from bidsclf.imaging.regions import regional_sums
from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.templates.bundled import load_cerebra, load_template

REPORT = """<?xml version="1.0" encoding="utf-8"?>
<S><subjectratings><vol_TIV>2.1</vol_TIV></subjectratings><software><version_cat>{}</version_cat></software>
<subjectmeasures><vol_TIV>{}</vol_TIV></subjectmeasures></S>"""
CAPS = "subjects/{0}/ses-M000/t1/spm/{1}/{0}_ses-M000_T1w_segm-{2}_probability.nii.gz"
MODULATED = "graymatter_space-Ixi549Space_modulated-on"


def litre(path, litres=0.5, voxel_mm=10.0):
    values = np.linspace(0, 2 * litres, 1000, dtype=np.float32).reshape(10, 10, 10)
    write_image(path, Volume(values, np.diag([voxel_mm] * 3 + [1.0])))


def cat12(folder, person, tiv=1500.0, version="12.9", image=None, voxel_mm=10.0):
    path = folder / person / "anat" / "mri" / f"mwp1{person}_T1w.nii.gz"
    write_image(path, image) if image else litre(path, voxel_mm=voxel_mm)
    (path.parents[1] / "report").mkdir()
    (path.parents[1] / "report" / f"cat_{person}_T1w.xml").write_text(REPORT.format(version, tiv))


def found(folder, name="x", group=None):
    return find_external_maps([(name, folder)], lambda visit: True, group)


@pytest.fixture
def two(dataset, monkeypatch):
    """Two people whose tiny maps need no atlas."""
    dataset.write("participants.tsv", "participant_id|diagnosis|icv\nsub-01|AD|1200000\nsub-02|CN|1.5\n")
    monkeypatch.setattr(
        "bidsclf.levels.cohort.map_space.carry_atlas",
        lambda atlas, ours, theirs: type(atlas)(
            atlas.name, theirs.like((theirs.data > 0.1).astype(np.uint8)), atlas.regions
        ),
    )
    return dataset


def test_the_atlas_is_carried_to_the_space_of_cat12s_maps(dataset):
    """The other space is 6% smaller and 7 mm away, and its x axis runs the other way.

    Without registration the volumes are 18% off. Voxels of 3 mm keep the test quick and cost it about 2%.
    """
    to_ours = np.array([[1.06, 0, 0, 3], [0, 1.06, 0, -5], [0, 0, 1.06, 4], [0, 0, 0, 1]])
    grid = Grid((57, 69, 57), np.array([[-3.0, 0, 0, 84], [0, 3, 0, -120], [0, 0, 3, -72], [0, 0, 0, 1]]))
    gm = resample(load_template().gm, grid, to_ours)
    truth = resample(load_cerebra().labels, grid, to_ours, nearest=True)
    dataset.write("participants.tsv", "participant_id|diagnosis\nsub-01|AD\nsub-02|CN\n")
    cat12(dataset.folder / "cat", "sub-01", 1500.0, image=gm.like(np.where(truth.data == 99, 0.7, 1) * gm.data))
    cat12(dataset.folder / "cat", "sub-02", 1200.0, image=gm)

    cohort = dataset.cohort(derivatives=[str(dataset.folder / "cat")], tiv_correction=False)
    mri = cohort.modalities["mri"]
    expected = dict(
        zip([r.index for r in load_cerebra().regions], regional_sums(truth, gm, load_cerebra()) * 27, strict=True)
    )
    assert np.median(np.abs(mri.values[1] / [expected[region] for region in mri.regions] - 1)) < 0.05
    assert mri.regions[np.argmin(mri.values[0] / mri.values[1])] == 99
    assert np.min(mri.values[0] / mri.values[1]) == pytest.approx(0.7, abs=0.04)
    assert cohort.demographic("tiv").tolist() == [1500, 1200]


def test_spm_tiv_is_the_sum_of_the_tissues_in_the_persons_own_folder(two):
    for person, csf in (("sub-01", 0.2), ("sub-02", 0.5)):
        for prefix, litres in (("mwc1", 0.5), ("smwc1", 0.5), ("c1", 0.5), ("c2", 0.5), ("c3", csf)):
            litre(two.folder / "spm" / person / f"{prefix}T1w.nii.gz", litres)
    cohort = two.cohort(maps=True, derivatives=[str(two.folder / "spm")])
    assert [path.name for path in cohort.maps] == ["mwc1T1w.nii.gz"] * 2
    assert cohort.tiv_factors == pytest.approx([1.25, 1])


def test_maps_without_a_tiv_take_it_from_a_table(two):
    for person in ("sub-01", "sub-02"):
        litre(two.folder / "spm" / f"mwc1{person}_T1w.nii.gz")
    assert two.cohort(derivatives=[str(two.folder / "spm")]).demographic("tiv").tolist() == [1200, 1500]


def test_maps_modulated_without_the_affine_are_not_corrected_twice(two):
    for person in ("sub-01", "sub-02"):
        litre(two.folder / "cat" / f"m0wp1{person}_T1w.nii.gz")
    assert two.cohort(derivatives=[str(two.folder / "cat")]).tiv_factors.tolist() == [1, 1]


def test_caps_gives_unsmoothed_dartel_maps_of_one_group(tmp_path):
    for place, ending in [
        ("segmentation/normalized_space", MODULATED),
        ("dartel/group-A", MODULATED),
        ("dartel/group-A", f"{MODULATED}_fwhm-8mm"),
        *(("segmentation/native_space", tissue) for tissue in ("graymatter", "whitematter", "csf")),
    ]:
        litre(tmp_path / CAPS.format("sub-01", place, ending))
    external = found(tmp_path)["sub-01", "ses-M000"]
    assert (str(external.source), list(external.tiv_files)) == ("Clinica, DARTEL group-A", ["native tissue maps"])
    litre(tmp_path / CAPS.format("sub-01", "dartel/group-B", MODULATED))
    with pytest.raises(DataError, match="--caps-group"):
        found(tmp_path)
    assert found(tmp_path, group="B")["sub-01", "ses-M000"].path.parent.name == "group-B"


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda folder: litre(folder / "mwc1sub-02_T1w.nii.gz"), r"SPM \(sub-02\)"),
        (lambda folder: litre(folder / "s8mwp1sub-02_T1w.nii.gz"), r"smoothed by 8 mm \(sub-02\)"),
        (lambda folder: cat12(folder, "sub-02", voxel_mm=9.0), r"grid differs: .*sub-01.*sub-02"),
        (lambda folder: cat12(folder, "sub-02", version="12.7"), r"version differs: 12\.9 \(sub-01\) and 12\.7"),
        (lambda folder: cat12(folder, "sub-02", tiv="NaN"), r"cat_sub-02_T1w\.xml gives a TIV"),
    ],
)
def test_maps_that_differ_are_refused_by_name(two, other, message):
    cat12(two.folder / "maps", "sub-01")
    other(two.folder / "maps")
    with pytest.raises(DataError, match=message):
        two.cohort(derivatives=[str(two.folder / "maps")])


def test_a_name_chooses_among_tools_in_one_folder(tmp_path):
    cat12(tmp_path, "sub-01")
    litre(tmp_path / "mwc1sub-01_T1w.nii.gz")
    with pytest.raises(DataError, match="different tools"):
        found(tmp_path)
    assert found(tmp_path, "spm")["sub-01", None].source.tool == "SPM"


def test_unmodulated_maps_are_refused(tmp_path):
    litre(tmp_path / "wc1sub-01_T1w.nii.gz")
    with pytest.raises(DataError, match="only unmodulated"):
        found(tmp_path)


@pytest.mark.parametrize(
    ("taken", "passed_over", "visit"),
    [
        ("analyses-2024/mri/mwp1sub-01_T1w.nii.gz", [], ("sub-01", None)),
        ("sub-study/sub-01/ses-a/mwc1T1.nii.gz", [], ("sub-01", "ses-a")),
        ("spm/mwc1sub-01_ses-a_T1w.nii.gz", ["spm/mwc1avg_sub-01_ses-a_T1w.nii.gz"], ("sub-01", "ses-a")),
    ],
)
def test_a_map_goes_to_its_own_person_and_visit(tmp_path, taken, passed_over, visit):
    for name in (taken, *passed_over):
        litre(tmp_path / name)
    maps = found(tmp_path / taken.partition("/")[0])
    assert {key: external.path for key, external in maps.items()} == {visit: tmp_path / taken}
