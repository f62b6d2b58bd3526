"""The voxel-wise analyses through the command line, on coarse simulated maps that lose the left hippocampus."""

import json
import re
import shutil
import subprocess

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.image import smooth_img
from nilearn.mass_univariate import permuted_ols

from bidsclf.cli import main
from bidsclf.dataset.atomic import write_json, write_tsv
from bidsclf.dataset.images import write_image
from bidsclf.dataset.names import AnatNames, Source
from bidsclf.dataset.output_folder import prepare
from bidsclf.dataset.records import read_record, write_record
from bidsclf.imaging.filters import smooth
from bidsclf.imaging.regions import regional_sums
from bidsclf.imaging.resample import resample
from bidsclf.templates.bundled import GRID, load_cerebra, load_template

COARSE = GRID.with_spacing(5)
LEFT_HIPPOCAMPUS = 99
GROUPS = [("AD", None, 0.4)] * 14 + [("CN", None, 0)] * 16 + [("MCI", "yes", 0.25)] * 6 + [("MCI", "no", 0)] * 6
QUICK = ["--folds", "3", "--repeats", "2", "--vbm-permutations", "200", "--rfe-voxels", "300", "--rfe-step", "0.5"]
VOXEL_MODELS = {"wholegm", "vbm", "prior", "wholegm-rfe", "vbm-rfe", "prior-rfe"}


class MapStudy:
    def __init__(self, folder):
        self.bids, self.out = folder / "bids", folder / "out"

    def simulate(self):
        write_json(self.bids / "dataset_description.json", {"Name": "Simulated maps", "BIDSVersion": "1.11.1"})
        prepare(self.bids, self.out, ())
        atlas, generator, rows = load_cerebra(), np.random.default_rng(0), []
        grey, labels = resample(load_template().gm, COARSE), resample(atlas.labels, COARSE, nearest=True)
        for number, (diagnosis, converted, loss) in enumerate(GROUPS):
            person, age, tiv = f"sub-{number:02}", generator.normal(72, 6), generator.normal(1500, 100)
            noise = smooth(generator.normal(1, 0.3, COARSE.shape), 0.7)
            values = grey.like(grey.data * noise * (1 - loss * (labels.data == LEFT_HIPPOCAMPUS)) * tiv / 1500)
            names = self.names(person)
            write_image(names.modulated_gm, values)
            sums = zip(atlas.regions, regional_sums(labels, values, atlas), strict=True)
            write_tsv(names.regions(atlas.name), [{"index": each.index, "gm_volume_mm3": gm} for each, gm in sums])
            write_record(names.quality, {"passed": True, "tiv_ml": tiv})
            row = {"participant_id": person, "diagnosis": diagnosis, "converted": converted, "age": age}
            rows.append(row | {"sex": "FM"[number % 2], "mmse": round(28 - 20 * loss + generator.normal())})
        write_tsv(self.bids / "participants.tsv", rows)
        return self

    def names(self, person):
        return AnatNames(self.out, Source(person))

    def copy(self, folder):
        shutil.copytree(self.bids.parent, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("group"))
        return MapStudy(folder)

    def edit_people(self, change):
        path = self.bids / "participants.tsv"
        write_tsv(path, change(pd.read_csv(path, sep="\t")))

    def group(self, *options, expected=0):
        assert main([str(self.bids), str(self.out), "group", "--contrast", "AD:CN", *QUICK, *options]) == expected
        return self

    def file(self, pattern):
        (path,) = (self.out / "group" / "main").glob(pattern)
        return path

    def table(self, pattern):
        return pd.read_csv(self.file(pattern), sep="\t")

    def image(self, pattern):
        return nib.load(self.file(pattern)).get_fdata()

    @property
    def report(self):
        return self.file("report.html").read_text()


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    options = ["--analysis", "vbm", "rfe", "conversion", "--conversion-column", "converted", "--nprocs", "1"]
    return MapStudy(tmp_path_factory.mktemp("maps")).simulate().group(*options)


