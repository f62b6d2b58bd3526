"""Atlases, and sums over their regions."""

from dataclasses import dataclass

import numpy as np

from bidsclf.imaging.resample import resample
from bidsclf.imaging.transforms import Warp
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


def label_brain(atlas: Atlas, brain_mask: Volume, to_template: Warp) -> Volume:
    """The atlas on a person's grid, within their brain."""
    return resample(atlas.labels, brain_mask.grid, to_template, nearest=True, where=brain_mask.data > 0)


def regional_sums(labels: Volume, values: Volume, atlas: Atlas) -> np.ndarray:
    """The sum of `values` over each region's voxels, in the order of `atlas.regions`. Both share one grid."""
    indices = [region.index for region in atlas.regions]
    labelled = labels.data > 0
    return np.bincount(labels.data[labelled], values.data[labelled], max(indices) + 1)[indices]
