"""The smooth multiplicative field that a scanner lays over an image, as the exponential of a polynomial."""

from itertools import product
from math import factorial, prod

import numpy as np
from numpy.polynomial import legendre

from bidsclf.imaging.volume import Grid

_TERMS_PER_AXIS = 7
# Waves with a radian shorter than this are damped.
_SMOOTHING_MM = 12.0


class BiasBasis:
    """Legendre polynomials over the box of a grid, fitted by weighted least squares.

    The penalty is on third derivatives, so a coil's broad gradient or bright centre is removed at any strength.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._axes = self._polynomials(grid)
        self._roughness = _third_derivative_energy(grid.spacing * grid.shape / 2 / _SMOOTHING_MM)

    def fit(self, log_ratio: np.ndarray, weights: np.ndarray, stiffness: float = 1.0) -> np.ndarray:
        pairs = [(axis[:, :, None] * axis[:, None, :]).reshape(len(axis), -1) for axis in self._axes]
        normal = _contract(weights, pairs).reshape((_TERMS_PER_AXIS,) * 6).transpose(0, 2, 4, 1, 3, 5)
        penalty = stiffness * self._roughness + 1e-7 * np.eye(len(self._roughness))
        system = normal.reshape(penalty.shape) + penalty * (float(weights.sum()) + 1e-9)
        coefficients = np.linalg.solve(system, _contract(weights * log_ratio, self._axes).ravel())
        return coefficients.reshape((_TERMS_PER_AXIS,) * 3)

    def field(self, coefficients: np.ndarray, grid: Grid | None = None) -> np.ndarray:
        """The bias on a grid with the same axes; beyond the fitted box it keeps the value at the box's face."""
        axes = self._axes if grid is None else self._polynomials(grid)
        log_field = _contract(coefficients.astype(np.float32), [axis.T.astype(np.float32) for axis in axes])
        return np.exp(np.clip(log_field, -4, 4, out=log_field), out=log_field)

    def _polynomials(self, grid: Grid) -> list[np.ndarray]:
        to_own = np.linalg.inv(self._grid.affine) @ grid.affine
        shares = [
            (to_own[axis, axis] * np.arange(grid.shape[axis]) + to_own[axis, 3] + 0.5) / self._grid.shape[axis]
            for axis in range(3)
        ]
        return [legendre.legvander(np.clip(2 * share - 1, -1, 1), _TERMS_PER_AXIS - 1) for share in shares]


def _third_derivative_energy(half_extent: np.ndarray) -> np.ndarray:
    """The quadratic form that gives the mean square of all third derivatives over the box."""
    mean_squares = 1 / (2 * np.arange(_TERMS_PER_AXIS) + 1)
    derivatives = [legendre.legder(np.eye(_TERMS_PER_AXIS), order) for order in range(4)]
    grams = [(series.T * mean_squares[: len(series)]) @ series for series in derivatives]
    energy = np.zeros((_TERMS_PER_AXIS**3,) * 2)
    for orders in product(range(4), repeat=3):
        if sum(orders) == 3:
            weight = 6 / prod(map(factorial, orders)) / np.prod(half_extent ** (2 * np.array(orders)))
            x, y, z = (grams[order] for order in orders)
            energy += weight * np.kron(x, np.kron(y, z))
    return energy


def _contract(array: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """Multiply each axis of a 3D array by its matrix."""
    for matrix in matrices:
        array = np.tensordot(array, matrix, (0, 0))
    return array
