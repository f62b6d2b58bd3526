"""Trilinear interpolation for use inside kernels, a row of points at a time so that the arithmetic vectorises.

`points` is float32 of shape (3, capacity), in voxel indices; its first `count` columns are in use.
"""

import numpy as np

from bidsclf.runtime.compiled import fast_kernel, inline_kernel

Shape = tuple[int, int, int]


@fast_kernel
def span(row: np.ndarray) -> tuple[int, int]:
    """The start and length of the stretch from the first to the last true value."""
    start, stop = 0, row.size
    while start < stop and not row[start]:
        start += 1
    while start < stop and not row[stop - 1]:
        stop -= 1
    return start, stop - start


@fast_kernel
def start_row(i: int, j: int, start: int, points: np.ndarray, count: int) -> None:
    """Fill `points` with the voxels that follow (i, j, start) along the last axis."""
    for n in range(count):
        points[0, n], points[1, n], points[2, n] = i, j, np.int32(start + n)


@fast_kernel
def transform_row(matrix: np.ndarray, points: np.ndarray, count: int) -> None:
    (a, b, c, p), (d, e, f, q), (g, h, i, r) = matrix[0], matrix[1], matrix[2]
    for n in range(count):
        x, y, z = points[0, n], points[1, n], points[2, n]
        points[0, n] = a * x + b * y + c * z + p
        points[1, n] = d * x + e * y + f * z + q
        points[2, n] = g * x + h * y + i * z + r


@fast_kernel
def locate_row(shape: Shape, points: np.ndarray, count: int, cells: np.ndarray, within: np.ndarray) -> None:
    """Find each point's cell (the flat index of its first corner, uint32) and its position within it.

    Points off the grid are moved onto it. Each axis needs two voxels.
    """
    cells[:count] = 0
    for axis in range(3):
        size, last = np.uint32(shape[axis]), np.float32(shape[axis] - 1)
        for n in range(count):
            clamped = min(max(points[axis, n], np.float32(0)), last)
            corner = min(np.floor(clamped), last - np.float32(1))
            within[axis, n] = clamped - corner
            cells[n] = cells[n] * size + np.uint32(np.int32(corner))


@inline_kernel
def _edge(values: np.ndarray, start: np.uint64, fraction: float) -> tuple[float, float]:
    # Unsigned indices spare Numba its test for negative ones.
    low = values[start]
    rise = values[start + np.uint64(1)] - low
    return low + fraction * rise, rise


@inline_kernel
def value_and_slope(
    values: np.ndarray, shape: Shape, cell: int, fx: float, fy: float, fz: float
) -> tuple[float, float, float, float]:
    """The value in a flattened volume, and its derivatives along the three axes."""
    start, x_stride, y_stride = np.uint64(cell), np.uint64(shape[1] * shape[2]), np.uint64(shape[2])
    a, da = _edge(values, start, fz)
    b, db = _edge(values, start + y_stride, fz)
    c, dc = _edge(values, start + x_stride, fz)
    d, dd = _edge(values, start + x_stride + y_stride, fz)
    near, far = a + fy * (b - a), c + fy * (d - c)
    near_dz, far_dz = da + fy * (db - da), dc + fy * (dd - dc)
    return near + fx * (far - near), far - near, (b - a) + fx * ((d - c) - (b - a)), near_dz + fx * (far_dz - near_dz)


@fast_kernel
def interpolate_row(volume: np.ndarray, cells: np.ndarray, within: np.ndarray, count: int, out: np.ndarray) -> None:
    values, shape = volume.ravel(), volume.shape
    for n in range(count):
        out[n] = value_and_slope(values, shape, cells[n], within[0, n], within[1, n], within[2, n])[0]


@fast_kernel
def displace_row(field: np.ndarray, points: np.ndarray, count: int, cells: np.ndarray, within: np.ndarray) -> None:
    """Move each point by the (3, x, y, z) field's value there. `cells` and `within` are scratch."""
    shape = field.shape[1:]
    locate_row(shape, points, count, cells, within)
    for axis in range(3):
        values = field[axis].ravel()
        for n in range(count):
            points[axis, n] += value_and_slope(values, shape, cells[n], within[0, n], within[1, n], within[2, n])[0]


@fast_kernel
def row_buffers(capacity: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for `points`, `cells` and `within`."""
    return np.empty((3, capacity), np.float32), np.empty(capacity, np.uint32), np.empty((3, capacity), np.float32)
