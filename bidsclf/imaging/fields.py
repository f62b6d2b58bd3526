"""Displacement fields: float32 arrays of shape (3, x, y, z), in voxels."""

import numpy as np

from bidsclf.imaging.filters import convolve, smooth
from bidsclf.imaging.interpolation import displace_row, locate_row, row_buffers, span, start_row, value_and_slope
from bidsclf.imaging.resample import resample_stack
from bidsclf.imaging.transforms import Warp, translation
from bidsclf.imaging.volume import Grid
from bidsclf.runtime.compiled import fast_kernel, inline_kernel

# No voxel may shrink below this share of its volume: modulation rests on the Jacobian.
JACOBIAN_FLOOR = 0.15
# Linear interpolation cuts corners. Values sharpened by this much make it right on average between the voxels.
_SHARPENING = np.array([1 + 2 / 12, -1 / 12], np.float32)
# Central differences of values that are sharpened by this much are exact to the fourth order.
_HIGHER_ORDER = np.array([1 + 2 / 6, -1 / 6], np.float32)


def regrid(warp: Warp, grid: Grid) -> Warp:
    """The same warp with its displacement on another grid of the same world."""
    if grid.shape == warp.grid.shape and np.allclose(grid.affine, warp.grid.affine):
        return warp
    # Resampling gives zero off the grid, where a warp continues with its edge's values.
    padded = np.pad(warp.displacement, [(0, 0), *[(2, 2)] * 3], mode="edge")
    corner = warp.grid.affine @ translation(np.full(3, -2))
    old_to_new = (np.linalg.inv(grid.affine) @ warp.grid.affine)[:3, :3].astype(np.float32)
    return Warp(np.tensordot(old_to_new, resample_stack(padded, corner, grid), 1), grid, warp.before, warp.after)


def invert(warp: Warp) -> Warp:
    inverse = np.empty_like(warp.displacement)
    _invert(warp.displacement, inverse)
    for component in inverse:
        component[:] = convolve(component, (_SHARPENING,) * 3)
    return Warp(inverse, warp.grid, np.linalg.inv(warp.after), np.linalg.inv(warp.before))


def unfold(field: np.ndarray) -> None:
    """Smooth the field in place until no voxel is below the floor: locally, and as a whole if that does not do."""
    for _ in range(20):
        if any(relax_folds(field) == 0 and _relax_ripples(field) == 0 for _ in range(60)):
            return
        for component in field:
            component[:] = smooth(component, 0.7)


def _relax_ripples(field: np.ndarray) -> int:
    """Like `relax_folds`, for what only higher-order differences see, as other tools' Jacobians use them."""
    sharpened = np.array([convolve(component, (_HIGHER_ORDER,) * 3) for component in field])
    squeezed = np.argwhere(local_jacobian(sharpened) < 0.9 * JACOBIAN_FLOOR)
    for i, j, k in squeezed:
        _relax_around(field, i, j, k)
    return len(squeezed)


def local_jacobian(field: np.ndarray) -> np.ndarray:
    """The volume change of the displacement alone, by central differences; 1 on the grid's faces."""
    out = np.ones(field.shape[1:], np.float32)
    _jacobian(field, out)
    return out


@fast_kernel
def compose(field: np.ndarray, step: np.ndarray, where: np.ndarray, out: np.ndarray) -> None:
    """`out` moves a point by `step` and then by `field`. Outside `where` the two are merely added."""
    points, cells, within = row_buffers(field.shape[3])
    for i in range(field.shape[1]):
        for j in range(field.shape[2]):
            for axis in range(3):
                for k in range(field.shape[3]):
                    out[axis, i, j, k] = field[axis, i, j, k] + step[axis, i, j, k]
            start, count = span(where[i, j])
            start_row(i, j, start, points, count)
            for axis in range(3):
                row = step[axis, i, j, start:]
                for n in range(count):
                    points[axis, n] += row[n]
            displace_row(field, points, count, cells, within)
            x, y, z = out[0, i, j, start:], out[1, i, j, start:], out[2, i, j, start:]
            for n in range(count):
                x[n] = points[0, n] - np.float32(i)
                y[n] = points[1, n] - np.float32(j)
                z[n] = points[2, n] - np.float32(np.int32(start + n))


@fast_kernel
def relax_folds(field: np.ndarray) -> int:
    """Smooth the field around each voxel that is squeezed below the floor; say how many there were."""
    _, nx, ny, nz = field.shape
    forward, backward = np.empty(nz, np.float32), np.empty(nz, np.float32)
    found = 0
    for i in range(1, nx - 1):
        for j in range(1, ny - 1):
            _jacobian_row(field, i, j, 0, 1, forward)
            _jacobian_row(field, i, j, 1, 0, backward)
            for k in range(1, nz - 1):
                if min(forward[k - 1], backward[k - 1]) < JACOBIAN_FLOOR:
                    found += 1
                    _relax_around(field, i, j, k)
    return found


