"""Separable smoothing in float32. Edges repeat their last voxel."""

import numpy as np

from bidsclf.imaging.volume import Volume
from bidsclf.runtime.compiled import fast_kernel

FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))


def smooth(array: np.ndarray, sigma_voxels: float | np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Gaussian smoothing of a finite 3D array, with one sigma or one per axis. `out` must not be `array`."""
    x, y, z = (gaussian_taps(sigma) for sigma in np.broadcast_to(sigma_voxels, 3))
    return convolve(array, (x, y, z), out)


def smooth_mm(volume: Volume, fwhm_mm: float) -> Volume:
    return volume.like(smooth(volume.data, fwhm_mm / FWHM_PER_SIGMA / volume.grid.spacing))


def gaussian_taps(sigma: float) -> np.ndarray:
    """The centre and one side of a Gaussian that is cut at three sigma."""
    taps = np.exp(-0.5 * (np.arange(int(3 * sigma + 0.5) + 1) / max(sigma, 1e-6)) ** 2)
    return (taps / (2 * taps.sum() - taps[0])).astype(np.float32)


def convolve(array: np.ndarray, taps: tuple[np.ndarray, ...], out: np.ndarray | None = None) -> np.ndarray:
    """Filter each axis with a symmetric kernel, given as its centre and one side."""
    if out is None:
        out = np.empty(array.shape, np.float32)
    _convolve(np.require(array, np.float32, ("C", "W")), *taps, out)
    return out


@fast_kernel
def _scale(out: np.ndarray, values: np.ndarray, weight: float) -> None:
    for n in range(out.size):
        out[n] = weight * values[n]


@fast_kernel
def _add_pair(out: np.ndarray, before: np.ndarray, after: np.ndarray, weight: float) -> None:
    for n in range(out.size):
        out[n] += weight * (before[n] + after[n])


@fast_kernel
def _filter_flat(out: np.ndarray, source: np.ndarray, stride: int, taps: np.ndarray) -> None:
    centre = (taps.size - 1) * stride
    _scale(out, source[centre:], taps[0])
    for tap in range(1, taps.size):
        _add_pair(out, source[centre - tap * stride :], source[centre + tap * stride :], taps[tap])


@fast_kernel
def _convolve(source: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray, out: np.ndarray) -> None:
    # One plane at a time, flattened, so that every pass is a long vector loop over data in the cache.
    nx, ny, nz = source.shape
    ry, rz = y.size - 1, z.size - 1
    planes = source.reshape(nx, ny * nz)
    tall = np.empty((ny + 2 * ry) * nz, np.float32)
    middle = tall[ry * nz : (ry + ny) * nz]
    plane = np.empty(ny * nz, np.float32)
    width = nz + 2 * rz
    wide = np.empty(ny * width, np.float32)
    done = np.empty(ny * width - 2 * rz, np.float32)
    one = np.float32(1)
    for i in range(nx):
        _scale(middle, planes[i], x[0])
        for tap in range(1, x.size):
            _add_pair(middle, planes[max(i - tap, 0)], planes[min(i + tap, nx - 1)], x[tap])
        for j in range(ry):
            _scale(tall[j * nz : (j + 1) * nz], middle, one)
            _scale(tall[(ry + ny + j) * nz : (ry + ny + j + 1) * nz], middle[(ny - 1) * nz :], one)
        _filter_flat(plane, tall, nz, y)
        for j in range(ny):
            _scale(wide[j * width + rz : j * width + rz + nz], plane[j * nz :], one)
            for k in range(rz):
                wide[j * width + k] = plane[j * nz]
                wide[j * width + rz + nz + k] = plane[j * nz + nz - 1]
        _filter_flat(done, wide, 1, z)
        for j in range(ny):
            _scale(out[i, j], done[j * width :], one)
