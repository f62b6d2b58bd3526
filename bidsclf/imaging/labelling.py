"""Lay an atlas on a person's brain, and measure the grey matter in its regions."""

from itertools import product

import numpy as np

from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.resample import map_points
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.runtime.compiled import fast_kernel, inline_kernel

# A place in the template is 0 in no region, 1 in one such as a ventricle, and 2 in a grey region.
_GREY_REGION = 2
# The grey fraction above which a voxel leaves place 0, and place 1.
_GREY_TO_LEAVE = (0.4, 0.9)
_REACH_MM = 2.0
# The points of Gauss's rule for a cube, in voxels from its centre.
_WITHIN_VOXEL = np.array(list(product((-1, 1), repeat=3))) / np.sqrt(12)


class BrainRegions:
    """The regions of an atlas within a person's brain.

    Grey matter that falls just outside the grey regions joins the nearest one. No warp fits every gyrus or closes the
    template's temporal horn, so without this a full hippocampus would lose its edge to the ventricle. An atlas that
    covers only part of the grey matter must not grow into the rest, so a `guide` that covers it all says where to go.
    """

    def __init__(self, atlas: Atlas, guide: Atlas, brain_mask: Volume, gm: Volume, to_template: Warp) -> None:
        self._atlas, self._grid, self._inside = atlas, gm.grid, brain_mask.data > 0
        self._fractions = gm.data[self._inside]
        self._lowest_place = np.add(*(self._fractions > limit for limit in _GREY_TO_LEAVE), dtype=np.uint8)
        to_guide = np.linalg.inv(guide.labels.affine) @ to_template
        self._points = np.ascontiguousarray(map_points(to_guide, gm.grid.points(self._inside)))
        self._voxel_edges = (to_guide.linear @ gm.affine)[:3, :3]
        self._maps = (
            np.add(guide.labels.data > 0, guide.grey_mask, dtype=np.uint8, order="C"),
            _nearest_first(guide.labels.grid),
            np.linalg.inv(atlas.labels.affine) @ guide.labels.affine,
            np.ascontiguousarray(atlas.labels.data, np.int32),
        )

    def labels(self) -> Volume:
        """The region at each voxel's centre."""
        labels = np.zeros(self._grid.shape, self._atlas.labels.data.dtype)
        labels[self._inside] = _regions_at(self._points, np.zeros(3), self._lowest_place, *self._maps)
        return Volume(labels, self._grid.affine)

    def grey_volumes(self) -> np.ndarray:
        """Cubic millimetres for each of the atlas's regions.

        A voxel on a border is shared out. Giving all of it to one side makes a volume depend on how the head lay.
        """
        indices, is_grey = [region.index for region in self._atlas.regions], self._fractions > 0
        points, lowest, fractions = self._points[is_grey], self._lowest_place[is_grey], self._fractions[is_grey]
        sums = [
            np.bincount(_regions_at(points, shift, lowest, *self._maps), fractions, max(indices) + 1)
            for shift in _WITHIN_VOXEL @ self._voxel_edges.T
        ]
        return np.mean([each[indices] for each in sums], axis=0) * self._grid.voxel_mm3


def _nearest_first(grid: Grid) -> np.ndarray:
    """Voxel offsets within reach. Ties go by place in the world and sideways last, so neither side is favoured."""
    offsets = np.array(
        list(product(*(range(-steps, steps + 1) for steps in (_REACH_MM / grid.spacing + 0.01).astype(int))))
    )
    x, y, z = np.round(grid.affine[:3, :3] @ offsets.T, 3)
    lengths = np.sqrt(x**2 + y**2 + z**2)
    order = np.lexsort((x, y, z, abs(x), lengths))
    return offsets[order[lengths[order] <= _REACH_MM + 0.01]]


@fast_kernel
def _regions_at(
    points: np.ndarray,
    shift: np.ndarray,
    lowest_place: np.ndarray,
    places: np.ndarray,
    nearby: np.ndarray,
    to_atlas: np.ndarray,
    labels: np.ndarray,
) -> np.ndarray:
    """The labels at shifted points, which are in voxels of `places`. A point on too low a place moves to a grey one."""
    found = np.empty(len(points), np.intp)
    for n in range(len(points)):
        x, y, z = points[n, 0] + shift[0], points[n, 1] + shift[1], points[n, 2] + shift[2]
        if _nearest(places, x, y, z) < lowest_place[n]:
            for way in range(1, len(nearby)):
                i, j, k = x + nearby[way, 0], y + nearby[way, 1], z + nearby[way, 2]
                if _nearest(places, i, j, k) == _GREY_REGION:
                    x, y, z = np.rint(i), np.rint(j), np.rint(k)
                    break
        found[n] = _nearest(
            labels,
            to_atlas[0, 0] * x + to_atlas[0, 1] * y + to_atlas[0, 2] * z + to_atlas[0, 3],
            to_atlas[1, 0] * x + to_atlas[1, 1] * y + to_atlas[1, 2] * z + to_atlas[1, 3],
            to_atlas[2, 0] * x + to_atlas[2, 1] * y + to_atlas[2, 2] * z + to_atlas[2, 3],
        )
    return found


@inline_kernel
def _nearest(values: np.ndarray, x: float, y: float, z: float) -> int:
    i, j, k = int(np.rint(x)), int(np.rint(y)), int(np.rint(z))
    if 0 <= i < values.shape[0] and 0 <= j < values.shape[1] and 0 <= k < values.shape[2]:
        return int(values[i, j, k])
    return 0
