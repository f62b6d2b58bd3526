"""Trilinear interpolation for use inside kernels. Coordinates are float32 voxel indices."""

import numpy as np

from bidsclf.runtime.compiled import fast_kernel

Point = tuple[float, float, float]
# The flat index of a cell's first corner, the strides of x and y, and the position within the cell.
Cell = tuple[int, int, int, float, float, float]


@fast_kernel
def transformed(matrix: np.ndarray, x: float, y: float, z: float) -> Point:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@fast_kernel
def is_inside(shape: tuple[int, int, int], x: float, y: float, z: float) -> bool:
    """Whether the point lies in some voxel's own cube."""
    return -0.5 <= x < shape[0] - 0.5 and -0.5 <= y < shape[1] - 0.5 and -0.5 <= z < shape[2] - 0.5


@fast_kernel
def _split(coordinate: float, size: int) -> tuple[np.int64, np.float32]:
    clamped = min(max(np.float32(coordinate), np.float32(0)), np.float32(size - 1))
    index = min(np.int64(clamped), size - 2)
    return index, clamped - np.float32(index)


@fast_kernel
def locate(shape: tuple[int, int, int], x: float, y: float, z: float) -> Cell:
    """The cell around a point, which is first moved onto the grid. Each axis needs two voxels."""
    i, fx = _split(x, shape[0])
    j, fy = _split(y, shape[1])
    k, fz = _split(z, shape[2])
    return (i * shape[1] + j) * shape[2] + k, shape[1] * shape[2], shape[2], fx, fy, fz


@fast_kernel
def _edge(values: np.ndarray, start: int, fraction: float) -> tuple[float, float]:
    # Unsigned indices spare Numba its test for negative ones.
    low = values[np.uint64(start)]
    rise = values[np.uint64(start + 1)] - low
    return low + fraction * rise, rise


@fast_kernel
def value_and_slope(values: np.ndarray, cell: Cell, offset: int) -> tuple[float, float, float, float]:
    """The value in a flattened volume that begins at `offset`, and its derivatives along the three axes."""
    start, x_stride, y_stride, fx, fy, fz = cell
    a, da = _edge(values, offset + start, fz)
    b, db = _edge(values, offset + start + y_stride, fz)
    c, dc = _edge(values, offset + start + x_stride, fz)
    d, dd = _edge(values, offset + start + x_stride + y_stride, fz)
    near, far = a + fy * (b - a), c + fy * (d - c)
    near_dz, far_dz = da + fy * (db - da), dc + fy * (dd - dc)
    return near + fx * (far - near), far - near, (b - a) + fx * ((d - c) - (b - a)), near_dz + fx * (far_dz - near_dz)


@fast_kernel
def value_at(values: np.ndarray, cell: Cell, offset: int) -> float:
    return value_and_slope(values, cell, offset)[0]


@fast_kernel
def vector_at(field: np.ndarray, cell: Cell) -> Point:
    """The vector in a flattened field of shape (3, x, y, z)."""
    size = field.size // 3
    return value_at(field, cell, 0), value_at(field, cell, size), value_at(field, cell, 2 * size)
