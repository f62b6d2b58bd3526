"""Maps from world points to world points: a (4, 4) matrix, or a `Warp`."""

from dataclasses import dataclass, field, replace

import numpy as np

from bidsclf.imaging.volume import Grid


@dataclass(frozen=True, eq=False)
class Warp:
    """Takes a point through `before`, moves it by the displacement found there, then takes it through `after`.

    `displacement` is float32 of shape (3, *grid.shape), in voxels of `grid` along its axes.
    `matrix @ warp` and `warp @ matrix` compose, right to left as matrices do.
    """

    displacement: np.ndarray
    grid: Grid
    before: np.ndarray = field(default_factory=lambda: np.eye(4))
    after: np.ndarray = field(default_factory=lambda: np.eye(4))

    __array_ufunc__ = None  # Makes NumPy hand `matrix @ warp` to __rmatmul__.

    def __rmatmul__(self, matrix: np.ndarray) -> "Warp":
        return replace(self, after=matrix @ self.after)

    def __matmul__(self, matrix: np.ndarray) -> "Warp":
        return replace(self, before=self.before @ matrix)

    @property
    def linear(self) -> np.ndarray:
        """The map without its displacement."""
        return self.after @ self.before


def translation(offset: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def rotation(pitch: float, roll: float, yaw: float) -> np.ndarray:
    """Turns about the x, y and z axes through the origin, in that order, in radians."""
    matrix = np.eye(4)
    for angle, (a, b) in zip((pitch, roll, yaw), ((1, 2), (2, 0), (0, 1)), strict=True):
        turn = np.eye(4)
        turn[a, a] = turn[b, b] = np.cos(angle)
        turn[b, a], turn[a, b] = np.sin(angle), -np.sin(angle)
        matrix = turn @ matrix
    return matrix
