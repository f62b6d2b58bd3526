"""The scan as the pipeline works on it: finite, non-negative, near 1, and with its axes closest to RAS."""

from dataclasses import dataclass

import numpy as np
from nibabel import orientations

from bidsclf.errors import DataError
from bidsclf.imaging.volume import Grid, Volume

Box = tuple[slice, ...]

_MIN_EXTENT_MM = 40


@dataclass(frozen=True, eq=False)
class Frame:
    """Reorders the voxels of a scan's grid, without interpolating, so that its axis order cannot matter."""

    original: Grid

    def upright(self, volume: Volume) -> Volume:
        """A volume on the scan's grid as finite float32, in RAS order."""
        data = np.array(self._view(volume.data), np.float32, order="C")
        data[~np.isfinite(data)] = 0
        to_original = orientations.inv_ornt_aff(orientations.io_orientation(volume.affine), self.original.shape)
        return Volume(data, volume.affine @ to_original)

    def restored(self, data: np.ndarray, box: Box = ()) -> Volume:
        """The values of a box of the upright grid on the scan's own grid, with zeros around them."""
        whole = np.zeros(self.original.shape, data.dtype, order="F")
        self._view(whole)[box] = data
        return Volume(whole, self.original.affine)

    def _view(self, data: np.ndarray) -> np.ndarray:
        return orientations.apply_orientation(data, orientations.io_orientation(self.original.affine))


def normalised(scan: Volume) -> tuple[Volume, float]:
    """The scan with its background at zero or above and its bright tissue near 1, and what it was divided by."""
    if min(scan.data.shape) < 8 or (scan.grid.spacing * scan.data.shape).min() < _MIN_EXTENT_MM:
        size = " x ".join(f"{extent:.3g}" for extent in scan.grid.spacing * scan.data.shape)
        raise DataError(f"the image spans {size} mm, too little for a head. Give a whole-brain scan with sizes in mm.")
    sample = scan.data[::2, ::2, ::2].ravel()
    sample = np.clip(sample, *np.percentile(sample, [0.1, 99.9]))
    is_bright = sample > sample.mean(dtype=float)
    if is_bright.all() or not is_bright.any():
        raise DataError("the image is empty: almost all of its voxels hold one value. Convert the scan again.")
    floor = min(float(np.median(sample[~is_bright])), 0.0)
    scale = float(np.percentile(sample[is_bright], 80)) - floor
    data = scan.data - np.float32(floor)
    data /= np.float32(scale)
    return scan.like(np.clip(data, 0, 20, out=data)), scale


def box_around(grid: Grid, points: np.ndarray, margin_mm: float) -> Box:
    """The part of a grid that holds the (n, 3) world points; at least four voxels wide."""
    voxels = (points - grid.affine[:3, 3]) @ np.linalg.inv(grid.affine[:3, :3]).T
    low = np.clip(np.floor(voxels.min(axis=0) - margin_mm / grid.spacing), 0, np.array(grid.shape) - 4)
    high = np.clip(np.ceil(voxels.max(axis=0) + margin_mm / grid.spacing) + 1, low + 4, grid.shape)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))
