"""The products of a large feature table that recursive elimination needs, shared between folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidsclf.runtime.compiled import fast_kernel

_ROWS_PER_GRAM = 1024
_ROWS_PER_CACHE_BLOCK = 128
_MOST_SETS_SHARING = 7
_ROWS_WORTH_A_GRAM = 192


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Features by row and people by column, float32 or float64; may be memory-mapped.

    A person's feature vector is their column times their entry of `scale`. Sets of rows are sorted int32 arrays.
    """

    values: np.ndarray
    scale: np.ndarray

    @property
    def n_people(self) -> int:
        return self.values.shape[1]

    @cached_property
    def offset(self) -> np.ndarray:
        """Subtracted from everyone in Gram matrices. An SVM's intercept absorbs it; it only keeps rounding small."""
        return self.values @ (self.scale / self.n_people).astype(self.values.dtype)

    def offset_along(self, rows: np.ndarray, weights: np.ndarray) -> float:
        """What to take from an intercept that was learned on Gram matrices, for it to fit the raw features."""
        return float(_dot_at(self.offset, rows, weights))

    def gram(self, rows: np.ndarray) -> np.ndarray:
        """Inner products over `rows` of the people and, last, the offset; summed over blocks in float64."""
        total = np.zeros((self.n_people + 1, self.n_people + 1))
        scale = self.scale.astype(self.values.dtype)
        rows_per_gram = max(_ROWS_PER_GRAM, 2 * self.n_people)
        for start in range(0, len(rows), rows_per_gram):
            block = _gather(self.values, rows[start : start + rows_per_gram], scale, self.offset)
            total += block.T @ block
        return total

    def grams(self, row_sets: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The Gram matrix of each set of rows. The rows that all sets hold are multiplied out once."""
        in_all = np.bincount(np.concatenate(row_sets), minlength=len(self.values)) == len(row_sets)
        shared = self.gram(np.flatnonzero(in_all).astype(np.int32))
        grams = [shared.copy() for _ in row_sets]
        self.add_grams(grams, [rows[~in_all[rows]] for rows in row_sets], sign=1)
        return grams

    def add_grams(self, grams: Sequence[np.ndarray], row_sets: Sequence[np.ndarray], sign: int) -> None:
        """Add (or subtract) the Gram matrix of each set of rows, in place.

        Folds share most of their training people and so drop many of the same rows. Rows are sorted by which sets
        hold them, and each such group is multiplied out once.
        """
        typical = np.mean([len(rows) for rows in row_sets])
        most_sharing = int(np.clip(np.log2(1 + typical / _ROWS_WORTH_A_GRAM), 1, _MOST_SETS_SHARING))
        if len(row_sets) > most_sharing:
            for some in np.array_split(range(len(row_sets)), -(-len(row_sets) // most_sharing)):
                self.add_grams([grams[index] for index in some], [row_sets[index] for index in some], sign)
            return
        groups = _group_by_holders(row_sets, len(self.values))
        self._add_groups(grams, groups, np.add if sign > 0 else np.subtract)

    def _add_groups(self, grams: Sequence[np.ndarray], groups: list[np.ndarray], add: np.ufunc) -> np.ndarray | float:
        """Give each Gram matrix the groups whose position has its bit set; return the sum of all groups."""
        if not any(len(rows) for rows in groups):
            return 0.0
        if not grams:
            return self.gram(groups[0])
        half = len(groups) // 2
        with_last = self._add_groups(grams[:-1], groups[half:], add)
        add(grams[-1], with_last, out=grams[-1])
        with_last += self._add_groups(grams[:-1], groups[:half], add)
        return with_last

    def combine_people(self, row_sets: Sequence[np.ndarray], mixes: np.ndarray) -> list[np.ndarray]:
        """For each set of rows, the sum of people's vectors weighted by that set's row of `mixes` (sets, people)."""
        rows, bounds = _joined(row_sets)
        sums = _dot_rows(self.values, rows, bounds, (mixes * self.scale).astype(self.values.dtype))
        return np.split(sums, bounds[1:-1])

    def project(self, row_sets: Sequence[np.ndarray], weights: Sequence[np.ndarray]) -> np.ndarray:
        """(sets, people): everyone's inner product with each set's weights."""
        return _sum_rows(self.values, *_joined(row_sets), np.concatenate(weights)) * self.scale


def _joined(row_sets: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(row_sets), np.cumsum([0, *map(len, row_sets)])


def _group_by_holders(row_sets: Sequence[np.ndarray], n_rows: int) -> list[np.ndarray]:
    """The rows held by exactly the sets whose bits are set in the group's position."""
    if len(row_sets) < 2:
        return [np.empty(0, np.int32), *row_sets]
    holders = np.zeros(n_rows, np.uint8)
    for index, rows in enumerate(row_sets):
        holders[rows] += 1 << index
    held = np.flatnonzero(holders > 0).astype(np.int32)
    sizes = np.bincount(holders[held], minlength=2 ** len(row_sets))
    return np.split(held[np.argsort(holders[held], kind="stable")], np.cumsum(sizes)[:-1])


@fast_kernel
def _dot_at(values: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for index, row in enumerate(rows):
        total += np.float64(values[row]) * weights[index]
    return total


@fast_kernel
def _gather(values: np.ndarray, rows: np.ndarray, scale: np.ndarray, offset: np.ndarray) -> np.ndarray:
    block = np.empty((len(rows), len(scale) + 1), values.dtype)
    for index, row in enumerate(rows):
        source, target, shift = values[row], block[index], offset[row]
        for person in range(len(scale)):
            target[person] = source[person] * scale[person] - shift
        target[-1] = shift
    return block


@fast_kernel
def _dot_rows(values: np.ndarray, rows: np.ndarray, bounds: np.ndarray, mixes: np.ndarray) -> np.ndarray:
    """Every set visits a block of the table while it is in the cache, so memory is read once for all of them."""
    sums = np.empty(len(rows), values.dtype)
    cursors = bounds[:-1].copy()
    for stop in range(_ROWS_PER_CACHE_BLOCK, len(values) + _ROWS_PER_CACHE_BLOCK, _ROWS_PER_CACHE_BLOCK):
        for index in range(len(cursors)):
            at, mix = cursors[index], mixes[index]
            while at < bounds[index + 1] and rows[at] < stop:
                source, total = values[rows[at]], values.dtype.type(0)
                for person in range(len(mix)):
                    total += source[person] * mix[person]
                sums[at] = total
                at += 1
            cursors[index] = at
    return sums


@fast_kernel
def _sum_rows(values: np.ndarray, rows: np.ndarray, bounds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n_people = values.shape[1]
    sums = np.zeros((len(bounds) - 1, n_people))
    partial = np.zeros((len(bounds) - 1, n_people), values.dtype)
    cursors = bounds[:-1].copy()
    for stop in range(_ROWS_PER_CACHE_BLOCK, len(values) + _ROWS_PER_CACHE_BLOCK, _ROWS_PER_CACHE_BLOCK):
        for index in range(len(cursors)):
            at, total = cursors[index], partial[index]
            while at < bounds[index + 1] and rows[at] < stop:
                source, weight = values[rows[at]], weights[at]
                for person in range(n_people):
                    total[person] += source[person] * weight
                at += 1
                if at % 512 == 0 or at == bounds[index + 1]:  # long sums belong in float64
                    for person in range(n_people):
                        sums[index, person] += total[person]
                        total[person] = 0
            cursors[index] = at
    return sums
