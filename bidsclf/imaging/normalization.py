"""Warp a person's tissues to a template, and carry grey matter there without changing its amount."""

import numpy as np

from bidsclf.imaging.deformable import Stage, register_deformable
from bidsclf.imaging.fields import local_jacobian, regrid
from bidsclf.imaging.resample import resample
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume

STAGES = (Stage(6.0, 20), Stage(3.0, 30), Stage(1.5, 12))


def modulate(fractions: Volume, to_native: Warp) -> Volume:
    """A tissue map on the warp's grid, scaled by the local change of volume."""
    jacobian = local_jacobian(to_native.displacement) * np.float32(abs(np.linalg.det(to_native.linear)))
    carried = resample(fractions, to_native.grid, to_native)
    return carried.like(carried.data * np.maximum(jacobian, 0))
