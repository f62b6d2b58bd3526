import json

import nibabel as nib
import numpy as np
import pytest

from bidsclf.dataset.images import write_image
from bidsclf.templates.bundled import load_cerebra


def test_pet_is_a_stage_of_its_own(site):
    site.add_t1w("sub-1")
    site.run()
    site.add_pet("sub-1_trc-FDG")
    assert (site.run(), site.segmented, len(site.registered_pets)) == (0, [], 1)
    by_pons = site.visit().pet.regional(load_cerebra())
    assert (site.run(), site.registered_pets) == (0, [])
    assert (site.run("--pet-reference", "cerebellum"), site.segmented) == (0, [])
    ratios = site.visit().pet.regional(load_cerebra()) / by_pons
    assert np.nanstd(ratios) < 1e-4 < abs(np.nanmean(ratios) - 1)

    site.add_t1w("sub-1", mark=-1)
    assert site.run("--tracer", "PIB") == 0
    assert site.visit().pet is None
    assert site.run() == 0
    assert site.visit().pet.problems == ["The T1w that it rests on failed quality control."]


def test_a_pet_takes_the_nearest_t1w_within_the_gap(site):
    site.add_t1w("sub-1_ses-M000", mark=0)
    site.add_t1w("sub-1_ses-M012", mark=12)
    for session in ("M009", "M036", "later"):
        site.add_pet(f"sub-1_ses-{session}_trc-FDG")
    assert (site.run("--session-label", "M009", "M036", "later"), site.segmented) == (0, [12])
    assert site.visit("sub-1", "ses-M009").t1w is None
    assert site.visit("sub-1", "ses-M012").pet.names.source.session_id == "ses-M009"
    assert "24 months away" in site.visit("sub-1", "ses-M036").pet_reason
    assert "acq_time" in site.visit("sub-1", "ses-later").pet_reason


@pytest.mark.parametrize(
    "tables",
    [
        {"sub-1_sessions.tsv": "session_id\tacq_time\nses-mri\t2020-01-05T10:00:00\nses-pet\t2020-02-20T09:30:00\n"},
        {
            "ses-mri/sub-1_ses-mri_scans.tsv": "filename\tacq_time\nanat/sub-1_ses-mri_T1w.nii.gz\t2020-01-05\n",
            "ses-pet/sub-1_ses-pet_scans.tsv": "filename\tacq_time\npet/sub-1_ses-pet_pet.nii\t2020-02-20T09:30\n",
        },
    ],
)
def test_dates_tell_the_gap_where_labels_do_not(site, tables):
    site.add_t1w("sub-1_ses-mri")
    site.add_pet("sub-1_ses-pet")
    for name, text in tables.items():
        (site.bids / "sub-1" / name).write_text(text)
    assert site.run("--pet-gap-months", 1, "--session-label", "pet") == 0
    assert "1.51 months away" in site.visit("sub-1", "ses-pet").pet_reason


def test_a_dynamic_scan_is_averaged_over_its_window_alone(site, pet):
    timing = {"FrameTimesStart": [0, 1800, 2400], "FrameDuration": [1800, 600, 1200], "InjectionStart": 0}
    for person in ("sub-1", "sub-2"):
        site.add_t1w(person)
    site.add_pet("sub-1_trc-FDG")
    site.add_pet("sub-2_trc-FDG", [50 * pet.data[:, ::-1], pet.data, 4 * np.roll(pet.data, 3, axis=1)], timing)
    assert site.run() == 0
    static, dynamic = site.visit("sub-1").pet, site.visit("sub-2").pet
    np.testing.assert_allclose(dynamic.regional(load_cerebra()), static.regional(load_cerebra()), rtol=0.01)
    means = [json.loads(scan.names.suvr.with_suffix("").with_suffix(".json").read_text()) for scan in (static, dynamic)]
    assert means[1]["ReferenceMean"] / means[0]["ReferenceMean"] == pytest.approx(3, rel=0.01)


def test_two_candidates_fail_the_pet_and_spare_the_t1w(site, capsys):
    site.add_t1w("sub-1")
    site.add_pet("sub-1_trc-FDG_rec-a")
    site.add_pet("sub-1_trc-FDG_rec-b")
    assert site.run() == 1
    assert "rec-a_pet.nii, sub-1_trc-FDG_rec-b_pet.nii" in capsys.readouterr().err
    assert site.visit().t1w and not site.visit().pet


def test_fmriprep_and_petprep_serve_without_the_raw_images(site, head, tmp_path, capsys):
    site.bids.mkdir()
    prep, mask = tmp_path / "prep", head.gm.like(head.gm.data + head.wm.data + head.csf.data > 0.5)
    maps = {"desc-preproc_T1w": head.t1w, "desc-brain_mask": mask, "label-GM_probseg": head.gm}
    maps |= {"label-WM_probseg": head.wm, "label-CSF_probseg": head.csf}
    for name, volume in maps.items():
        write_image(site.path("sub-1", "anat", f"{name}.nii.gz", prep), volume)
    write_image(site.path("sub-2", "anat", "desc-preproc_T1w.nii.gz", prep), head.t1w)
    site.add_pet("sub-1_trc-FDG_space-T1w_desc-preproc", root=prep)

    assert (site.run("--derivatives", f"fmriprep={prep}"), site.segmented) == (1, [])
    assert "sub-2_desc-brain_mask.nii.gz: there is no such file" in capsys.readouterr().err
    t1w = site.visit().t1w
    assert t1w.passed and site.visit().pet.passed
    assert t1w.preprocessing["segmentation"] == "sMRIPrep"
    np.testing.assert_allclose(nib.load(t1w.names.tissue("GM")).get_fdata(), head.gm.data, atol=0.002)
    modulated_mm3 = nib.load(t1w.names.modulated_gm).get_fdata().sum() * 1.5**3
    assert modulated_mm3 == pytest.approx(head.gm.data.sum() * head.gm.grid.voxel_mm3, rel=0.005)
