"""The grey-matter mask and the significant VBM voxels of many training sets at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from bidsclf.learning.vbm import Design, t_from_correlation, unit_residuals
from bidsclf.learning.vbm_threshold import family_wise_threshold, fwhm_from_correlation

_VOXELS_PER_PRODUCT = 1024
_SMOOTHNESS_SAMPLES = 2500


def grey_matter_rows(values: np.ndarray, trains: Sequence[np.ndarray], threshold: float) -> list[np.ndarray]:
    """For each training set, the rows of `values` (voxels, people) whose mean in that set exceeds `threshold`."""
    averaging = _membership(trains, values.shape[1]) / np.array([len(train) for train in trains], np.float32)
    above = np.concatenate([block @ averaging > threshold for block in _blocks(values)])
    return [np.flatnonzero(column).astype(np.int32) for column in above.T]


def fold_t_maps(values: np.ndarray, trains: Sequence[np.ndarray], designs: Sequence[Design]) -> np.ndarray:
    """(folds, voxels): each training set's t map, from two products shared by all of them."""
    n_terms = 1 + max(len(design.nuisance) for design in designs)
    bases = np.zeros((n_terms, len(trains), values.shape[1]), np.float32)
    for fold, (train, design) in enumerate(zip(trains, designs, strict=True)):
        bases[: len(design.nuisance) + 1, fold, train] = np.vstack([design.effect, design.nuisance])
    membership = _membership(trains, values.shape[1]).T
    dofs = np.array([[max(design.dof, 0)] for design in designs], np.float32)
    maps = []
    for block in _blocks(values):
        # Any offset gives the same t; a near one keeps the sums of squares from cancelling in float32.
        shifted = block - block[:, :1]
        fits = (bases.reshape(-1, values.shape[1]) @ shifted.T).reshape(n_terms, len(trains), -1)
        total = membership @ np.square(shifted, out=shifted).T
        left = total - np.einsum("tfv,tfv->fv", fits[1:], fits[1:])
        correlation = np.divide(fits[0], np.sqrt(np.abs(left)), out=np.zeros_like(left), where=left > 1e-5 * total)
        maps.append(t_from_correlation(correlation, dofs))
    return np.hstack(maps)


class FieldThreshold:
    """Finds a training set's family-wise threshold from the smoothness of its own residuals."""

    def __init__(self, values: np.ndarray, field: np.ndarray) -> None:
        """`field` is the 3D mask whose voxels, in C order, are the rows of `values`."""
        self._shape = field.shape
        self._positions = np.flatnonzero(field)
        row_at = np.full(field.shape, -1, np.int32)
        row_at[field] = np.arange(len(values))
        stride = max(1, round((len(values) / _SMOOTHNESS_SAMPLES) ** (1 / 3)))
        here, ahead = slice(0, -1, stride), slice(1, None, stride)
        corners = [(here, here, here), (ahead, here, here), (here, ahead, here), (here, here, ahead)]
        rows = np.stack([row_at[corner].ravel() for corner in corners])
        self._rows = rows[:, (rows >= 0).all(axis=0)]
        self._samples = values[self._rows]

    def __call__(self, rows: np.ndarray, train: np.ndarray, design: Design, alpha: float) -> float:
        """The |t| to pass when `rows` are searched."""
        mask = np.zeros(self._shape, bool)
        mask.reshape(-1)[self._positions[rows]] = True
        inside = mask.reshape(-1)[self._positions[self._rows]].all(axis=0)
        samples = self._samples[:, inside].take(train, axis=2).reshape(-1, len(train))
        residuals = unit_residuals(samples, np.vstack([design.nuisance, design.effect])).reshape(4, -1, len(train))
        correlation = np.einsum("vp,avp->av", residuals[0], residuals[1:]).sum(axis=1) / max(inside.sum(), 1)
        return family_wise_threshold(mask, fwhm_from_correlation(correlation.astype(float)), design.dof, alpha)


def _membership(trains: Sequence[np.ndarray], n_people: int) -> np.ndarray:
    membership = np.zeros((n_people, len(trains)), np.float32)
    for fold, train in enumerate(trains):
        membership[train, fold] = 1
    return membership


def _blocks(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[start : start + _VOXELS_PER_PRODUCT] for start in range(0, len(values), _VOXELS_PER_PRODUCT))
