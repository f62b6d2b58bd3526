"""Rigid and affine registration."""

import numpy as np
from scipy.optimize import minimize

from bidsclf.imaging.interpolation import locate_row, row_buffers, transform_row, value_and_slope
from bidsclf.imaging.resample import blurred_for, resample
from bidsclf.imaging.similarity import PatchCorrelation
from bidsclf.imaging.transforms import rotation, translation
from bidsclf.imaging.volume import Volume
from bidsclf.runtime.compiled import fast_kernel

# Rotations and stretches are measured by how far they move a point at this radius, so all parameters are in mm.
_RADIUS_MM = 60.0


def register_rigid(fixed: Volume, moving: Volume, mask: Volume, start: np.ndarray) -> np.ndarray:
    """Refine `start`, which takes fixed points to moving points, from coarse to fine."""
    for spacing in (8.0, 4.0):
        start, _ = LinearProblem(fixed, moving, mask, spacing).refine(start, rigid=True)
    return start


class LinearProblem:
    """Two images compared at points `spacing` millimetres apart within `mask`, which lies in the fixed one's world."""

    def __init__(self, fixed: Volume, moving: Volume, mask: Volume, spacing: float) -> None:
        grid = fixed.grid.with_spacing(spacing)
        chosen = resample(mask, grid, nearest=True).data > 0
        points = grid.points(chosen)
        targets = resample(blurred_for(fixed, spacing), grid, where=chosen).data[chosen]
        blurred = blurred_for(moving, spacing)
        # A rim of zeros lets the image fade out, and its second layer leaves no slope beyond the field of view.
        self._moving = np.pad(blurred.data, 2)
        self._to_voxels = translation(np.full(3, 2)) @ np.linalg.inv(blurred.affine)
        self._centre = points.mean(axis=0)
        self._points = np.array([*(points - self._centre).T, np.ones(len(points))], np.float32)
        self._compare = PatchCorrelation(targets, points)

    def similarity(self, matrix: np.ndarray) -> float:
        return self._compare(self._sample(self._to_voxels @ matrix @ translation(self._centre))[0])[0]

    def refine(self, start: np.ndarray, *, rigid: bool, iterations: int = 40) -> tuple[np.ndarray, float]:
        change = _rigid_change if rigid else _affine_change
        base = self._to_voxels @ start @ translation(self._centre)
        nudges = 1e-4 * np.eye(6 if rigid else 12)

        def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            here = change(parameters)
            sampled = self._sample(base @ here)
            similarity, by_value = self._compare(sampled[0])
            by_change = base[:3].T @ ((sampled[1:] * by_value) @ self._points.T)
            slope = [np.vdot(by_change, change(parameters + nudge) - here) / 1e-4 for nudge in nudges]
            return -similarity, -np.array(slope)

        options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 1e-6, "gtol": 1e-6}
        best = minimize(cost, np.zeros(len(nudges)), jac=True, method="L-BFGS-B", options=options)
        return start @ translation(self._centre) @ change(best.x) @ translation(-self._centre), -float(best.fun)

    def _sample(self, to_voxels: np.ndarray) -> np.ndarray:
        out = np.empty_like(self._points)
        _sample_with_slopes(self._moving, to_voxels.astype(np.float32), self._points, out)
        return out


def _rigid_change(parameters: np.ndarray) -> np.ndarray:
    return translation(parameters[:3]) @ rotation(*parameters[3:] / _RADIUS_MM)


def _affine_change(parameters: np.ndarray) -> np.ndarray:
    matrix = translation(parameters[:3])
    matrix[:3, :3] += parameters[3:].reshape(3, 3) / _RADIUS_MM
    return matrix


@fast_kernel
def _sample_with_slopes(volume: np.ndarray, matrix: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    values, shape, count = volume.ravel(), volume.shape, points.shape[1]
    moved, cells, within = row_buffers(count)
    for axis in range(3):
        for n in range(count):
            moved[axis, n] = points[axis, n]
    transform_row(matrix, moved, count)
    locate_row(shape, moved, count, cells, within)
    for n in range(count):
        sampled = value_and_slope(values, shape, cells[n], within[0, n], within[1, n], within[2, n])
        out[0, n], out[1, n], out[2, n], out[3, n] = sampled
