"""Carry volumes from one grid to another."""

from collections.abc import Sequence

import numpy as np

from bidsclf.imaging.filters import smooth
from bidsclf.imaging.interpolation import is_inside, locate, transformed, value_at, vector_at
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.runtime.compiled import fast_kernel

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
    values = _pull(volume.data[np.newaxis], volume.affine, grid, transform, nearest, where)[0]
    return Volume(values.astype(volume.data.dtype, copy=False) if nearest else values, grid.affine)


def resample_together(
    volumes: Sequence[Volume], grid: Grid, transform: np.ndarray | Warp | None = None, where: np.ndarray | None = None
) -> np.ndarray:
    """Like `resample` for volumes on one grid, finding each point once: shape (len(volumes), *grid.shape)."""
    return _pull(np.stack([volume.data for volume in volumes]), volumes[0].affine, grid, transform, False, where)


def blurred_for(volume: Volume, spacing_mm: float) -> Volume:
    """The volume without the detail that voxels of `spacing_mm` cannot hold, on a grid that is just fine enough."""
    spacing = volume.grid.spacing
    blurred = smooth(volume.data, 0.42 * np.sqrt(np.maximum((spacing_mm / spacing) ** 2 - 1, 0)))
    steps = np.maximum((spacing_mm / spacing / 1.9).astype(int), 1)
    return volume.like(blurred).every(np.where(np.array(blurred.shape) > 2 * steps, steps, 1))


def shrink(volume: Volume, grid: Grid, transform: np.ndarray | Warp | None = None) -> Volume:
    """`resample` onto a coarser grid, without aliasing."""
    return resample(blurred_for(volume, float(grid.spacing.min())), grid, transform)


def _pull(
    stack: np.ndarray,
    affine: np.ndarray,
    grid: Grid,
    transform: np.ndarray | Warp | None,
    nearest: bool,
    where: np.ndarray | None,
) -> np.ndarray:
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
        np.require(stack, np.float32, "CW"),
        to_field.astype(np.float32),
        np.require(displacement, np.float32, "CW"),
        to_source.astype(np.float32),
        nearest,
        np.ones(grid.shape, bool) if where is None else np.require(where, bool, "CW"),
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
    values, field = stack.ravel(), displacement.ravel()
    shape, field_shape = stack.shape[1:], displacement.shape[1:]
    size = shape[0] * shape[1] * shape[2]
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            for k in range(out.shape[3]):
                if not where[i, j, k]:
                    continue
                x, y, z = transformed(to_field, np.float32(i), np.float32(j), np.float32(k))
                if field.size:
                    u, v, w = vector_at(field, locate(field_shape, x, y, z))
                    x, y, z = x + u, y + v, z + w
                x, y, z = transformed(to_source, x, y, z)
                if not is_inside(shape, x, y, z):
                    continue
                cell = locate(shape, x, y, z)
                for n in range(len(out)):
                    if nearest:
                        out[n, i, j, k] = stack[n, int(x + 0.5), int(y + 0.5), int(z + 0.5)]
                    else:
                        out[n, i, j, k] = value_at(values, cell, n * size)
