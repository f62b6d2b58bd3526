"""On a simulated head, whose tissue maps are known."""

import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bidsclf.demo.heads import simulate_head
from bidsclf.imaging.filters import smooth_mm
from bidsclf.imaging.labelling import BrainRegions
from bidsclf.imaging.pet import Brain, pons_mask, process_pet, regional_means
from bidsclf.imaging.pet_frames import average_frames
from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.templates.bundled import load_cerebra

CEREBRA = load_cerebra()
NAMES = [region.name for region in CEREBRA.regions]


@pytest.fixture(scope="module")
def brain():
    head = simulate_head(3)
    mask = head.gm.like(head.gm.data + head.wm.data > 0.3)
    labels = BrainRegions(CEREBRA, CEREBRA, mask, head.gm, head.to_template).labels()
    return Brain(head.t1w, head.gm, head.wm, labels, head.to_template)


def pose_of(degrees, millimetres):
    return nib.affines.from_matvec(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), millimetres)


def scanned(brain, pose=None, grey=4.0, white=1.5, noise=0.1):
    """A PET on axis-aligned voxels of its own. `pose` takes T1w points to PET points."""
    pose = np.eye(4) if pose is None else pose
    uptake = smooth_mm(brain.gm.like(grey * brain.gm.data + white * brain.wm.data + 0.4 * (brain.t1w.data > 0)), 8)
    corner = nib.affines.apply_affine(pose, [0, -17, 5]) - [120, 120, 105]
    pet = resample(uptake, Grid((80, 80, 70), nib.affines.from_matvec(3 * np.eye(3), corner)), np.linalg.inv(pose))
    return pet.like(pet.data + np.random.default_rng(0).normal(0, noise, pet.data.shape).astype(np.float32))


def measured(pet, brain, reference="pons", is_fdg=True):
    uptake = process_pet(pet, brain, CEREBRA, reference, is_fdg)
    return uptake, regional_means(uptake.suvr, brain.labels, CEREBRA)


@pytest.fixture(scope="module")
def still(brain):
    return measured(scanned(brain), brain)[1]


def assert_same_pose(found, true):
    error = np.linalg.inv(true) @ found
    assert np.linalg.norm(error[:3, 3]) < 1
    assert np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()) < 1


@pytest.mark.parametrize("pose", [pose_of([20, 0, 0], [0, 0, -150]), pose_of([-11, 12, -12], [90, -90, 80])])
def test_the_pose_is_found_and_does_not_change_the_suvr(brain, still, pose):
    uptake, suvr = measured(scanned(brain, pose), brain)
    assert_same_pose(uptake.to_pet, pose)
    assert np.nanmedian(np.abs(suvr / still - 1)) < 0.01
    assert uptake.quality.passed


def test_the_brain_is_found_above_a_trunk_with_a_hot_bladder(brain):
    head = scanned(brain)
    trunk = np.zeros((80, 80, 200), np.float32)
    trunk[10:70, 20:60, :180], trunk[30:50, 30:50, 10:30] = 1, 60
    body = Volume(np.concatenate([trunk, head.data], axis=2), head.affine)
    assert_same_pose(measured(body, brain)[0].to_pet, pose_of([0, 0, 0], [0, 0, 600]))


def test_a_loss_is_found_on_its_own_side(brain, still):
    left, right = (NAMES.index(f"{side} inferior parietal") for side in ("Left", "Right"))
    pet = scanned(brain, grey=np.where(brain.labels.data == CEREBRA.regions[left].index, 2.8, 4))
    stored_right_to_left = Volume(pet.data[::-1], pet.affine @ nib.affines.from_matvec(np.diag([-1, 1, 1]), [79, 0, 0]))
    ratio = measured(stored_right_to_left, brain)[1] / still
    assert ratio[left] < 0.87
    assert ratio[right] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("reference", "millilitres"), [("pons", 10), ("cerebellum", 90), ("brain", 1150)])
def test_the_reference_region_has_an_suvr_of_one(brain, reference, millilitres):
    uptake, _ = measured(scanned(brain), brain, reference)
    mask = uptake.reference_mask
    assert resample(uptake.suvr, mask.grid).data[mask.data].mean() == pytest.approx(1, abs=1e-3)
    assert mask.data.sum() * mask.grid.voxel_mm3 / 1000 == pytest.approx(millilitres, rel=0.3)


def test_the_pons_lies_where_it_should():
    pons = pons_mask(CEREBRA)
    assert nib.affines.apply_affine(pons.affine, np.argwhere(pons.data).mean(axis=0)) == pytest.approx(
        [0, -27, -35], abs=3
    )


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda pet: pet.like(np.random.default_rng(0).random(pet.data.shape, np.float32)), "does not match"),
        (lambda pet: pet.like(-np.abs(pet.data)), "does not match"),
        (lambda pet: pet.like(pet.data[::-1]), "left and right"),
        (lambda pet: pet[0:80, 0:80, 27:70], "reference region"),
    ],
)
def test_a_bad_scan_fails_quality_control(brain, spoil, problem):
    assert problem in " ".join(measured(spoil(scanned(brain)), brain)[0].quality.problems)


def test_regions_out_of_view_have_no_value(brain):
    _, suvr = measured(scanned(brain)[0:80, 0:80, 27:70], brain, "brain")
    assert np.isnan(suvr[NAMES.index("Left cerebellum gray matter")])
    assert np.isfinite(suvr[NAMES.index("Left precuneus")])


@pytest.mark.parametrize("is_fdg", [True, False])
def test_an_amyloid_image_passes_only_when_it_was_asked_for(brain, is_fdg):
    uptake, _ = measured(scanned(brain, grey=2.0, white=3.5), brain, "cerebellum", is_fdg)
    assert_same_pose(uptake.to_pet, np.eye(4))
    assert ["look like FDG" in problem for problem in uptake.quality.problems] == [True] * is_fdg


def test_frames_are_realigned_before_they_are_weighted(brain):
    first = scanned(brain, noise=0)
    moved = resample(first, first.grid, pose_of([3, 0, 2], [0, 6, 3]))
    frames, weights = [first, moved.like(2 * moved.data)], np.array([0.25, 0.75])
    realigned, motion_mm = average_frames(frames, weights, realign=True)
    unaligned, _ = average_frames(frames, weights, realign=False)
    inside = first.data > 2
    np.testing.assert_allclose(unaligned.data, 0.25 * first.data + 1.5 * moved.data, atol=1e-5)
    errors = [np.abs(image.data[inside] / first.data[inside] - 1.75).mean() for image in (realigned, unaligned)]
    assert errors[0] < errors[1] / 4
    assert 6 < motion_mm < 9


@pytest.mark.parametrize("shape", [(2, 2, 2), (30, 30, 3), (30, 30, 30)])
def test_frames_without_a_head_are_still_averaged(shape):
    spot = np.zeros(shape, np.float32)
    spot[1, 1, 1] = 1
    average, _ = average_frames([Volume(spot, np.diag([2.0, 2, 2, 1]))] * 2, np.array([0.5, 0.5]), realign=True)
    np.testing.assert_allclose(average.data, spot, atol=1e-6)
