"""Lay an atlas on a person's brain."""

from itertools import product

import numpy as np

from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.resample import map_points, resample
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid, Volume

_PURE_GREY = 0.9
_REACH_MM = 2.0


def label_brain(atlas: Atlas, brain_mask: Volume, gm: Volume, to_template: Warp) -> Volume:
    """The atlas on the grid of `brain_mask` and `gm`, within the brain.

    Pure grey matter that falls just outside the grey regions joins the nearest one. No warp can close the template's
    temporal horn entirely, so without this a full hippocampus would lose its edge to the ventricle.
    """
    labels = resample(atlas.labels, gm.grid, to_template, nearest=True, where=brain_mask.data > 0)
    is_grey = np.zeros(int(atlas.labels.data.max()) + 1, bool)
    is_grey[[region.index for region in atlas.regions if region.is_grey and region.index < is_grey.size]] = True
    stray = (gm.data > _PURE_GREY) & (brain_mask.data > 0)
    stray[stray] = ~is_grey[labels.data[stray]]
    to_voxels = np.linalg.inv(atlas.labels.affine)
    voxels = np.rint(map_points(to_voxels @ to_template, gm.grid.points(stray))).astype(int)
    found, pending = labels.data[stray], np.arange(len(voxels))
    for offset in _nearest_first(atlas.labels.grid):
        there = atlas.labels.data[tuple(np.clip(voxels[pending] + offset, 0, np.array(atlas.labels.data.shape) - 1).T)]
        found[pending[is_grey[there]]] = there[is_grey[there]]
        pending = pending[~is_grey[there]]
    labels.data[stray] = found
    return labels


def _nearest_first(grid: Grid) -> np.ndarray:
    """Voxel offsets within reach. Ties go by place in the world and sideways last, so neither side is favoured."""
    offsets = np.array(
        list(product(*(range(-steps, steps + 1) for steps in (_REACH_MM / grid.spacing + 0.01).astype(int))))
    )
    x, y, z = np.round(grid.affine[:3, :3] @ offsets.T, 3)
    lengths = np.sqrt(x**2 + y**2 + z**2)
    order = np.lexsort((x, y, z, abs(x), lengths))
    return offsets[order[lengths[order] <= _REACH_MM + 0.01]]
