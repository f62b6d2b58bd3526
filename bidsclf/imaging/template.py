"""What the anatomical pipeline needs to know about the average head."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bidsclf.imaging.resample import resample_stack
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid, Volume

# The dura lies about this far outside the template's brain mask.
DURA_DEPTH_MM = -1.5
_OUTSIDE_MM = 32


class Priors(NamedTuple):
    """The template's maps on a person's grid."""

    gm: np.ndarray
    wm: np.ndarray
    nuclei: np.ndarray
    grey_zone: np.ndarray
    depth: np.ndarray


@dataclass(frozen=True, eq=False)
class Template:
    """Float32 volumes on one grid, and `grid`, the coarser one that results are written on.

    `t1w` has its skull and lies in 0..1. `nuclei` is the share of thalamus and basal ganglia, which are grey matter
    though almost as bright as white. `grey_zone` is 1 where a person may have grey matter.
    `depth` is millimetres inside the brain mask, negative outside.
    """

    t1w: Volume
    gm: Volume
    wm: Volume
    nuclei: Volume
    grey_zone: Volume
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

    def within(self, margin_mm: float) -> Volume:
        """The brain mask, grown by a margin."""
        return self.depth.like(self.depth.data > -margin_mm)

    def priors_on(self, grid: Grid, to_template: Warp, where: np.ndarray | None = None) -> Priors:
        priors = Priors(*resample_stack(self._stacked_priors, self.gm.affine, grid, to_template, where=where))
        np.subtract(priors.depth, _OUTSIDE_MM, out=priors.depth)
        return priors

    @cached_property
    def _stacked_priors(self) -> np.ndarray:
        # Depth is shifted so that the zero which resampling gives off the grid means far outside.
        return np.stack([self.gm.data, self.wm.data, self.nuclei.data, self.grey_zone.data, self.depth.data + _OUTSIDE_MM])
