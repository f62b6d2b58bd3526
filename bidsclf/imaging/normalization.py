"""Warp a person to the template, and carry grey matter there without changing its amount."""

from functools import cache

import numpy as np

from bidsclf.imaging.deformable import Stage, refine_within, register_deformable, undeformed
from bidsclf.imaging.fields import local_jacobian, regrid
from bidsclf.imaging.frame import box_around
from bidsclf.imaging.intensity import Levels
from bidsclf.imaging.resample import coarsened, resample
from bidsclf.imaging.template import Template
from bidsclf.imaging.tissues import tissue_scale
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume

_COARSE_STAGES = (
    Stage(6.0, 20, step_sigma=2.0, field_sigma=0.55, window_radius=3, noise=0.08),
    Stage(3.0, 25, step_sigma=1.6, field_sigma=0.55, window_radius=3, noise=0.12),
)
_FINE_STAGE = Stage(1.5, 12, step_sigma=1.2, field_sigma=0.52, noise=0.12)
# The nuclei and medial temporal lobes are sharp in the template and alike in everyone, so they bear a smaller window.
_CENTRE_STAGE = Stage(1.5, 10, step_sigma=1.5, field_sigma=0.42, window_radius=1, noise=0.06, symmetric=False)
_CENTRE_CORNERS_MM = np.array([[-38, -42, -32], [38, 26, 26]])
# Stiff, because the scalp is still there and a supple warp would take it for cortex.
_HEAD_STAGES = (Stage(4.0, 15, step_sigma=2.5, field_sigma=0.8), Stage(3.0, 12, step_sigma=1.8, field_sigma=0.7))
_HEAD_MARGIN_MM, _TISSUE_MARGIN_MM = 3.0, 5.0
_TEMPLATE_WHITE, _TEMPLATE_BONE, _TEMPLATE_LEVELS = 0.89, 0.2, Levels(csf=0.28, gm=0.75)
_BRIGHTEST_TISSUE = 2.3


def warp_head(head: Volume, template: Template, matrix: np.ndarray) -> Warp:
    """A rough warp from template points to those of an uncorrected scan, with or without its skull."""
    t1w, depth = coarse_template(template)
    fixed = t1w.like(np.where(depth.data > -1, t1w.data, np.minimum(t1w.data, _TEMPLATE_BONE)))
    start = undeformed(matrix, template.grid.with_spacing(_HEAD_STAGES[-1].spacing_mm))
    return register_deformable(fixed, coarsened(head), depth.like(depth.data > -_HEAD_MARGIN_MM), start, _HEAD_STAGES)


def warp_brain(brain: Volume, template: Template, matrix: np.ndarray) -> Warp:
    """The full warp from template points to those of a `brain_image`."""
    fixed, depth = template_brain(template), coarse_template(template)[1]
    mask = depth.like(depth.data > -_TISSUE_MARGIN_MM)
    coarse = register_deformable(fixed, coarsened(brain), mask, undeformed(matrix, template.grid), _COARSE_STAGES)
    return refine_warp(fixed, brain, mask, regrid(coarse, template.grid))


def refine_warp(fixed: Volume, brain: Volume, mask: Volume, start: Warp) -> Warp:
    """The stages at full resolution, for a fixed `brain_image` in standard space."""
    warp = register_deformable(fixed, brain, mask, start, [_FINE_STAGE])
    return refine_within(box_around(warp.grid, _CENTRE_CORNERS_MM, 6.0), fixed, brain, mask, warp, _CENTRE_STAGE)


def brain_image(tissue: Volume, brain_share: np.ndarray) -> Volume:
    """What is registered: 0 for CSF and all that is not brain, 0.5 for grey matter and 1 for white."""
    data = np.minimum(tissue.data, _BRIGHTEST_TISSUE)
    data *= brain_share
    data /= 2
    return tissue.like(data)


def brain_image_of_maps(gm: Volume, wm: Volume) -> Volume:
    return gm.like(gm.data / 2 + wm.data)


@cache
def coarse_template(template: Template) -> tuple[Volume, Volume]:
    """The template's T1w and depth on a coarse grid."""
    t1w = coarsened(template.t1w)
    return t1w, resample(template.depth, t1w.grid)


@cache
def template_brain(template: Template) -> Volume:
    """The template as a `brain_image`, on its output grid."""
    t1w = resample(template.t1w, template.grid)
    tissue = tissue_scale(t1w.like(t1w.data / _TEMPLATE_WHITE), _TEMPLATE_LEVELS)
    return brain_image(tissue, resample(template.brain_mask, template.grid).data)


def volume_change(to_native: Warp) -> np.ndarray:
    """The Jacobian determinant on the warp's grid: native volume per template volume."""
    return local_jacobian(to_native.displacement) * np.float32(abs(np.linalg.det(to_native.linear)))


def modulate(fractions: Volume, to_native: Warp) -> Volume:
    """A tissue map on the warp's grid, scaled by the local change of volume so that it holds the same amount."""
    carried = resample(fractions, to_native.grid, to_native)
    np.multiply(carried.data, np.maximum(volume_change(to_native), 0), out=carried.data)
    # Sampling at points gains or loses a few parts in a thousand.
    return carried.like(carried.data * np.float32(fractions.millilitres / max(carried.millilitres, 1e-9)))
