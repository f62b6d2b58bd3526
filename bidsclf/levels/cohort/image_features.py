"""Regional grey-matter volumes and SUVRs as features."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from bidsclf.errors import DataError
from bidsclf.imaging.regions import Atlas
from bidsclf.levels.cohort.cohort import Features
from bidsclf.levels.cohort.head_size import HeadSizes
from bidsclf.levels.cohort.scans import MRI, VisitScans
from bidsclf.runtime.parallel import Workers

_MB_PER_SCAN = 300


class ImageFeatures:
    """Reads each scan once, however many cohorts it is in."""

    def __init__(self, head_sizes: HeadSizes, include_cerebellum: bool, workers: Workers) -> None:
        self._head_sizes, self._include_cerebellum = head_sizes, include_cerebellum
        self._local_workers = Workers(workers.nprocs, workers.mem_mb)
        self._read: dict[tuple[str, VisitScans], np.ndarray] = {}

    def of(self, modality: str, scans: Sequence[VisitScans | None], atlas: Atlas) -> Features:
        """Ventricles, white matter and the brainstem are never features."""
        used = [r.is_grey and (r.is_cerebral or self._include_cerebellum) for r in atlas.regions]
        if not any(used):
            raise DataError(f"The atlas {atlas.name} has no cerebral grey-matter region. Try --include-cerebellum.")

        def read(one: VisitScans) -> np.ndarray:
            return one.regional(modality, atlas)[used] * (self._head_sizes.factor(one) if modality == MRI else 1.0)

        having = {row: one for row, one in enumerate(scans) if one and one.has(modality)}
        unread = [one for one in having.values() if (modality, one) not in self._read]
        if modality == MRI and any(one.external for one in unread):  # These are whole images; ours are small tables.
            rows = self._local_workers.map(read, unread, "Regional volumes", item_mb=_MB_PER_SCAN, threads=True)
        else:
            rows = list(map(read, unread))
        self._read |= {(modality, one): row for one, row in zip(unread, rows, strict=True)}

        regions = list(compress(atlas.regions, used))
        values = np.full((len(scans), len(regions)), np.nan)
        for row, one in having.items():
            values[row] = self._read[modality, one]
        return Features(tuple(region.name for region in regions), values, tuple(region.index for region in regions))
