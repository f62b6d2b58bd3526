"""How alike two images are at a set of points. A measure gives its value and its slope by each moving value."""

import numpy as np

from bidsclf.runtime.compiled import fast_kernel

_PATCH_MM = 45.0
_BINS = 32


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
        return _patch_correlation(self._fixed, moving, self._patches, self._counts)


class MutualInformation:
    """Mutual information in nats, for images whose contrasts differ. `moving_image` sets the range of its bins."""

    def __init__(self, fixed: np.ndarray, moving_image: np.ndarray) -> None:
        low, high = np.percentile(fixed, [0.5, 99.5])
        self._fixed_bins = np.clip((fixed - low) / max(high - low, 1e-30) * _BINS, 0, _BINS - 1).astype(np.int64)
        self._moving_top = max(float(np.percentile(moving_image, 99.9)), 1e-30)

    def __call__(self, moving: np.ndarray) -> tuple[float, np.ndarray]:
        return _mutual_information(self._fixed_bins, moving, (_BINS - 1) / self._moving_top)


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


@fast_kernel
def _spline_window(value: float, scale: float) -> tuple[int, float]:
    position = min(max(value * scale, 0.0), _BINS - 1.0)
    nearest = int(position + 0.5)
    return nearest, position - nearest


@fast_kernel
def _mutual_information(fixed_bins: np.ndarray, moving: np.ndarray, scale: float) -> tuple[float, np.ndarray]:
    # Each moving value is spread over three bins by a quadratic spline, which makes the measure differentiable.
    joint = np.zeros((_BINS, _BINS + 2))
    fixed_totals, moving_totals = np.zeros(_BINS), np.zeros(_BINS + 2)
    for n in range(moving.size):
        first, t = _spline_window(moving[n], scale)
        fixed_totals[fixed_bins[n]] += 1
        for offset, weight in enumerate((0.5 * (0.5 - t) ** 2, 0.75 - t * t, 0.5 * (0.5 + t) ** 2)):
            joint[fixed_bins[n], first + offset] += weight
            moving_totals[first + offset] += weight
    information = 0.0
    log_ratio = np.zeros((_BINS, _BINS + 2))
    for a in range(_BINS):
        for b in range(_BINS + 2):
            if joint[a, b] > 0:
                log_ratio[a, b] = np.log(joint[a, b] * moving.size / (fixed_totals[a] * moving_totals[b]))
                information += joint[a, b] * log_ratio[a, b] / moving.size
    slope = np.zeros(moving.size, np.float32)
    for n in range(moving.size):
        if 0 < moving[n] * scale < _BINS - 1:
            b, t = _spline_window(moving[n], scale)
            a = fixed_bins[n]
            rise = (t - 0.5) * log_ratio[a, b] - 2 * t * log_ratio[a, b + 1] + (t + 0.5) * log_ratio[a, b + 2]
            slope[n] = rise * scale / moving.size
    return information, slope
