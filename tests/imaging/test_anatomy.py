"""The anatomical pipeline on simulated heads, whose truth is known, and on one real scan."""

from dataclasses import replace

import numpy as np
import pytest

from bidsclf.dataset.images import read_image
from bidsclf.demo.heads import simulate_head
from bidsclf.demo.phantom import MEDIAL_TEMPORAL, regions_named
from bidsclf.errors import DataError
from bidsclf.imaging.anatomy import process_t1w
from bidsclf.imaging.anatomy_checks import check_anatomy
from bidsclf.imaging.deformable import undeformed
from bidsclf.imaging.labelling import BrainRegions
from bidsclf.imaging.normalization import volume_change
from bidsclf.imaging.placement import Placement
from bidsclf.imaging.resample import map_points, resample
from bidsclf.imaging.segmentation import Segmentation
from bidsclf.imaging.study_template import Brain, build_study_template, modulate_through
from bidsclf.imaging.transforms import rotation, translation
from bidsclf.imaging.volume import Volume
from bidsclf.templates.bundled import load_cerebra, load_template


def process(scan):
    return process_t1w(scan, load_template())


def volumes(found):
    return BrainRegions(load_cerebra(), load_cerebra(), found.brain_mask, found.gm, found.to_template).grey_volumes()


def median_change(found, clean):
    before = volumes(clean)
    return np.median(abs(volumes(found)[before > 500] / before[before > 500] - 1))


@pytest.fixture(scope="module")
def head():
    return simulate_head(0)


@pytest.fixture(scope="module")
def clean(head):
    return process(head.t1w)


@pytest.fixture(scope="module")
def atrophied():
    return process(simulate_head(0, 0.25, thinning=0.1, visit=1).t1w)


def test_tissues_are_unbiased_and_fill_the_mask(head, clean):
    assert clean.gm.millilitres == pytest.approx(head.gm.millilitres, rel=0.03)
    assert clean.wm.millilitres == pytest.approx(head.wm.millilitres, rel=0.04)
    np.testing.assert_allclose(clean.gm.data + clean.wm.data + clean.csf.data, clean.brain_mask.data, atol=1e-5)
    assert clean.quality.passed
    assert not clean.stripped


def test_the_warp_is_true_invertible_and_unfolded(head, clean):
    points = head.t1w.grid.points(head.gm.data > 0.5)
    in_template = map_points(clean.to_template, points)
    assert np.linalg.norm(in_template - map_points(head.to_template, points), axis=1).mean() < 1.5
    assert np.linalg.norm(map_points(clean.to_native, in_template) - points, axis=1).mean() < 0.1
    assert volume_change(clean.to_native).min() > 0.05


def test_modulation_keeps_each_part_of_the_grey_matter(clean):
    labels = load_cerebra().labels
    front = labels.like(
        np.broadcast_to(np.clip(np.arange(labels.data.shape[1])[:, None] / 9 - 15, 0, 1), labels.data.shape)
    )
    native = clean.gm.data * resample(front, clean.gm.grid, clean.to_template).data
    modulated = clean.modulated_gm.data * resample(front, clean.modulated_gm.grid).data
    assert clean.modulated_gm.like(modulated).millilitres == pytest.approx(clean.gm.like(native).millilitres, rel=0.01)


def test_planted_atrophy_is_recovered_and_spares_tiv_and_verdict(clean, atrophied):
    medial_temporal = np.array(regions_named(*MEDIAL_TEMPORAL)) - 1
    assert 1 - volumes(atrophied)[medial_temporal].sum() / volumes(clean)[medial_temporal].sum() == pytest.approx(
        0.25, abs=0.05
    )
    assert atrophied.tiv_ml == pytest.approx(clean.tiv_ml, rel=0.01)
    assert atrophied.quality.passed