@fast_kernel
def _relax_around(field: np.ndarray, i: int, j: int, k: int) -> None:
    _, nx, ny, nz = field.shape
    for di, dj, dk in ((0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)):
        x, y, z = i + di, j + dj, k + dk
        for axis in range(3):
            around = field[axis, max(x - 1, 0), y, z] + field[axis, min(x + 1, nx - 1), y, z]
            around += field[axis, x, max(y - 1, 0), z] + field[axis, x, min(y + 1, ny - 1), z]
            around += field[axis, x, y, max(z - 1, 0)] + field[axis, x, y, min(z + 1, nz - 1)]
            field[axis, x, y, z] = 0.5 * field[axis, x, y, z] + around / 12


@inline_kernel
def _determinant(a: float, b: float, c: float, d: float, e: float, f: float, g: float, h: float, i: float) -> float:
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


@fast_kernel
def _jacobian_row(field: np.ndarray, i: int, j: int, back: int, ahead: int, out: np.ndarray) -> None:
    """Determinants of the inner voxels of a row, from differences that reach `back` and `ahead` voxels."""
    _, nx, ny, nz = field.shape
    flat, size, reach = field.ravel(), np.uint64(nx * ny * nz), np.float32(back + ahead)
    first = (i * ny + j) * nz + 1
    x0, x1 = np.uint64(first - back * ny * nz), np.uint64(first + ahead * ny * nz)
    y0, y1 = np.uint64(first - back * nz), np.uint64(first + ahead * nz)
    z0, z1 = np.uint64(first - back), np.uint64(first + ahead)
    for u in range(np.uint64(nz - 2)):
        v, w = u + size, u + size + size
        out[u] = _determinant(
            reach + flat[x1 + u] - flat[x0 + u],
            flat[y1 + u] - flat[y0 + u],
            flat[z1 + u] - flat[z0 + u],
            flat[x1 + v] - flat[x0 + v],
            reach + flat[y1 + v] - flat[y0 + v],
            flat[z1 + v] - flat[z0 + v],
            flat[x1 + w] - flat[x0 + w],
            flat[y1 + w] - flat[y0 + w],
            reach + flat[z1 + w] - flat[z0 + w],
        ) / (reach * reach * reach)


@fast_kernel
def _jacobian(field: np.ndarray, out: np.ndarray) -> None:
    for i in range(1, field.shape[1] - 1):
        for j in range(1, field.shape[2] - 1):
            _jacobian_row(field, i, j, 1, 1, out[i, j, 1:])


@fast_kernel
def _invert(field: np.ndarray, out: np.ndarray) -> None:
    # Newton's method, as plain iteration diverges where ventricles swell. Each row starts from its neighbour's answer.
    shape = nx, ny, nz = field.shape[1:]
    u, v, w = field[0].ravel(), field[1].ravel(), field[2].ravel()
    points, cells, within = row_buffers(nz)
    pending = np.empty(nz, np.int64)
    one = np.float32(1)
    for i in range(nx):
        for j in range(ny):
            for k in range(nz):
                pending[k] = k
                for axis, index in enumerate((i, j, k)):
                    points[axis, k] = index + (out[axis, i, j - 1, k] if j else -field[axis, i, j, k])
            count = nz
            for attempt in range(40):
                locate_row(shape, points, count, cells, within)
                limit, left = np.float32(1 if attempt < 6 else 3 / attempt), 0
                for n in range(count):
                    k, cell, fx, fy, fz = pending[n], cells[n], within[0, n], within[1, n], within[2, n]
                    ex, a, b, c = value_and_slope(u, shape, cell, fx, fy, fz)
                    ey, d, e, f = value_and_slope(v, shape, cell, fx, fy, fz)
                    ez, g, h, m = value_and_slope(w, shape, cell, fx, fy, fz)
                    x, y, z = points[0, n] - np.float32(i), points[1, n] - np.float32(j), points[2, n] - np.float32(k)
                    ex, ey, ez, a, e, m = ex + x, ey + y, ez + z, a + one, e + one, m + one
                    scale = one / max(_determinant(a, b, c, d, e, f, g, h, m), np.float32(0.02))
                    dx = scale * _determinant(ex, b, c, ey, e, f, ez, h, m)
                    dy = scale * _determinant(a, ex, c, d, ey, f, g, ez, m)
                    dz = scale * _determinant(a, b, ex, d, e, ey, g, h, ez)
                    length = max(abs(dx), abs(dy), abs(dz))
                    share = limit / max(length, limit)
                    x, y, z = x - share * dx, y - share * dy, z - share * dz
                    out[0, i, j, k], out[1, i, j, k], out[2, i, j, k] = x, y, z
                    if length > 0.05:
                        pending[left] = k
                        points[0, left], points[1, left], points[2, left] = x + i, y + j, z + k
                        left += 1
                count = left
                if count == 0:
                    break