@pytest.fixture
def fresh(done, tmp_path):
    return done.copy(tmp_path)


def test_the_t_map_agrees_with_nilearn(done):
    people = pd.read_csv(done.bids / "participants.tsv", sep="\t").query("diagnosis != 'MCI'")
    names, tested = (
        [done.names(person) for person in people["participant_id"]],
        done.image("*ADvsCN/*gm_mask.nii.gz") > 0,
    )
    values = np.array([smooth_img(each.modulated_gm, 6).get_fdata()[tested] for each in names])
    tivs = [json.loads(each.quality.read_text())["tiv_ml"] for each in names]
    covariates = np.column_stack([people["age"], people["sex"] == "M", tivs])
    expected = permuted_ols(1.0 * (people[["diagnosis"]] == "AD").to_numpy(), values, covariates, n_perm=0)["t"][0]
    np.testing.assert_allclose(done.image("*ADvsCN/*_stat-t_statmap.nii.gz")[tested], expected, atol=1e-3)


@pytest.mark.parametrize("table", ["*ADvsCN/*fwe_clusters.tsv", "*ADvsCN/*weight_clusters.tsv"])
def test_the_loss_is_found_on_its_own_side(done, table):
    largest = done.table(table).iloc[0]
    assert largest["peak_region"] == "Left hippocampus" and largest["mni_x"] < -15 and largest.iloc[3] < 0


def test_the_answer_counts_the_voxels_that_vbm_found(done):
    clusters = done.table("*ADvsCN/*fwe_clusters.tsv")
    lost = clusters.query("peak_t < 0").n_voxels.sum()
    assert f"at 6 mm, {lost:,} voxels with less grey matter in AD (largest cluster: Left hippocampus)" in done.report


def test_the_mask_is_what_the_p_map_and_the_threshold_say(done):
    mask = done.image("*ADvsCN/*fwe_mask.nii.gz") > 0
    threshold = json.loads(done.file("*ADvsCN/*fwe_mask.json").read_text())["CriticalT"]
    np.testing.assert_array_equal(mask, done.image("*ADvsCN/*pFwe_statmap.nii.gz") < 0.05)
    np.testing.assert_array_equal(mask, np.abs(done.image("*ADvsCN/*_stat-t_statmap.nii.gz")) > threshold)
    assert done.table("*ADvsCN/*fwe_clusters.tsv")["n_voxels"].sum() == mask.sum() > 0


def test_every_model_is_scored_on_both_cohorts(done):
    aucs = done.table("scores.tsv").query("metric == 'auc'").set_index(["contrast", "model"])
    assert set(aucs["trained_on"]) == {"AD:CN"}
    assert set(aucs.loc["AD:CN"].index) == VOXEL_MODELS | {"covariates"}
    assert set(aucs.loc["MCIc:MCInc"].index) == VOXEL_MODELS | {"covariates", "multikernel"}
    assert aucs["value"].unstack()[list(VOXEL_MODELS)].min(axis=None) > 0.85
    assert len(done.table("*MCInc/*conversion_margins.tsv")) == 12
    assert done.table("*MCInc/*conversion_spearman.tsv")["rho"][0] < -0.5
    assert not list((done.out / "group" / "main").glob("*.npy"))


def test_neither_the_mci_nor_the_number_of_workers_changes_a_margin(done, fresh):
    fresh.edit_people(lambda people: people.query("diagnosis != 'MCI'"))
    cache = {path: path.stat().st_mtime_ns for path in (fresh.out / "cache").rglob("*.npy")}
    fresh.group("--analysis", "rfe", "--nprocs", "2")
    pd.testing.assert_frame_equal(
        fresh.table("predictions.tsv"), done.table("predictions.tsv").query("contrast == 'AD:CN'"), check_exact=True
    )
    assert cache == {path: path.stat().st_mtime_ns for path in (fresh.out / "cache").rglob("*.npy")}