def test_header_and_storage_do_not_matter(head, clean):
    data = (head.t1w.data - head.t1w.data.mean()) * 1e-4
    data[:3] = np.nan
    moved = translation([200, -150, 160]) @ rotation(*np.radians([30, -15, 10])) @ head.t1w.affine
    found = process(Volume(data.T, moved[:, [2, 1, 0, 3]]))
    assert found.gm.data.shape == data.T.shape
    assert median_change(found, clean) < 0.005


def test_a_strong_bias_field_does_not_matter(head, clean):
    x, y, z = np.indices(head.t1w.data.shape) / 50 - 1
    assert median_change(process(head.t1w.like(head.t1w.data * np.exp(0.5 * x - 0.4 * y * z))), clean) < 0.015


def test_a_stripped_scan_is_known_as_such(head, clean):
    found = process(head.t1w.like(head.t1w.data * clean.brain_mask.data))
    assert found.stripped
    assert found.tiv_ml == pytest.approx(found.brain_mask.millilitres)
    assert median_change(found, clean) < 0.015


@pytest.mark.parametrize("fault", ["T2-like", "half missing", "noise"])
def test_a_spoilt_scan_fails(head, fault):
    data = head.t1w.data
    spoilt = {
        "T2-like": head.csf.data + 0.55 * head.gm.data + 0.4 * head.wm.data,
        "half missing": data * (np.arange(data.shape[2]) < data.shape[2] // 2),
        "noise": abs(data + np.random.default_rng(0).normal(0, 0.3 * data.max(), data.shape)),
    }
    assert not process(head.t1w.like(spoilt[fault])).quality.passed


def test_a_wrong_registration_fails(clean):
    wrong = undeformed(translation([0, 12, 8]) @ clean.to_native.linear, load_template().grid)
    found = Segmentation(clean.brain_mask, clean.gm, clean.wm, clean.to_native, clean.to_template)
    placement = Placement(clean.to_native.linear, 0.9, clean.tiv_ml)
    assert check_anatomy(clean.corrected, found, placement, load_template()).passed
    problems = check_anatomy(clean.corrected, replace(found, to_native=wrong), placement, load_template()).problems
    assert any("template_fit" in problem for problem in problems)


@pytest.mark.parametrize(
    ("data", "cause"), [(np.full((60, 60, 60), 7.0), "empty"), (np.ones((99, 99, 2)), "too little")]
)
def test_what_cannot_be_a_head_is_refused(data, cause):
    with pytest.raises(DataError, match=cause):
        process(Volume(data, np.diag([2.0, 2, 2, 1])))


def test_a_study_template_stays_in_standard_space(clean, atrophied):
    brains = [Brain(found.gm, found.wm, found.to_native) for found in (clean, atrophied)]
    study = build_study_template(brains, lambda brain: brain, rounds=1)
    plain_mean = build_study_template(brains, lambda brain: brain, rounds=0)
    centres = [volume.grid.points(volume.data > 0.75).mean(axis=0) for volume in (study, plain_mean)]
    np.testing.assert_allclose(*centres, atol=0.3)
    assert study.millilitres == pytest.approx(plain_mean.millilitres, rel=0.01)
    through = modulate_through(study, brains[0])
    assert np.corrcoef(through.data.ravel(), clean.modulated_gm.data.ravel())[0, 1] > 0.95


def test_the_oldest_real_brain_matches_its_manual_labels(test_data):
    found = process(read_image(test_data / "miccai/sub-1128/anat/sub-1128_T1w.nii.gz"))
    manual = read_image(test_data / "miccai/derivatives/reference/sub-1128/anat/sub-1128_dseg.nii.gz").data
    labels = BrainRegions(load_cerebra(), load_cerebra(), found.brain_mask, found.gm, found.to_template).labels().data
    assert found.quality.passed
    for ours, theirs in ((48, 47), (99, 48)):  # The right and the left hippocampus.
        a, b = labels == ours, manual == theirs
        assert 2 * (a & b).sum() / (a.sum() + b.sum()) > 0.65
