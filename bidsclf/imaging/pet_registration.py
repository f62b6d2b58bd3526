"""Rigid registration of a PET to the same person's T1w, without trusting the headers.

The PET is compared with a picture of what it should look like: the T1w's tissue maps, blurred as a scanner blurs, each
weighted by the uptake that fits this PET best. The two then share a contrast, whatever the tracer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from bidsclf.imaging.affine import LinearProblem
from bidsclf.imaging.filters import smooth, smooth_mm
from bidsclf.imaging.resample import blurred_for, resample, shrink
from bidsclf.imaging.transforms import rotation, translation
from bidsclf.imaging.volume import Grid, Volume

_MODEL_MM = 2.0
_SCANNER_FWHM_MM = 7.0
_SEARCH_MM = 8.0
_SPACINGS_MM = (5.0, 3.0)
_BRAIN_MM3 = 1e6
_PITCHES = np.radians([-50, -25, 0, 25, 50])
_ROLLS_AND_YAWS = np.radians([-22, 0, 22])
_CANDIDATES = 6
# Uptake in grey matter, white matter and scalp, as a first guess. Amyloid and tau tracers bind to white matter as well.
FDG_CONTRAST, EVEN_CONTRAST = (1.0, 0.3, 0.0), (0.7, 1.0, 0.0)


@dataclass(frozen=True)
class Alignment:
    """`to_pet` takes T1w points to PET points. `fit` is the local correlation of the PET with its model.

    `mirrored_fit` is the best that the PET's mirror image reaches. No brain is symmetric, so it should be lower.
    """

    to_pet: np.ndarray
    fit: float = 0.0
    mirrored_fit: float = 0.0
    grey_uptake: float = 0.0
    white_uptake: float = 0.0


@dataclass(frozen=True)
class TissueModel:
    """`parts` holds blurred GM, WM and scalp on its last axis. `near_brain` is where PET and model are compared."""

    parts: np.ndarray
    near_brain: Volume

    @classmethod
    def of(cls, t1w: Volume, gm: Volume, wm: Volume) -> "TissueModel":
        """The three share a grid that reaches a little beyond the brain."""
        grid = gm.grid.with_spacing(_MODEL_MM)
        t1w, gm, wm = (shrink(volume, grid) for volume in (t1w, gm, wm))
        brain = gm.like(gm.data + wm.data)
        scalp = (t1w.data > 0.3 * np.average(t1w.data, weights=wm.data + 1e-9)) * np.clip(1 - 2 * brain.data, 0, 1)
        parts = [smooth_mm(gm.like(part), _SCANNER_FWHM_MM).data for part in (gm.data, wm.data, scalp)]
        return cls(np.stack(parts, axis=-1), gm.like(smooth_mm(brain, 12.0).data > 0.08))

    def image(self, uptake: Sequence[float] | np.ndarray) -> Volume:
        return self.near_brain.like(self.parts @ np.array(uptake, np.float32))


def register_pet(pet: Volume, model: TissueModel, guess: Sequence[float], mirror: np.ndarray) -> Alignment:
    """`guess` is the uptake to search with. `mirror` (4, 4) reflects T1w points in the brain's midplane."""
    view, grid = field_of_view(pet), model.near_brain.grid
    pet = blurred_for(pet.like(pet.data / np.abs(pet.data).max()), _MODEL_MM)
    pose = _search(model.image(guess), clipped_to_brain_level(pet), model.near_brain)
    for spacing in _SPACINGS_MM:
        # Near the scanner's edge the image fades whatever the anatomy, and would pull the brain inward.
        compared = model.near_brain.data & (smooth_mm(resample(view, grid, pose), 6.0).data > 0.95)
        if np.count_nonzero(compared) * grid.voxel_mm3 < 0.05 * _BRAIN_MM3:
            return Alignment(pose)
        uptake = _uptake(model.parts[compared], resample(pet, grid, pose, where=compared).data[compared])
        problem = LinearProblem(model.image(uptake), pet, Volume(compared, grid.affine), spacing)
        pose, fit = problem.refine(pose, rigid=True)
    _, mirrored_fit = problem.refine(pose @ mirror, rigid=True)
    return Alignment(pose, fit, mirrored_fit, float(uptake[0]), float(uptake[1]))


