"""Carry volumes from one grid to another."""

import numpy as np

from bidsclf.imaging.filters import FWHM_PER_SIGMA, smooth
from bidsclf.imaging.interpolation import (
    displace_row,
    interpolate_row,
    locate_row,
    row_buffers,
    span,
    start_row,
    transform_row,
)
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.runtime.compiled import fast_kernel

# The sigma of a Gaussian that is one voxel wide at half its height.
_BLUR_PER_VOXEL = 1 / FWHM_PER_SIGMA
_NO_DISPLACEMENT = np.zeros((3, 0, 0, 0), np.float32)


def resample(
    volume: Volume,
    grid: Grid,
    transform: np.ndarray | Warp | None = None,
    nearest: bool = False,
    where: np.ndarray | None = None,
) -> Volume:
    """`volume` on `grid`; `transform` takes world points of `grid` to those of `volume`.

    Trilinear float32, or the nearest voxel in the volume's own type. Zero outside the volume and outside `where`.
    """
    values = resample_stack(volume.data[np.newaxis], volume.affine, grid, transform, nearest, where)[0]
    return Volume(values.astype(volume.data.dtype, copy=False) if nearest else values, grid.affine)


def map_points(warp: Warp, points: np.ndarray) -> np.ndarray:
    """Where a warp takes (n, 3) world points."""
    moved = np.array(points.T, np.float32, order="C")
    to_field, to_world = np.linalg.inv(warp.grid.affine) @ warp.before, warp.after @ warp.grid.affine
    transform_row(to_field.astype(np.float32), moved, len(points))
    displace_row(warp.displacement, moved, len(points), *row_buffers(len(points))[1:])
    transform_row(to_world.astype(np.float32), moved, len(points))
    return moved.T


def blurred_for(volume: Volume, spacing_mm: float) -> Volume:
    """The volume without the detail that voxels of `spacing_mm` cannot hold, on a grid that is just fine enough."""
    spacing = volume.grid.spacing
    blurred = smooth(volume.data, _BLUR_PER_VOXEL * np.sqrt(np.maximum((spacing_mm / spacing) ** 2 - 1, 0)))
    steps = np.maximum((spacing_mm / spacing / 1.9).astype(int), 1)
    return volume.like(blurred).every(np.where(np.array(blurred.shape) > 2 * steps, steps, 1))


def coarsened(volume: Volume) -> Volume:
    """The volume on voxels of up to about 2 mm, which is all that coarse work needs."""
    steps = np.clip((2.1 / volume.grid.spacing).astype(int), 1, np.array(volume.data.shape) // 2)
    return volume.like(smooth(volume.data, _BLUR_PER_VOXEL * np.sqrt(steps**2 - 1))).every(steps)


def shrink(volume: Volume, grid: Grid, transform: np.ndarray | Warp | None = None) -> Volume:
    """`resample` onto a coarser grid, without aliasing."""
    return resample(blurred_for(volume, float(grid.spacing.min())), grid, transform)


def resample_stack(
    stack: np.ndarray,
    affine: np.ndarray,
    grid: Grid,
    transform: np.ndarray | Warp | None = None,
    nearest: bool = False,
    where: np.ndarray | None = None,
) -> np.ndarray:
    """`resample` for the volumes of an (n, x, y, z) array, finding each point once."""
    if min(stack.shape[1:]) < 2:
        raise ValueError(f"Interpolation needs two voxels along each axis, not {stack.shape[1:]}.")
    if isinstance(transform, Warp):
        displacement = transform.displacement
        to_field = np.linalg.inv(transform.grid.affine) @ transform.before @ grid.affine
        to_source = np.linalg.inv(affine) @ transform.after @ transform.grid.affine
    else:
        displacement, to_field = _NO_DISPLACEMENT, np.eye(4)
        to_source = np.linalg.inv(affine) @ (grid.affine if transform is None else transform @ grid.affine)
    out = np.zeros((len(stack), *grid.shape), np.float32)
    _sample(
        np.require(stack, np.float32, ("C", "W")),
        to_field.astype(np.float32),
        np.require(displacement, np.float32, ("C", "W")),
        to_source.astype(np.float32),
        nearest,
        np.ones(grid.shape, bool) if where is None else np.require(where, bool, ("C", "W")),
        out,
    )
    return out


@fast_kernel
def _sample(
    stack: np.ndarray,
    to_field: np.ndarray,
    displacement: np.ndarray,
    to_source: np.ndarray,
    nearest: bool,
    where: np.ndarray,
    out: np.ndarray,
) -> None:
    shape = stack.shape[1:]
    points, cells, within = row_buffers(out.shape[3])
    kept = np.empty(out.shape[3], np.float32)
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            start, count = span(where[i, j])
            if count == 0:
                continue
            start_row(i, j, start, points, count)
            if displacement.size:
                transform_row(to_field, points, count)
                displace_row(displacement, points, count, cells, within)
            transform_row(to_source, points, count)
            _keep_inside(shape, points, count, where[i, j, start:], kept)
            if nearest:
                np.rint(points, points)
            locate_row(shape, points, count, cells, within)
            for n in range(len(out)):
                row = out[n, i, j, start:]
                interpolate_row(stack[n], cells, within, count, row)
                for k in range(count):
                    row[k] *= kept[k]


@fast_kernel
def _keep_inside(shape: tuple[int, ...], points: np.ndarray, count: int, wanted: np.ndarray, kept: np.ndarray) -> None:
    """One for each wanted point that lies in some voxel's own cube, else zero."""
    for n in range(count):
        kept[n] = wanted[n]
    for axis in range(3):
        end = np.float32(shape[axis] - 0.5)
        for n in range(count):
            kept[n] *= np.float32((points[axis, n] >= np.float32(-0.5)) & (points[axis, n] < end))
