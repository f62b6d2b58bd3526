"""Atlases, and sums over their regions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidsclf.imaging.volume import Volume


@dataclass(frozen=True)
class Region:
    index: int
    name: str
    is_grey: bool = True
    is_cerebral: bool = True


@dataclass(frozen=True, eq=False)
class Atlas:
    """Integer labels in template space; 0 is no region."""

    name: str
    labels: Volume
    regions: tuple[Region, ...]

    @cached_property
    def grey_mask(self) -> np.ndarray:
        return np.isin(self.labels.data, [region.index for region in self.regions if region.is_grey])


def regional_sums(labels: Volume, values: Volume, atlas: Atlas) -> np.ndarray:
    """The sum of `values` over each region's voxels, in the order of `atlas.regions`. Both share one grid."""
    indices = [region.index for region in atlas.regions]
    labelled = labels.data > 0
    return np.bincount(labels.data[labelled], values.data[labelled], max(indices) + 1)[indices]
