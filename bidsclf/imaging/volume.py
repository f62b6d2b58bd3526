"""Voxels and where they lie. World coordinates are RAS millimetres throughout."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice of voxels; `affine` (4, 4) takes voxel indices to world points."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    def points(self, chosen: np.ndarray) -> np.ndarray:
        """The (n, 3) world points of a mask's voxels."""
        return np.argwhere(chosen) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def with_spacing(self, millimetres: float | np.ndarray) -> "Grid":
        """The same box, centre and axes with other voxels."""
        step = millimetres / self.spacing
        shape = np.maximum(np.ceil((np.array(self.shape) - 1) / step - 1e-3).astype(int) + 1, 2)
        to_old = np.diag([*step, 1.0])
        to_old[:3, 3] = ((np.array(self.shape) - 1) - (shape - 1) * step) / 2
        return Grid(tuple(map(int, shape)), self.affine @ to_old)


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D array on a grid."""

    data: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.data.shape[:3], self.affine)

    @property
    def millilitres(self) -> float:
        """The volume of a mask or of a map of fractions."""
        return float(self.data.sum(dtype=float)) * self.grid.voxel_mm3 / 1000

    def like(self, data: np.ndarray) -> "Volume":
        """Other values on this grid."""
        return Volume(data, self.affine)

    def every(self, steps: np.ndarray) -> "Volume":
        """Every n-th voxel along each axis, where it lay."""
        return self[tuple(slice(0, None, int(step)) for step in steps)]

    def __getitem__(self, box: tuple[slice, ...]) -> "Volume":
        """A part of the volume, where it lay. Slices give their start and have no negative step."""
        to_whole = np.diag([*(part.step or 1 for part in box), 1.0])
        to_whole[:3, 3] = [part.start for part in box]
        return Volume(np.ascontiguousarray(self.data[box]), self.affine @ to_whole)