def test_a_saved_model_gives_the_margins_of_its_training(fresh):
    fresh.edit_people(lambda people: people.assign(site=np.arange(len(people)) % 3))
    options = [
        "--covariates",
        "age",
        "--site-column",
        "site",
        "--permutations",
        "3",
        "--conversion-column",
        "converted",
    ]
    fresh.group("--analysis", "rfe", "conversion", *options)
    assert len(fresh.table("*ADvsCN/*rfe_sites.tsv")) >= 3
    model = fresh.file("models/*wholegmRfe")
    assert main([str(fresh.bids), str(fresh.out), "predict", "--model", str(model)]) == 0
    predicted = pd.read_csv(fresh.out / "predict" / "main" / "predictions.tsv", sep="\t", index_col="participant_id")
    by_folds = fresh.table("*MCInc/*conversion_margins.tsv").set_index("participant_id")["wholegm-rfe"]
    np.testing.assert_allclose(predicted["margin"][by_folds.index], by_folds, atol=0.35)
    assert predicted["margin"].iloc[:14].min() > 0 > predicted["margin"].iloc[14:30].max()


def test_faulty_covariates_are_named_and_nothing_significant_is_a_result(fresh):
    fresh.edit_people(lambda people: people.assign(sex="F", age=people["age"] / 100 + 60 + 20 * (people.index < 14)))
    fresh.group("--analysis", "vbm", "--vbm-fwhm", "0", "7.5", "--study-template")
    for words in (
        "No study template was built",
        "sex, which is constant",
        "(age) nearly equals the contrast",
        "Nothing significant",
    ):
        assert words in fresh.report
    assert not fresh.image("*/*fwhm-7p5_desc-fwe_mask.nii.gz").any()
    assert fresh.table("*/*fwhm-0_desc-fwe_clusters.tsv").empty


@pytest.mark.parametrize(("thick", "warned"), [(range(14), True), (range(0, 30, 2), False)])
def test_voxel_sizes_that_follow_the_diagnosis_are_a_worry(fresh, thick, warned):
    for number in range(30):
        path = fresh.names(f"sub-{number:02}").quality
        write_record(path, read_record(path) | {"voxel_size_mm": [3.0 if number in thick else 1.0, 1.0, 0.999]})
    report = fresh.group("--analysis", "vbm").report
    assert "T1w voxels" in report
    assert ("(AD: 100% at 1 x 1 x 3 mm; CN: 100% at 1 x 1 x 1 mm" in report) == ("different voxel" in report) == warned


def test_another_tools_smoothed_maps_with_flipped_axes(fresh, tmp_path):
    (spm := tmp_path / "spm").mkdir()
    for person in (f"sub-{number:02}" for number in range(30)):
        image = smooth_img(fresh.names(person).modulated_gm, 6).slicer[::-1]
        image.to_filename(spm / f"smwc1{person}_T1w.nii")
    shutil.rmtree(fresh.out)
    fresh.group("--analysis", "vbm", "rfe", "--derivatives", str(spm), "--no-tiv-correction")
    largest = fresh.table("*/*fwhm-unknown_desc-fwe_clusters.tsv").iloc[0]
    assert largest["peak_region"] == "Left hippocampus" and largest["mni_x"] < -15
    assert "tiv, which is missing for everyone" in fresh.report


def test_an_unknown_prior_region_gets_the_nearest_name(fresh, capsys):
    fresh.group("--analysis", "rfe", "--prior-regions", "Left hipocampus", expected=64)
    assert "Left hippocampus" in capsys.readouterr().err


def test_the_viewer_opens_at_the_peak_without_errors(done, chromium):
    command = [chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command += [
        "--enable-logging=stderr",
        "--virtual-time-budget=20000",
        "--dump-dom",
        done.file("report.html").as_uri(),
    ]
    browser = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True)
    assert "CONSOLE" not in browser.stderr
    assert re.search(r"<output>MNI -[\d.]+, .* Left hippocampus . t -\d", browser.stdout)
