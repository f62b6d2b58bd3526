"""Diffeomorphic registration: small smooth Gauss-Newton steps on local correlation, composed one after another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bidsclf.imaging.fields import compose, regrid, relax_folds, unfold
from bidsclf.imaging.filters import convolve, smooth
from bidsclf.imaging.frame import Box
from bidsclf.imaging.interpolation import interpolate_row, locate_row, row_buffers, span, start_row, transform_row
from bidsclf.imaging.resample import blurred_for, resample
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.runtime.compiled import fast_kernel

_GAIN, _MOMENTUM, _DAMPING, _LONGEST_STEP = np.array([1.5, 0.5, 0.02, 0.8], np.float32)
# The fixed image's share of the gradient; it is the smoother of the two.
_FIXED_SHARE = 0.7
_FADE_VOXELS = 4


@dataclass(frozen=True)
class Stage:
    """One resolution. Widths are in its own voxels.

    Each step is smoothed by `step_sigma` and the whole field by `field_sigma`. Contrast within a window that is
    weaker than `noise` has little pull. A `symmetric` stage matches the images' local contrast, which suits the
    template's blurred cortex; otherwise one is regressed on the other, which is more exact where both are sharp.
    """

    spacing_mm: float
    iterations: int
    step_sigma: float = 1.4
    field_sigma: float = 0.45
    window_radius: int = 2
    noise: float = 0.03
    symmetric: bool = True


def register_deformable(fixed: Volume, moving: Volume, mask: Volume, start: Warp, stages: Sequence[Stage]) -> Warp:
    """Refine `start`, which takes fixed points to moving points, comparing within `mask`.

    Both images have bright tissue near 1. The result covers the box of `start`, at the last stage's spacing.
    """
    warp = start
    for stage in stages:
        warp = regrid(warp, start.grid.with_spacing(stage.spacing_mm))
        warp = _descend(_LocalCorrelation(fixed, moving, mask, warp, stage), warp, stage)
    unfold(warp.displacement)
    return warp


def refine_within(box: Box, fixed: Volume, moving: Volume, mask: Volume, start: Warp, stage: Stage) -> Warp:
    """Run a stage at the warp's own spacing on one box of its grid, and fade the change out towards the box's faces."""
    field = start.displacement.copy()
    part = field[:, *box]
    within = replace(start, displacement=np.ascontiguousarray(part), grid=Volume(field[0], start.grid.affine)[box].grid)
    refined = _descend(_LocalCorrelation(fixed, moving, mask, within, stage), within, stage)
    x, y, z = (
        np.minimum(np.minimum(np.arange(size), np.arange(size)[::-1]) / _FADE_VOXELS, 1) for size in part.shape[1:]
    )
    part += (refined.displacement - part) * (x[:, None, None] * y[:, None] * z)
    unfold(field)
    return replace(start, displacement=field)


def undeformed(matrix: np.ndarray, grid: Grid) -> Warp:
    """A matrix as the start of a deformable registration."""
    return Warp(np.zeros((3, *grid.shape), np.float32), grid, after=matrix)


class _LocalCorrelation:
    """The force that raises the correlation in a small window around each voxel, and its stiffness."""

    def __init__(self, fixed: Volume, moving: Volume, mask: Volume, warp: Warp, stage: Stage) -> None:
        grid = warp.grid
        self._stage = stage
        self._window = (np.full(stage.window_radius + 1, 1 / (2 * stage.window_radius + 1), np.float32),) * 3
        # Interpolation already blurs by about a millimetre.
        detail_mm = stage.spacing_mm - 0.75
        blurred = blurred_for(moving, detail_mm * np.cbrt(abs(np.linalg.det(warp.after))))
        self._moving = blurred.data
        self._to_moving = (np.linalg.inv(blurred.affine) @ warp.after @ grid.affine).astype(np.float32)
        self._weight = resample(mask, grid).data
        self.active = convolve(self._weight, self._window) > 0
        image = resample(blurred_for(fixed, detail_mm), grid).data
        self._fixed = np.stack([image, convolve(image, self._window), convolve(image * image, self._window)])
        self._products, self._means = np.zeros((2, 3, *grid.shape), np.float32)
        self._force = np.zeros((4, *grid.shape), np.float32)

    def force(self, field: np.ndarray) -> np.ndarray:
        _warp_products(self._moving, self._to_moving, field, self._fixed[0], self.active, self._products)
        for product, mean in zip(self._products, self._means, strict=True):
            convolve(product, self._window, mean)
        _force(
            self._fixed,
            self._products[0],
            self._means,
            self._weight,
            self._stage.noise**2,
            self._stage.symmetric,
            self._force,
        )
        return self._force


def _descend(metric: _LocalCorrelation, warp: Warp, stage: Stage) -> Warp:
    field = warp.displacement.copy()
    step, scratch = np.zeros_like(field), np.empty((4, *warp.grid.shape), np.float32)
    for _ in range(stage.iterations):
        for component, smoothed in zip(metric.force(field), scratch, strict=True):
            smooth(component, stage.step_sigma, smoothed)
        _next_step(scratch.reshape(4, -1), step.reshape(3, -1))
        compose(field, step, metric.active, scratch[:3])
        for axis in range(3):
            smooth(scratch[axis], stage.field_sigma, field[axis])
        relax_folds(field)
    return replace(warp, displacement=field)


@fast_kernel
def _warp_products(
    moving: np.ndarray, to_moving: np.ndarray, field: np.ndarray, fixed: np.ndarray, active: np.ndarray, out: np.ndarray
) -> None:
    """The warped image, its square and its product with the fixed one."""
    points, cells, within = row_buffers(field.shape[3])
    for i in range(field.shape[1]):
        for j in range(field.shape[2]):
            start, count = span(active[i, j])
            if count == 0:
                continue
            start_row(i, j, start, points, count)
            for axis in range(3):
                row = field[axis, i, j, start:]
                for n in range(count):
                    points[axis, n] += row[n]
            transform_row(to_moving, points, count)
            locate_row(moving.shape, points, count, cells, within)
            warped, square, product = out[0, i, j, start:], out[1, i, j, start:], out[2, i, j, start:]
            interpolate_row(moving, cells, within, count, warped)
            target = fixed[i, j, start:]
            for n in range(count):
                square[n], product[n] = warped[n] * warped[n], warped[n] * target[n]


@fast_kernel
def _force(
    fixed: np.ndarray,
    warped: np.ndarray,
    means: np.ndarray,
    weight: np.ndarray,
    noise: float,
    symmetric: bool,
    out: np.ndarray,
) -> None:
    """Demons' force between the two images, each standardised within the window; `out[3]` is the stiffness."""
    _, nx, ny, nz = fixed.shape
    f, f_mean, f_square, m = fixed[0].ravel(), fixed[1].ravel(), fixed[2].ravel(), warped.ravel()
    m_mean, m_square, product, weights = means[0].ravel(), means[1].ravel(), means[2].ravel(), weight.ravel()
    dx, dy, dz = np.uint64(ny * nz), np.uint64(nz), np.uint64(1)
    floor, zero, one = np.float32(noise), np.float32(0), np.float32(1)
    f_share, m_share = np.float32(_FIXED_SHARE / 2), np.float32((1 - _FIXED_SHARE) / 2)
    least_slope = np.float32(symmetric)
    row = np.empty((4, nz), np.float32)
    for i in range(1, nx - 1):
        for j in range(1, ny - 1):
            start, count = span(weight[i, j])
            first = np.uint64((i * ny + j) * nz + start)
            for k in range(np.uint64(count)):
                n = first + k
                f_scale = one / np.sqrt(max(f_square[n] - f_mean[n] * f_mean[n], zero) + floor)
                m_scale = one / np.sqrt(max(m_square[n] - m_mean[n] * m_mean[n], zero) + floor)
                correlation = max((product[n] - f_mean[n] * m_mean[n]) * f_scale * m_scale, zero)
                residual = (f[n] - f_mean[n]) * f_scale - max(correlation, least_slope) * (m[n] - m_mean[n]) * m_scale
                a, b = f_share * f_scale, m_share * m_scale
                x = a * (f[n + dx] - f[n - dx]) + b * (m[n + dx] - m[n - dx])
                y = a * (f[n + dy] - f[n - dy]) + b * (m[n + dy] - m[n - dy])
                z = a * (f[n + dz] - f[n - dz]) + b * (m[n + dz] - m[n - dz])
                trust = weights[n] * correlation
                row[0, k], row[1, k], row[2, k] = trust * residual * x, trust * residual * y, trust * residual * z
                row[3, k] = trust * (x * x + y * y + z * z)
            for part in range(4):
                target = out[part, i, j, start:]
                for k in range(count):
                    target[k] = row[part, k]


@fast_kernel
def _next_step(force: np.ndarray, step: np.ndarray) -> None:
    for n in range(step.shape[1]):
        scale = _GAIN / (force[3, n] + _DAMPING)
        x = _MOMENTUM * step[0, n] + scale * force[0, n]
        y = _MOMENTUM * step[1, n] + scale * force[1, n]
        z = _MOMENTUM * step[2, n] + scale * force[2, n]
        share = _LONGEST_STEP / max(np.sqrt(x * x + y * y + z * z), _LONGEST_STEP)
        step[0, n], step[1, n], step[2, n] = share * x, share * y, share * z
