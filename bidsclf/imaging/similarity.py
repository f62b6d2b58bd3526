"""How alike two images are at a set of points."""

import numpy as np

from bidsclf.runtime.compiled import fast_kernel

_PATCH_MM = 45.0


class PatchCorrelation:
    """The mean correlation over cubes of a few centimetres, within which a bias field is almost constant."""

    def __init__(self, fixed: np.ndarray, points: np.ndarray) -> None:
        cubes = np.round((points - points.mean(axis=0)) / _PATCH_MM).astype(np.int64) + 512
        self._patches = np.unique(cubes @ [1 << 20, 1 << 10, 1], return_inverse=True)[1]
        self._counts = np.bincount(self._patches).astype(float)
        centred = fixed - (np.bincount(self._patches, fixed) / self._counts)[self._patches]
        variance = np.bincount(self._patches, centred**2) / self._counts
        self._fixed = (centred / np.sqrt(variance + 1e-3 * variance.mean() + 1e-30)[self._patches]).astype(np.float32)

    def __call__(self, moving: np.ndarray) -> tuple[float, np.ndarray]:
        """The similarity, and its slope by each moving value."""
        return _patch_correlation(self._fixed, moving, self._patches, self._counts)


@fast_kernel
def _patch_correlation(
    fixed: np.ndarray, moving: np.ndarray, patches: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray]:
    sums = np.zeros((counts.size, 3))
    for n in range(moving.size):
        value = np.float64(moving[n])
        sums[patches[n], 0] += value
        sums[patches[n], 1] += value * value
        sums[patches[n], 2] += value * fixed[n]
    # The floor keeps a blank patch from dividing by zero.
    floor = 1e-4 * sums[:, 1].sum() / moving.size + 1e-30
    similarity = 0.0
    for patch in range(counts.size):
        mean, covariance = sums[patch, 0] / counts[patch], sums[patch, 2] / counts[patch]
        variance = max(sums[patch, 1] / counts[patch] - mean * mean, 0.0) + floor
        weight = 1 / (np.sqrt(variance) * moving.size)
        similarity += counts[patch] * covariance * weight
        sums[patch, 0], sums[patch, 1], sums[patch, 2] = mean, covariance / variance, weight
    slope = np.empty(moving.size, np.float32)
    for n in range(moving.size):
        patch = patches[n]
        slope[n] = sums[patch, 2] * (fixed[n] - sums[patch, 1] * (moving[n] - sums[patch, 0]))
    return similarity, slope
