"""Where the head lies, whether it still has its skull, and how much that skull holds."""

from dataclasses import dataclass

import numpy as np

from bidsclf.imaging.affine import LinearProblem
from bidsclf.imaging.pose import find_pose
from bidsclf.imaging.resample import blurred_for, resample
from bidsclf.imaging.template import Template
from bidsclf.imaging.volume import Volume

_MARGIN_MM = 5.0
_SKULL_MM = (-16.0, -2.0)
_SCALP_MM = (-18.0, -8.0)


@dataclass(frozen=True, eq=False)
class Placement:
    """`matrix` takes template points to the scan's. `skull_ml` is None for a stripped scan."""

    matrix: np.ndarray
    similarity: float
    skull_ml: float | None


def place_head(scan: Volume, template: Template) -> Placement:
    coarse, fixed = blurred_for(scan, 4.0), blurred_for(template.t1w, 4.0)
    depth = template.depth.every(np.full(3, 2))
    matrix, similarity = find_pose(fixed, coarse, depth.like(depth.data > -_MARGIN_MM))
    values = resample(coarse, depth.grid, matrix).data
    if np.median(values[_between(depth, _SCALP_MM).data]) <= 0.1 * np.median(values[depth.data > 0]):
        return Placement(matrix, similarity, None)
    # Atrophy leaves skull and scalp in place, so a fit to them alone scales the template's intracranial volume.
    to_skull, _ = LinearProblem(fixed, coarse, _between(depth, _SKULL_MM), 4.0).refine(matrix, rigid=False)
    return Placement(matrix, similarity, abs(float(np.linalg.det(to_skull))) * template.intracranial.millilitres)


def _between(depth: Volume, limits: tuple[float, float]) -> Volume:
    return depth.like((depth.data > limits[0]) & (depth.data < limits[1]))
