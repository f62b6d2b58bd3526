"""The smooth multiplicative field that a scanner lays over an image, as a sum of cosines."""

import numpy as np

from bidsclf.imaging.volume import Grid

_SHORTEST_WAVE_MM = 60.0
_STIFFNESS = 20.0**4 * 0.004


class BiasBasis:
    """Cosines over the box of a grid, fitted by weighted least squares with a penalty on bending."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        extent = grid.spacing * grid.shape
        self._orders = np.minimum(np.ceil(2 * extent / _SHORTEST_WAVE_MM).astype(int) + 1, 10)
        self._axes = self._cosines(grid)
        x, y, z = ((np.pi * np.arange(order) / size) ** 2 for order, size in zip(self._orders, extent, strict=True))
        self._bending = ((x[:, None, None] + y[:, None] + z) ** 2).ravel()

    def fit(self, log_ratio: np.ndarray, weights: np.ndarray, stiffness: float = 1.0) -> np.ndarray:
        pairs = [(axis[:, :, None] * axis[:, None, :]).reshape(len(axis), -1) for axis in self._axes]
        normal = _contract(weights, pairs).reshape(np.repeat(self._orders, 2)).transpose(0, 2, 4, 1, 3, 5)
        penalty = (stiffness * _STIFFNESS * self._bending + 1e-6) * float(weights.sum()) / 8 + 1e-9
        system = normal.reshape(self._bending.size, -1) + np.diag(penalty)
        return np.linalg.solve(system, _contract(weights * log_ratio, self._axes).ravel()).reshape(self._orders)

    def field(self, coefficients: np.ndarray, grid: Grid | None = None) -> np.ndarray:
        """The bias on a grid with the same axes; beyond the fitted box it keeps the value at the box's face."""
        axes = self._axes if grid is None else self._cosines(grid)
        log_field = _contract(coefficients.astype(np.float32), [axis.T for axis in axes])
        return np.exp(np.clip(log_field, -4, 4, out=log_field), out=log_field)

    def _cosines(self, grid: Grid) -> list[np.ndarray]:
        to_own = np.linalg.inv(self._grid.affine) @ grid.affine
        axes = []
        for axis, order in enumerate(self._orders):
            position = (to_own[axis, axis] * np.arange(grid.shape[axis]) + to_own[axis, 3] + 0.5) / self._grid.shape[axis]
            axes.append(np.cos(np.pi * np.outer(np.clip(position, 0, 1), np.arange(order))).astype(np.float32))
        return axes


def _contract(array: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """Multiply each axis of a 3D array by its matrix."""
    for matrix in matrices:
        array = np.tensordot(array, matrix, (0, 0))
    return array
