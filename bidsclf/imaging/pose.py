"""Find a head in a scan without trusting the header's origin or angles."""

from itertools import product

import numpy as np

from bidsclf.imaging.affine import LinearProblem
from bidsclf.imaging.resample import blurred_for, coarsened
from bidsclf.imaging.transforms import rotation, translation
from bidsclf.imaging.volume import Volume

_PITCHES = np.radians([-50, -33, -17, 0, 17, 33, 50])
_ROLLS_AND_YAWS = np.radians([-25, 0, 25])
_SHIFTS_MM = np.array(list(product([0], [-14, 0, 14], [-14, 0, 14, 28])))
# The template's brain is about this much larger, along each axis, than an average one.
_TYPICAL_SCALE = np.diag([0.93, 0.93, 0.9, 1])
_CRANIUM_HEIGHT_MM = 140
_CANDIDATES = 5


def find_pose(fixed: Volume, moving: Volume, mask: Volume) -> tuple[np.ndarray, float]:
    """The affine that takes a template's points to the scan's, comparing within `mask`, and its similarity."""
    fixed, moving = coarsened(fixed), coarsened(moving)
    rough = LinearProblem(fixed, moving, mask, 10.0)
    origin, target = _cranium_centre(mask), _cranium_centre(moving)
    best_per_turn = []
    for angles in product(_PITCHES, _ROLLS_AND_YAWS, _ROLLS_AND_YAWS):
        turn = rotation(*angles) @ _TYPICAL_SCALE @ translation(-origin)
        poses = [translation(target + shift) @ turn for shift in _SHIFTS_MM]
        best_per_turn.append(max(((rough.similarity(pose), pose) for pose in poses), key=lambda scored: scored[0]))
    best_per_turn.sort(key=lambda scored: -scored[0])
    refined = [rough.refine(pose, rigid=True, iterations=15) for _, pose in best_per_turn[:_CANDIDATES]]
    pose, _ = rough.refine(max(refined, key=lambda found: found[1])[0], rigid=False)
    return LinearProblem(fixed, moving, mask, 5.0).refine(pose, rigid=False)


def _cranium_centre(volume: Volume) -> np.ndarray:
    """The centre of the top of what is bright, so that a neck and shoulders do not count."""
    coarse = blurred_for(volume, 8.0)
    bright = coarse.data > 0.3 * np.average(coarse.data, weights=coarse.data > coarse.data.mean())
    points = coarse.grid.points(bright)
    return np.asarray(points[points[:, 2] > np.percentile(points[:, 2], 99.8) - _CRANIUM_HEIGHT_MM].mean(axis=0))
