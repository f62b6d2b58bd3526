"""Where the head lies, whether it still has its skull, and how much that skull holds."""

from dataclasses import dataclass

import numpy as np

from bidsclf.imaging.affine import LinearProblem
from bidsclf.imaging.pose import find_pose
from bidsclf.imaging.resample import blurred_for, resample
from bidsclf.imaging.template import Template
from bidsclf.imaging.volume import Volume

METRIC_MARGIN_MM = 5.0
_SKULL_MM = (-16.0, -2.0)
_SCALP_MM = (-18.0, -8.0)


@dataclass(frozen=True, eq=False)
class Placement:
    """`matrix` takes template points to the scan's. `skull_ml` is None for a stripped scan."""

    matrix: np.ndarray
    similarity: float
    skull_ml: float | None


def place_head(scan: Volume, template: Template) -> Placement:
    coarse = blurred_for(scan, 3.0)
    matrix, similarity = find_pose(template.t1w, coarse, template.within(METRIC_MARGIN_MM))
    has_scalp = _has_scalp(coarse, template, matrix)
    return Placement(matrix, similarity, _skull_ml(coarse, template, matrix) if has_scalp else None)


def _shell(template: Template, depths: tuple[float, float]) -> Volume:
    return template.depth.like((template.depth.data > depths[0]) & (template.depth.data < depths[1]))


def _has_scalp(scan: Volume, template: Template, matrix: np.ndarray) -> bool:
    depth = template.depth.every(np.full(3, 4))
    values = resample(scan, depth.grid, matrix).data
    around = values[(depth.data > _SCALP_MM[0]) & (depth.data < _SCALP_MM[1])]
    return bool(np.median(around) > 0.1 * np.median(values[depth.data > 0]))


def _skull_ml(scan: Volume, template: Template, start: np.ndarray) -> float:
    """The template's intracranial volume, scaled by a fit to skull and scalp alone, which atrophy leaves in place."""
    matrix, _ = LinearProblem(template.t1w, scan, _shell(template, _SKULL_MM), 3.0).refine(start, rigid=False)
    return float(abs(np.linalg.det(matrix)) * np.count_nonzero(template.intracranial.data) * template.depth.grid.voxel_mm3 / 1000)