def field_of_view(pet: Volume) -> Volume:
    """1 where the scanner measured. Converters pad with zeros, and a lone zero is only noise."""
    return pet.like((smooth(pet.data != 0, 1.0) > 0.4).astype(np.float32))


def clipped_to_brain_level(pet: Volume) -> Volume:
    """In 0..1, cut a little above the hottest third of a litre, so that a bladder cannot outweigh the cortex."""
    values = pet.data[pet.data > 0]
    hottest = min(int(_BRAIN_MM3 / 3 / pet.grid.voxel_mm3), values.size // 2) + 1
    level = np.partition(values, -hottest)[-hottest] if values.size else 1.0
    return pet.like(np.clip(pet.data / level, 0, 1.5) / np.float32(1.5))


def _search(model: Volume, pet: Volume, mask: Volume) -> np.ndarray:
    """Find the brain anywhere in the image, then try turns about its centre."""
    model, pet = blurred_for(model, _SEARCH_MM / 2), blurred_for(pet, _SEARCH_MM / 2)
    centre = mask.grid.points(mask.data).mean(axis=0)
    target = centre + _best_shift(model, pet)
    problem = LinearProblem(model, pet, mask, _SEARCH_MM)
    turns = (rotation(*angles) for angles in product(_PITCHES, _ROLLS_AND_YAWS, _ROLLS_AND_YAWS))
    poses = sorted((translation(target) @ turn @ translation(-centre) for turn in turns), key=problem.similarity)
    refined = [problem.refine(pose, rigid=True, iterations=25) for pose in poses[-_CANDIDATES:]]
    return max(refined, key=lambda found: found[1])[0]


def _best_shift(model: Volume, pet: Volume) -> np.ndarray:
    """The translation at which the model and its dark surroundings correlate best with the PET."""
    model, pet = (shrink(volume, _upright_grid(volume.grid)) for volume in (model, pet))
    window = smooth_mm(model, 30.0).data > 0.03 * model.data.max()
    shape, axes = tuple(np.add(pet.data.shape, window.shape) - 1), (0, 1, 2)

    def slide(kernel: np.ndarray, image: np.ndarray) -> np.ndarray:
        spectra = [np.fft.rfftn(array.astype(float), shape, axes) for array in (np.flip(kernel), image)]
        return np.fft.irfftn(spectra[0] * spectra[1], shape, axes)

    covariance = slide(window * (model.data - np.average(model.data, weights=window + 1e-9)), pet.data)
    variance = slide(window, pet.data**2) - slide(window, pet.data) ** 2 / max(window.sum(), 1)
    # The floor keeps faint noise that happens to have the right shape from winning.
    best = np.unravel_index((covariance / np.sqrt(np.abs(variance) + 0.02 * variance.max() + 1e-30)).argmax(), shape)
    return pet.affine[:3, 3] - model.affine[:3, 3] + _SEARCH_MM * (np.subtract(best, window.shape) + 1)


def _upright_grid(grid: Grid) -> Grid:
    """A coarse grid along the world's axes that holds `grid` with a margin."""
    corners = np.array(list(product(*((0, size - 1) for size in grid.shape), [1]))) @ grid.affine[:3].T
    low, high = corners.min(axis=0) - 2 * _SEARCH_MM, corners.max(axis=0) + 2 * _SEARCH_MM
    shape = np.ceil((high - low) / _SEARCH_MM).astype(int) + 1
    return Grid(tuple(map(int, shape)), translation(low) @ np.diag([_SEARCH_MM] * 3 + [1]))


def _uptake(parts: np.ndarray, pet: np.ndarray) -> np.ndarray:
    """The least-squares weight of each part, beside a constant for scatter and CSF."""
    design = np.column_stack([parts, np.ones(len(parts))])
    return np.linalg.lstsq(design.T @ design, design.T @ pet, rcond=1e-8)[0][:-1].astype(np.float32)
