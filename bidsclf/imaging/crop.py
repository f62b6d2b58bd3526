"""Views of a volume that spare work: the part that matters, and the order in which memory holds it."""

import numpy as np

from bidsclf.imaging.volume import Volume


def occupied_box(mask: np.ndarray, margin_voxels: float | np.ndarray = 0) -> tuple[slice, ...]:
    """The smallest box that holds the true voxels of a 3D mask and a margin; all of it if none is true."""
    box = []
    for others, margin in zip(((1, 2), (0, 2), (0, 1)), np.broadcast_to(np.ceil(margin_voxels), 3), strict=True):
        occupied = np.asarray(mask.any(axis=others))
        start, stop = occupied.argmax() - margin, occupied.size - occupied[::-1].argmax() + margin
        box.append(slice(int(max(start, 0)), int(min(stop, occupied.size))))
    return tuple(box)


def in_memory_order(volume: Volume) -> Volume:
    return transposed(volume) if volume.data.flags.f_contiguous else volume


def transposed(volume: Volume) -> Volume:
    """The same voxels at the same places. It spares a copy between NIfTI's Fortran order and the kernels' C order."""
    return Volume(volume.data.T, volume.affine[:, [2, 1, 0, 3]])
