"""Simulated FDG-PET, painted from manual labels with SciPy alone, so that it shares no code with what it tests."""

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

# Neuromorphometrics codes. In the cortex, even codes are on the right and odd ones on the left.
CORTEX = np.arange(100, 208)
UPTAKE = {
    4.0: [*CORTEX, 23, 30, 36, 37, 55, 56, 57, 58, 59, 60],
    3.3: [38, 39, 71, 72, 73],
    2.8: [31, 32, 47, 48, 75, 76],
    2.2: [35, 61, 62],
    1.2: [40, 41, 44, 45, 69],
}
LEFT_TEMPOROPARIETAL = [107, 155, 169, 195, 199]
FWHM_MM = 8.0
SHAPE, VOXEL_MM = (128, 128, 90), (2.0, 2.0, 2.4)


def paint(labels, rng, left_loss=0.0):
    """A blurred uptake image on the labels' grid, padded. Each region departs from its class by about 10%."""
    uptake = np.full(256, 0.2)
    for level, codes in UPTAKE.items():
        uptake[codes] = level
    uptake *= rng.normal(1, 0.1, 256)
    uptake[LEFT_TEMPOROPARIETAL] *= 1 - left_loss
    uptake[0] = 0
    spacing = nib.affines.voxel_sizes(labels.affine)
    painted = np.pad(uptake[np.asarray(labels.dataobj, int)].astype(np.float32), 12)
    affine = labels.affine @ nib.affines.from_matvec(np.eye(3), [-12] * 3)
    return nib.Nifti1Image(ndimage.gaussian_filter(painted, FWHM_MM / 2.355 / spacing), affine)


def centre_of(image):
    return nib.affines.apply_affine(image.affine, ndimage.center_of_mass(np.asarray(image.dataobj)))


def random_pose(centre, rng, millimetres, degrees):
    """T1w points to PET points: a turn about `centre` and a shift, of these sizes, in random directions."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    turn = Rotation.from_rotvec(np.radians(degrees) * axis).as_matrix()
    return nib.affines.from_matvec(turn, centre + millimetres * direction - turn @ centre)


def scan(painted, pose, rng, noise):
    """The image in a scanner whose view holds the moved head off centre. `noise` is an SD, as a share of cortex."""
    middle = nib.affines.apply_affine(pose, centre_of(painted)) + rng.uniform(-10, 10, 3)
    affine = nib.affines.from_matvec(np.diag(VOXEL_MM), middle - np.multiply(VOXEL_MM, SHAPE) / 2)
    to_painted = np.linalg.inv(pose @ painted.affine) @ affine
    values = ndimage.affine_transform(np.asarray(painted.dataobj), to_painted, output_shape=SHAPE, order=1)
    grain = ndimage.gaussian_filter(rng.standard_normal(SHAPE, np.float32), 0.5)
    cortex = np.percentile(values[values > 0.5], 90)
    return nib.Nifti1Image(values + noise * cortex * grain / grain.std(), affine)


def pose_error(found, true, centre):
    """Millimetres at the brain's centre, and degrees."""
    error = np.linalg.inv(true) @ found
    shift = np.linalg.norm(nib.affines.apply_affine(error, centre) - centre)
    return shift, np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude())
