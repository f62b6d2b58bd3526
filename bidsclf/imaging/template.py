"""What the anatomical pipeline needs to know about the average head."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidsclf.imaging.volume import Grid, Volume

# The dura lies about this far outside the template's brain mask.
DURA_DEPTH_MM = -1.5


@dataclass(frozen=True, eq=False)
class Template:
    """Float32 volumes on one grid, and `grid`, the coarser one that results are written on.

    `t1w` has its skull and lies in 0..1. `nuclei` is the share of thalamus and basal ganglia, which are grey matter
    though almost as bright as white. `depth` is millimetres inside the brain mask, negative outside.
    """

    t1w: Volume
    gm: Volume
    wm: Volume
    nuclei: Volume
    depth: Volume
    grid: Grid

    @cached_property
    def brain_mask(self) -> Volume:
        return self.depth.like(self.depth.data > 0)

    @cached_property
    def intracranial(self) -> Volume:
        return self.depth.like(self.depth.data > DURA_DEPTH_MM)

    @cached_property
    def csf(self) -> Volume:
        return self.gm.like(np.maximum(self.intracranial.data - self.gm.data - self.wm.data, 0))
