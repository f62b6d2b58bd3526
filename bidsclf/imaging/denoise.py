"""Non-local means over each voxel's nearest neighbours."""

from itertools import product

import numpy as np

from bidsclf.imaging.filters import convolve
from bidsclf.runtime.compiled import fast_kernel

_PATCH = (np.full(2, 1 / 3, np.float32),) * 3
_HALF_OF_THE_NEIGHBOURS = [offset for offset in product((-1, 0, 1), repeat=3) if offset > (0, 0, 0)]


def noise_level(image: np.ndarray, where: np.ndarray) -> float:
    """The noise's standard deviation, from how far the voxels of `where` stand from their six neighbours."""
    centres = np.flatnonzero(where)[:: max(int(where.sum()) // 100_000, 1)]
    if not centres.size:
        return 0.0
    strides = np.array([image.shape[1] * image.shape[2], image.shape[2], 1])
    around = image.ravel().take(centres + np.concatenate([strides, -strides])[:, None], mode="clip").mean(axis=0)
    return float(1.4826 * np.sqrt(6 / 7) * np.median(abs(image.ravel()[centres] - around)))


def denoised(image: np.ndarray, noise: float) -> np.ndarray:
    """Average each voxel with those neighbours whose surroundings match its own to within the noise."""
    values = image.ravel()
    total, weight = values.copy(), np.ones_like(values)
    squares, mismatch = np.zeros_like(image), np.empty_like(image)
    for offset in _HALF_OF_THE_NEIGHBOURS:
        shift = int(np.dot(offset, (image.shape[1] * image.shape[2], image.shape[2], 1)))
        ahead = squares.ravel()[:-shift]
        np.square(np.subtract(values[shift:], values[:-shift], out=ahead), out=ahead)
        likeness = convolve(squares, _PATCH, mismatch).ravel()
        _to_likeness(likeness, np.float32(1 / max(2 * noise**2, 1e-12)))
        _gather(total[:-shift], weight[:-shift], values[shift:], likeness)
        _gather(total[shift:], weight[shift:], values[:-shift], likeness)
    return np.divide(total, weight, out=total).reshape(image.shape)


@fast_kernel
def _to_likeness(mismatch: np.ndarray, scale: float) -> None:
    # Pure noise gives a scaled mismatch of 1; the weight is gone at 3.
    for n in range(mismatch.size):
        fall = min(max(np.float32(1.5) - np.float32(0.5) * scale * mismatch[n], np.float32(0)), np.float32(1))
        mismatch[n] = fall * fall


@fast_kernel
def _gather(total: np.ndarray, weight: np.ndarray, values: np.ndarray, likeness: np.ndarray) -> None:
    for n in range(total.size):
        total[n] += likeness[n] * values[n]
        weight[n] += likeness[n]
