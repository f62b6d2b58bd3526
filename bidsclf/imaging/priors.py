"""The template's knowledge, carried to a person's voxels."""

from typing import NamedTuple

import numpy as np

from bidsclf.imaging.resample import resample_stack
from bidsclf.imaging.template import Template
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid

_FAR_OUTSIDE_MM = -32


class Priors(NamedTuple):
    """`nuclei` is the share of thalamus and basal ganglia, which are grey matter though almost as bright as white.

    `grey_zone` is 1 where a person may have grey matter. `depth` is millimetres inside the brain, negative outside.
    """

    gm: np.ndarray
    wm: np.ndarray
    nuclei: np.ndarray
    grey_zone: np.ndarray
    depth: np.ndarray

    def at(self, index: np.ndarray | tuple[slice, ...]) -> "Priors":
        return Priors(*(values[index] for values in self))


def carry_priors(template: Template, grid: Grid, to_template: Warp, where: np.ndarray | None = None) -> Priors:
    priors = Priors(*resample_stack(template.maps, template.t1w.affine, grid, to_template, where=where))
    # Resampling leaves zeros off the template, which must not pass for the brain's surface.
    priors.depth[(priors.depth == 0) & (priors.grey_zone == 0)] = _FAR_OUTSIDE_MM
    return priors
