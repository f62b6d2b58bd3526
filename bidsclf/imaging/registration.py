"""Register two images of the same contrast, such as two templates."""

from dataclasses import dataclass

import numpy as np

from bidsclf.imaging.deformable import Stage, register_deformable, undeformed
from bidsclf.imaging.fields import invert
from bidsclf.imaging.filters import smooth_mm
from bidsclf.imaging.frame import Frame, normalised
from bidsclf.imaging.pose import find_pose
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume

_STAGES = (Stage(6.0, 20), Stage(3.0, 25), Stage(2.0, 12))
_MARGIN_FWHM_MM = 8.0


@dataclass(frozen=True, eq=False)
class Registration:
    """`to_moving` takes fixed points to moving points, and so resamples the moving image onto the fixed one."""

    to_moving: Warp
    to_fixed: Warp


def register_images(fixed: Volume, moving: Volume) -> Registration:
    """Affine, then deformable, compared around what is bright in `fixed`. Strip `fixed` to compare brains only."""
    fixed, moving = (normalised(Frame(image.grid).upright(image))[0] for image in (fixed, moving))
    mask = fixed.like(smooth_mm(fixed.like((fixed.data > 0.2).astype(np.float32)), _MARGIN_FWHM_MM).data > 0.1)
    matrix, _ = find_pose(fixed, moving, mask)
    start = undeformed(matrix, fixed.grid.with_spacing(_STAGES[-1].spacing_mm))
    to_moving = register_deformable(fixed, moving, mask, start, _STAGES)
    return Registration(to_moving, invert(to_moving))
