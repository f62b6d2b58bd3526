"""What the simulated study's participant run left."""

import json
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from bidsclf.dataset.anat_outputs import StoredAnatomy
from bidsclf.dataset.atomic import write_json
from bidsclf.dataset.processed import read_processed
from bidsclf.errors import DataError
from bidsclf.imaging.labelling import BrainRegions
from bidsclf.templates.bundled import load_cerebra

MNI = "MNI152NLin2009cSym"


@pytest.fixture(scope="module")
def visit(study):
    return next(visit for visit in read_processed(study.out).values() if visit.pet)


def millilitres(image):
    return image.get_fdata().sum() * abs(np.linalg.det(image.affine)) / 1000


def test_the_files_agree_with_the_scan_and_with_each_other(study, visit):
    stem = f"{visit.participant_id}/{visit.session_id}/anat/{visit.t1w.names.source.stem}"
    raw = nib.load(study.bids / f"{stem}_T1w.nii.gz")
    native = ["desc-preproc_T1w", "desc-brain_mask", "atlas-CerebrA_dseg"]
    native += [f"label-{tissue}_probseg" for tissue in ("GM", "WM", "CSF")]
    *_, labels, gm, wm, csf = images = [nib.load(study.out / f"{stem}_{name}.nii.gz") for name in native]
    for name, image in zip(native, images, strict=True):
        assert image.shape == raw.shape and np.allclose(image.affine, raw.affine, atol=1e-4)
        assert json.loads((study.out / f"{stem}_{name}.json").read_text())["Sources"]
    assert 0.99 < sum(image.get_fdata() for image in (gm, wm, csf)).max() <= 1
    modulated = nib.load(study.out / f"{stem}_space-{MNI}_label-GM_desc-modulated_probseg.nii.gz")
    assert [millilitres(gm), millilitres(modulated)] == pytest.approx([visit.t1w.quality["gm_ml"]] * 2, rel=0.005)
    assert visit.t1w.quality["voxel_size_mm"] == pytest.approx(gm.header.get_zooms(), abs=0.001)
    table = pd.read_csv(study.out / f"{stem}_atlas-CerebrA_morph.tsv", sep="\t", index_col="index")
    sums = np.bincount(labels.get_fdata().astype(int).ravel(), gm.get_fdata().ravel()) * abs(np.linalg.det(gm.affine))
    # The table shares out the voxels on a border, and the image cannot.
    assert table.loc[48].tolist() == ["Right hippocampus", pytest.approx(sums[48], rel=0.05)]
    assert np.median(abs(table.gm_volume_mm3 / sums[table.index].clip(1) - 1)) < 0.015
    stored, atlas = StoredAnatomy(visit.t1w.names), load_cerebra()
    remeasured = BrainRegions(atlas, atlas, stored.brain_mask, stored.gm, stored.to_template).grey_volumes()
    assert table.gm_volume_mm3[48] == pytest.approx(remeasured[table.index.get_loc(48)], rel=0.002)
    np.testing.assert_array_equal(visit.t1w.regional(load_cerebra()), table.gm_volume_mm3)


def test_pet_and_grey_matter_share_the_template_grid(visit):
    suvr, gm = nib.load(visit.pet.names.suvr), nib.load(visit.t1w.names.modulated_gm)
    assert suvr.shape == gm.shape and np.allclose(suvr.affine, gm.affine)
    assert suvr.get_fdata()[gm.get_fdata() > 0.5].mean() == pytest.approx(visit.pet.quality["grey_suvr"], rel=0.05)


def test_the_validator_finds_no_error(study):
    validator = Path(sys.executable).with_name("bids-validator-deno")
    report = subprocess.run([validator, study.out, "--format", "json"], capture_output=True, check=False)
    assert [issue for issue in json.loads(report.stdout)["issues"]["issues"] if issue["severity"] == "error"] == []


def test_a_finished_run_loads_no_numerics(study_copy):
    script = "import sys; from bidsclf.cli import main; print(main(sys.argv[1:]), *sys.modules)"
    command = [sys.executable, "-c", script, *study_copy.arguments("participant")]
    code, *modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert code == "0"
    assert not {"bidsclf.imaging.anatomy", "pandas", "matplotlib", "numba"} & set(modules)


def test_a_newer_format_is_refused(study_copy):
    (scan, *_) = (visit.t1w for visit in read_processed(study_copy.out).values() if visit.t1w)
    write_json(scan.names.quality, scan.quality | {"FormatVersion": 2})
    with pytest.raises(DataError, match="Upgrade"):
        read_processed(study_copy.out)
