"""What a NIfTI header must say before any voxel is read."""

import math
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError

from bidsclf.imaging.volume import Grid

MAX_VOXELS = 150_000_000
MAX_FRAMES = 500
MAX_VOXELS_IN_ALL_FRAMES = 3_000_000_000
MAX_HEADER_BYTES = 64_000_000
MAX_EXTENT_MM = 2500.0
VOXEL_MM = (0.05, 25.0)
_MILLIMETRES_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and micrometres
_CONVERT_AGAIN = "Convert it again from the DICOM files, with dcm2niix for example."


class UnfitImageError(Exception):
    """The cause and the remedy; the reader adds the file's name."""


@dataclass(frozen=True)
class Header:
    grid: Grid
    frames: int
    dtype: np.dtype
    offset: int
    slope: float
    intercept: float

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.grid.shape) * self.dtype.itemsize


def parse_header(stream: BinaryIO) -> Header:
    """Read and check the header at the start of `stream`. Extensions are never parsed."""
    raw = _raw_header(stream)
    shape, frames = _shape(raw)
    offset = float(raw["vox_offset"]) or raw.single_vox_offset
    if not raw.sizeof_hdr <= offset <= MAX_HEADER_BYTES:
        raise UnfitImageError(
            f"its header is damaged: the voxels are said to start at byte {offset:g}. {_CONVERT_AGAIN}"
        )
    slope, intercept = float(raw["scl_slope"]), float(raw["scl_inter"])
    if slope == 0 or not math.isfinite(slope):
        slope, intercept = 1.0, 0.0
    grid = _plausible(Grid(shape, _affine(raw)))
    return Header(grid, frames, _dtype(raw), int(offset), slope, intercept if math.isfinite(intercept) else 0.0)


def _raw_header(stream: BinaryIO) -> Nifti1Header:
    block = stream.read(Nifti1Header.sizeof_hdr)
    kind = Nifti2Header if block[4:7] == b"n+2" else Nifti1Header
    block += stream.read(kind.sizeof_hdr - Nifti1Header.sizeof_hdr)
    if len(block) < kind.sizeof_hdr:
        raise UnfitImageError("it is truncated: it ends inside its header. Copy or download it again.")
    raw = kind(block, check=False)
    if raw["magic"] != kind.single_magic:
        raise UnfitImageError(f"it is not a NIfTI image. {_CONVERT_AGAIN}")
    return raw


def _shape(raw: Nifti1Header) -> tuple[tuple[int, ...], int]:
    rank, *sizes = map(int, raw["dim"])
    if not 1 <= rank <= 7 or min(sizes[:rank]) < 1:
        raise UnfitImageError(f"its header is damaged: it gives the dimensions {[rank, *sizes]}. {_CONVERT_AGAIN}")
    shape, frames = tuple(sizes[:3]), math.prod(sizes[3:rank])
    size = " x ".join(map(str, sizes[:rank]))
    if rank < 3 or min(shape) < 2:
        raise UnfitImageError(f"it is flat ({size} voxels), and a 3D image is needed. {_CONVERT_AGAIN}")
    voxels = math.prod(shape)
    if voxels > MAX_VOXELS or frames > MAX_FRAMES or voxels * frames > MAX_VOXELS_IN_ALL_FRAMES:
        raise UnfitImageError(
            f"it is too large ({size} voxels). The limit is {MAX_VOXELS:,} voxels a volume, {MAX_FRAMES} frames and "
            f"{MAX_VOXELS_IN_ALL_FRAMES:,} voxels in all. If the header is right, crop or downsample the image."
        )
    return shape, frames


def _dtype(raw: Nifti1Header) -> np.dtype:
    try:
        dtype = raw.get_data_dtype()
    except KeyError:
        dtype = np.dtype("V")
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise UnfitImageError(
            f"its voxels are not plain numbers (NIfTI data type {raw['datatype']}). Use the grey-scale magnitude image."
        )
    return dtype


def _affine(raw: Nifti1Header) -> np.ndarray:
    """The sform, else the qform, in millimetres."""
    stated = [raw.get_sform() if raw["sform_code"] > 0 else None, _qform(raw)]
    usable = [affine for affine in stated if affine is not None and _spans_space(affine)]
    if not usable:
        raise UnfitImageError(
            "its header gives no orientation (neither a usable sform nor a qform), so left and right are unknown. "
            + _CONVERT_AGAIN
        )
    if len({np.linalg.det(affine) > 0 for affine in usable}) > 1:
        raise UnfitImageError(
            "its sform and qform are mirror images, so left and right are unknown. Copy the orientation that you "
            "know to be right over the other, or convert the scan again from the DICOM files."
        )
    scale = _MILLIMETRES_PER_UNIT.get(int(raw["xyzt_units"]) & 7, 1.0)
    return np.diag([scale, scale, scale, 1.0]) @ usable[0]


def _qform(raw: Nifti1Header) -> np.ndarray | None:
    if raw["qform_code"] <= 0:
        return None
    raw["pixdim"][0] = -1 if raw["pixdim"][0] < 0 else 1  # the standard reads any other value as 1
    try:
        return raw.get_qform()
    except (HeaderDataError, ValueError):
        return None


def _spans_space(affine: np.ndarray) -> bool:
    axes = affine[:3, :3]
    return bool(np.isfinite(affine).all() and abs(np.linalg.det(axes)) > 0.1 * np.linalg.norm(axes, axis=0).prod())


def _plausible(grid: Grid) -> Grid:
    spacing = " x ".join(f"{size:.3g}" for size in grid.spacing)
    extent = grid.spacing * grid.shape
    if grid.spacing.min() < VOXEL_MM[0] or grid.spacing.max() > VOXEL_MM[1] or extent.max() > MAX_EXTENT_MM:
        raise UnfitImageError(
            f"its header gives voxels of {spacing} mm and a field of view of {extent.max():.0f} mm. The limits are "
            f"{VOXEL_MM[0]:g} to {VOXEL_MM[1]:g} mm a voxel and {MAX_EXTENT_MM:g} mm across. Check its sizes and units."
        )
    if np.abs(grid.affine[:3, 3]).max() > 100 * MAX_EXTENT_MM:
        raise UnfitImageError(f"its header is damaged: it puts the origin at {grid.affine[:3, 3]} mm. {_CONVERT_AGAIN}")
    return grid
