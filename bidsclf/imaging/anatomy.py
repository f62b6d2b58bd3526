"""From a T1w image to tissue maps, a warp to the template and the modulated grey matter."""

from dataclasses import dataclass

import numpy as np

from bidsclf.imaging.anatomy_checks import check_anatomy
from bidsclf.imaging.fields import invert
from bidsclf.imaging.frame import Box, Frame, box_around, normalised
from bidsclf.imaging.normalization import brain_image_of_maps, modulate, warp_brain
from bidsclf.imaging.placement import Placement, place_head
from bidsclf.imaging.quality import Quality
from bidsclf.imaging.segmentation import Segmentation, segment
from bidsclf.imaging.template import Template
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid, Volume

_BOX_MARGIN_MM = 10.0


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


def process_t1w(scan: Volume, template: Template, denoise: bool = True) -> Anatomy:
    """Everything from a raw scan, whole head or stripped, in any axis order and on any intensity scale."""
    frame = Frame(scan.grid)
    head, scale = normalised(frame.upright(scan))
    placement = place_head(head, template)
    box = _brain_box(head.grid, template, placement.matrix)
    found, intensities = segment(head[box], template, placement.matrix, denoise)
    corrected = intensities.corrected(head)
    quality = check_anatomy(corrected[box], found, placement, template)
    csf = np.maximum(found.mask.data - found.gm.data - found.wm.data, 0)
    maps = [frame.restored(data, box) for data in (found.mask.data, found.gm.data, found.wm.data, csf)]
    np.multiply(corrected.data, scale, out=corrected.data)
    return _gathered([frame.restored(corrected.data), *maps], found, placement, quality)


def adopt_tissues(corrected: Volume, mask: Volume, gm: Volume, wm: Volume, csf: Volume, template: Template) -> Anatomy:
    """Keep another tool's corrected image, mask and tissue maps, which share one grid, and add the rest."""
    frame = Frame(corrected.grid)
    head, _ = normalised(frame.upright(corrected))
    placement = place_head(head, template)
    box = _brain_box(head.grid, template, placement.matrix)
    inside, grey, white = (frame.upright(volume)[box] for volume in (mask, gm, wm))
    to_native = warp_brain(brain_image_of_maps(grey, white), template, placement.matrix)
    found = Segmentation(inside, grey, white, to_native, invert(to_native))
    quality = check_anatomy(head[box], found, placement, template)
    return _gathered([corrected, mask, gm, wm, csf], found, placement, quality)


def _gathered(native: list[Volume], found: Segmentation, placement: Placement, quality: Quality) -> Anatomy:
    corrected, mask, gm, wm, csf = native
    return Anatomy(
        corrected,
        mask,
        gm,
        wm,
        csf,
        found.to_native,
        found.to_template,
        modulate(found.gm, found.to_native),
        stripped=placement.skull_ml is None,
        tiv_ml=found.mask.millilitres if placement.skull_ml is None else placement.skull_ml,
        quality=quality,
    )


def _brain_box(grid: Grid, template: Template, matrix: np.ndarray) -> Box:
    depth = template.depth.every(np.full(3, 4))
    return box_around(grid, Grid(depth.data.shape, matrix @ depth.affine).points(depth.data > 0), _BOX_MARGIN_MM)
