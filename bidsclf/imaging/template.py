"""What the anatomical pipeline needs to know about the average head."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidsclf.imaging.volume import Grid, Volume

# The template's brain mask hugs the cortex; the inside of its skull lies about this far out.
_SKULL_DEPTH_MM = -3.0


@dataclass(frozen=True, eq=False)
class Template:
    """The average head, and `grid`, the coarser one that results are written on.

    `t1w` has its skull and lies in 0..1. `maps` is float32 of shape (5, *t1w.shape): the fields of `Priors`, in order.
    """

    t1w: Volume
    maps: np.ndarray
    grid: Grid

    @property
    def gm(self) -> Volume:
        return self.t1w.like(self.maps[0])

    @property
    def wm(self) -> Volume:
        return self.t1w.like(self.maps[1])

    @property
    def nuclei(self) -> Volume:
        return self.t1w.like(self.maps[2])

    @property
    def depth(self) -> Volume:
        """Millimetres inside the brain mask, negative outside."""
        return self.t1w.like(self.maps[4])

    @cached_property
    def brain_mask(self) -> Volume:
        return self.within(0)

    @cached_property
    def intracranial(self) -> Volume:
        return self.within(-_SKULL_DEPTH_MM)

    @cached_property
    def csf(self) -> Volume:
        return self.gm.like(np.maximum(self.intracranial.data - self.gm.data - self.wm.data, 0))

    def within(self, margin_mm: float) -> Volume:
        """The brain mask, grown by a margin."""
        return self.depth.like(self.depth.data > -margin_mm)
