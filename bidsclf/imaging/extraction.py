"""Tell brain from the dura, vessels, marrow and fat that lie around it and are as bright."""

import numpy as np

from bidsclf.imaging.priors import Priors
from bidsclf.imaging.volume import Volume
from bidsclf.runtime.compiled import fast_kernel

_REACH_MM = 8.0
_CLIMB_MM = 14.0
_DARK_COST = 3.0
_SAFE_DEPTH_MM = 9.0
_OUTER_LIMIT_MM = -4.0
_FAT = 2.9


def brain_share(tissue: Volume, priors: Priors) -> np.ndarray:
    """1 for brain, 0 for what is not, in an image that has CSF at 0, grey matter at 1 and white matter at 2.

    From white matter outwards a brain only gets darker, so anything that is reached by a long way, through CSF or by
    climbing again lies beyond the cortex.
    """
    seeds = (priors.depth > _SAFE_DEPTH_MM) | (
        (priors.depth > 2)
        & (((priors.wm > 0.3) & (tissue.data > 1.5)) | ((priors.gm > 0.85) & (tissue.data > 0.8)))
        & (tissue.data < _FAT)
    )
    distance = np.where(seeds, np.float32(0), np.float32(_REACH_MM))
    is_open = ~seeds & (priors.depth > _OUTER_LIMIT_MM)
    _spread(tissue.data, is_open, tissue.grid.spacing.astype(np.float32), distance)
    return np.clip((np.float32(_REACH_MM) - distance) / 2, 0, 1)


@fast_kernel
def _spread(tissue: np.ndarray, is_open: np.ndarray, spacing: np.ndarray, distance: np.ndarray) -> None:
    """Lower `distance` to the cheapest path from a seed, by sweeps in alternating directions."""
    nx, ny, nz = tissue.shape
    values, distances, flags = tissue.ravel(), distance.ravel(), is_open.ravel()
    voxels = np.array([n for n in range(ny * nz + nz + 1, (nx - 1) * ny * nz - nz - 1) if flags[n]], dtype=np.int64)
    offsets, lengths = np.empty(18, np.int64), np.empty(18, np.float32)
    count = 0
    for i in range(-1, 2):
        for j in range(-1, 2):
            for k in range(-1, 2):
                if 0 < abs(i) + abs(j) + abs(k) < 3:
                    offsets[count] = (i * ny + j) * nz + k
                    lengths[count] = np.sqrt((i * spacing[0]) ** 2 + (j * spacing[1]) ** 2 + (k * spacing[2]) ** 2)
                    count += 1
    for sweep in range(4):
        for index in range(voxels.size):
            n = voxels[index if sweep % 2 else voxels.size - 1 - index]
            best = distances[n]
            for way in range(18):
                source = np.uint64(n + offsets[way])
                darkness = min(max(1 - 2 * values[source], 0), 1)
                rise = max(values[n] - values[source], 0)
                best = min(best, distances[source] + lengths[way] * (1 + _DARK_COST * darkness) + _CLIMB_MM * rise)
            distances[n] = best
