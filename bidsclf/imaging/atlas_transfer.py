"""Bring an atlas from one template to another, and tell what its regions are."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bidsclf.imaging.regions import Atlas, Region
from bidsclf.imaging.registration import register_images
from bidsclf.imaging.resample import resample
from bidsclf.imaging.template import Template
from bidsclf.imaging.volume import Volume

_NOT_GREY = re.compile(r"ventricle|lat.?vent|white.?matter|brain.?stem|callosum|(?<![a-z])(wm|csf)(?![a-z])", re.I)
_LEAST_GREY_SHARE = 0.2


def carry_atlas(atlas: Atlas, from_brain: Volume, to_brain: Volume) -> Atlas:
    """An atlas drawn on `from_brain`, on the grid of `to_brain`. The two images must have the same contrast."""
    warp = register_images(to_brain, from_brain).to_moving
    return replace(atlas, labels=resample(atlas.labels, to_brain.grid, warp, nearest=True))


def overlap_with_brain(labels: Volume, template: Template) -> float:
    """The share of the smaller of the two, labelled volume or brain, that lies in the other."""
    brain = template.brain_mask
    shared_mm3 = (
        np.count_nonzero(resample(labels, brain.grid, nearest=True, where=brain.data).data) * brain.grid.voxel_mm3
    )
    sizes_mm3 = [np.count_nonzero(volume.data) * volume.grid.voxel_mm3 for volume in (labels, brain)]
    return shared_mm3 / max(min(sizes_mm3), 1.0)


def describe_regions(labels: Volume, names: Mapping[int, str], template: Template, guide: Atlas) -> tuple[Region, ...]:
    """Judge from its name and place whether each region is grey matter, and by `guide` whether it is cerebral."""
    brain = template.brain_mask
    codes = resample(labels, brain.grid, nearest=True, where=brain.data).data[brain.data]
    hindbrain = np.isin(guide.labels.data, [region.index for region in guide.regions if not region.is_cerebral])

    def share(weights: np.ndarray) -> np.ndarray:
        length = max(names) + 1
        return np.bincount(codes, weights[brain.data], length) / np.maximum(np.bincount(codes, minlength=length), 1)

    # The template's own map takes the bright deep nuclei for white matter.
    grey, behind = share(np.maximum(template.gm.data, guide.grey_mask)), share(hindbrain)
    return tuple(
        Region(
            index,
            name,
            bool(grey[index] >= _LEAST_GREY_SHARE and not _NOT_GREY.search(name)),
            bool(behind[index] < 0.5),
        )
        for index, name in sorted(names.items())
    )
