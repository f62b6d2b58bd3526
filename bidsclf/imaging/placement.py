"""Where the head lies, whether it still has its skull, and how much that skull holds."""

from dataclasses import dataclass

import numpy as np

from bidsclf.imaging.affine import LinearProblem
from bidsclf.imaging.normalization import coarse_template
from bidsclf.imaging.pose import find_pose
from bidsclf.imaging.resample import coarsened, resample
from bidsclf.imaging.template import Template
from bidsclf.imaging.volume import Volume

_MARGIN_MM = 5.0
_SKULL_MM = (-16.0, -2.0)
_FACE_CORNER_MM = (0.0, 5.0)
_SCALP_MM = (-18.0, -8.0)


@dataclass(frozen=True, eq=False)
class Placement:
    """`matrix` takes template points to the scan's. `skull_ml` is None for a stripped scan."""

    matrix: np.ndarray
    similarity: float
    skull_ml: float | None


def place_head(scan: Volume, template: Template) -> Placement:
    coarse = coarsened(scan)
    fixed, depth = coarse_template(template)
    matrix, similarity = find_pose(fixed, coarse, depth.like(depth.data > -_MARGIN_MM))
    values = resample(coarse, depth.grid, matrix).data
    if np.median(values[_between(depth, _SCALP_MM).data]) <= 0.1 * np.median(values[depth.data > 0]):
        return Placement(matrix, similarity, None)
    # Atrophy leaves skull and scalp in place, so a fit to them alone scales the template's intracranial volume.
    to_skull, _ = LinearProblem(fixed, coarse, _skull_mask(depth), 4.0).refine(matrix, rigid=False)
    return Placement(matrix, similarity, abs(float(np.linalg.det(to_skull))) * template.intracranial.millilitres)


def _skull_mask(depth: Volume) -> Volume:
    """Skull and scalp, without the face, which many datasets remove."""
    shell = _between(depth, _SKULL_MM)
    _, y, z = depth.grid.points(shell.data).T
    shell.data[shell.data.copy()] = (y < _FACE_CORNER_MM[0]) | (z > _FACE_CORNER_MM[1])
    return shell


def _between(depth: Volume, limits: tuple[float, float]) -> Volume:
    return depth.like((depth.data > limits[0]) & (depth.data < limits[1]))
