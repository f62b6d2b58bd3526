"""From a T1w image to tissue maps, a warp to the template and the modulated grey matter."""

from dataclasses import dataclass

import numpy as np

from bidsclf.imaging import normalization
from bidsclf.imaging.deformable import Stage, register_deformable, undeformed
from bidsclf.imaging.denoise import denoised, noise_level
from bidsclf.imaging.extraction import brain_share
from bidsclf.imaging.fields import invert
from bidsclf.imaging.frame import Box, Frame, box_around, normalised
from bidsclf.imaging.intensity import Levels, fit_intensities, sample_steps
from bidsclf.imaging.placement import METRIC_MARGIN_MM, Placement, place_head
from bidsclf.imaging.quality import Quality
from bidsclf.imaging.template import DURA_DEPTH_MM, Priors, Template
from bidsclf.imaging.tissues import tissue_fractions, tissue_scale
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume

_ROUGH_STAGES = (Stage(4.0, 15, 2.5, 0.8), Stage(3.0, 12, 1.8, 0.7))
DEBUG = {}


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Volumes lie on the scan's own grid, but for `modulated_gm`. `to_native` takes template points to the scan's.

    A stripped scan has no skull to measure: its `tiv_ml` is the volume of the brain mask.
    """

    corrected: Volume
    brain_mask: Volume
    gm: Volume
    wm: Volume
    csf: Volume
    to_native: Warp
    to_template: Warp
    modulated_gm: Volume
    stripped: bool
    tiv_ml: float
    quality: Quality


def process_t1w(scan: Volume, template: Template, denoise: bool = False) -> Anatomy:
    frame = Frame(scan.grid)
    head, scale = normalised(frame.upright(scan))
    placement = place_head(head, template)
    stripped = placement.skull_ml is None
    mask = template.within(METRIC_MARGIN_MM)
    brain_t1w = template.t1w.like(np.where(template.depth.data > -1, template.t1w.data, np.minimum(template.t1w.data, 0.2)))
    box = _brain_box(head, template, placement.matrix)
    rough = register_deformable(brain_t1w, head[box], template.within(3), undeformed(placement.matrix, template.grid), _ROUGH_STAGES)
    priors = template.priors_on(head[box].grid, invert(rough))
    steps = tuple(slice(None, None, step) for step in sample_steps(head[box].grid))
    model = fit_intensities(head[box], Priors(*(p[steps] for p in priors)))
    corrected = model.corrected(head)
    image = corrected[box]
    noise = noise_level(image.data, priors.wm > 0.95)
    if denoise:
        image = image.like(denoised(image.data, noise))
    tissue = tissue_scale(image, model.levels)
    share = brain_share(tissue, priors)
    moving = tissue.like(np.minimum(tissue.data, 2.3) * share / 2)
    fixed = template.t1w.like(np.minimum(tissue_scale(template.t1w.like(template.t1w.data / 0.89), Levels(0.28, 0.75)).data, 2.3) * template.brain_mask.data / 2)
    DEBUG.update(moving=moving, rough=rough, fixed=fixed, levels=model.levels, noise=noise, placement=placement, share=share, box=box, tissue=tissue)
    to_native = register_deformable(fixed, moving, mask, undeformed(placement.matrix, template.grid), normalization.STAGES)
    to_template = invert(to_native)
    priors = template.priors_on(tissue.grid, to_template, priors.depth > -10)
    inside = ((priors.depth > DURA_DEPTH_MM) | ((share > 0.5) & (tissue.data > 0.3) & (priors.depth > -4))) & ((image.data > 0) | (priors.depth > 3))
    gm, wm, csf = np.zeros((3, *inside.shape), np.float32)
    gm[inside], wm[inside] = tissue_fractions(tissue.data[inside], share[inside], Priors(*(p[inside] for p in priors)), model.levels)
    csf[inside] = np.maximum(1 - gm[inside] - wm[inside], 0)
    tiv = placement.skull_ml or float(inside.sum() * tissue.grid.voxel_mm3 / 1000)
    return Anatomy(
        frame.restored(corrected.data * np.float32(scale)),
        *(frame.restored(data, box) for data in (inside, gm, wm, csf)),
        to_native, to_template, normalization.modulate(tissue.like(gm), to_native), stripped, tiv,
        Quality({"affine_fit": placement.similarity}, []),
    )


def _brain_box(head: Volume, template: Template, matrix: np.ndarray) -> Box:
    mask = template.brain_mask.every(np.full(3, 4))
    to_scan = matrix @ mask.affine
    return box_around(head.grid, np.argwhere(mask.data) @ to_scan[:3, :3].T + to_scan[:3, 3], 10.0)


def adopt_tissues(corrected: Volume, mask: Volume, gm: Volume, wm: Volume, csf: Volume, template: Template) -> Anatomy:
    frame = Frame(corrected.grid)
    head, _ = normalised(frame.upright(corrected))
    placement = place_head(head, template)
    grey, white = frame.upright(gm), frame.upright(wm)
    fixed = template.gm.like(template.gm.data / 2 + template.wm.data)
    to_native = register_deformable(fixed, grey.like(grey.data / 2 + white.data), template.within(5), undeformed(placement.matrix, template.grid), normalization.STAGES)
    tiv = placement.skull_ml or float((mask.data > 0).sum() * mask.grid.voxel_mm3 / 1000)
    return Anatomy(corrected, mask.like(mask.data > 0), gm, wm, csf, to_native, invert(to_native), normalization.modulate(grey, to_native), placement.skull_ml is None, tiv, Quality({"affine_fit": placement.similarity}, []))
