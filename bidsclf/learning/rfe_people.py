"""People's smoothed maps on disk, as the voxel-wise classifiers read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from bidsclf.learning.head_size import tiv_exponent
from bidsclf.learning.rfe_products import FeatureTable

_SLAB_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class People:
    """`stack` is a (voxels, people) float32 `.npy` file. Threads share one mapping; other processes make their own."""

    stack: Path
    tiv_factors: np.ndarray
    confounds: np.ndarray

    @cached_property
    def table(self) -> FeatureTable:
        return self._mapped()

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.table.values.sum(axis=0, dtype=float)

    def tiv_exponent(self, train: np.ndarray, labels: np.ndarray) -> float:
        return tiv_exponent(self._totals[train], self.tiv_factors[train], labels)

    def project(self, row_sets: Sequence[np.ndarray], weights: Sequence[np.ndarray]) -> np.ndarray:
        """`FeatureTable.project`, holding no more than a slab of a large stack in memory."""
        n_slabs = -(-self.table.values.nbytes // _SLAB_BYTES)
        if n_slabs == 1:
            return self.table.project(row_sets, weights)
        total = np.zeros((len(row_sets), self.table.n_people))
        for slab in pairwise(np.linspace(0, len(self.table.values), n_slabs + 1).astype(np.int32)):
            parts = [slice(*rows.searchsorted(slab)) for rows in row_sets]
            rows_in = [rows[part] for rows, part in zip(row_sets, parts, strict=True)]
            weights_in = [values[part] for values, part in zip(weights, parts, strict=True)]
            total += self._mapped().project(rows_in, weights_in)
        return total

    def _mapped(self) -> FeatureTable:
        return FeatureTable(np.asarray(np.load(self.stack, mmap_mode="r")), self.tiv_factors)

    def __reduce__(self) -> tuple[Any, ...]:
        return People, (self.stack, self.tiv_factors, self.confounds)
