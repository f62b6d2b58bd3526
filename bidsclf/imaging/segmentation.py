"""Correct a placed head's bias, find its brain and split that into tissues."""

from dataclasses import dataclass

import numpy as np

from bidsclf.imaging.denoise import denoised, noise_level
from bidsclf.imaging.extraction import brain_share
from bidsclf.imaging.fields import invert
from bidsclf.imaging.intensity import IntensityModel, fit_intensities, sample_steps
from bidsclf.imaging.normalization import brain_image, warp_brain, warp_head
from bidsclf.imaging.priors import carry_priors
from bidsclf.imaging.template import Template
from bidsclf.imaging.tissues import tissue_fractions, tissue_scale
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume

# Depths below the warped template's brain surface. The mask takes in a rim of CSF, and cortex that reaches further.
_RIM_MM, _CORTEX_LIMIT_MM, _SEARCH_MM, _HOLES_MM = -1.5, -4.0, -9.0, 3.0


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Volumes on one grid. `to_native` takes template points to theirs."""

    mask: Volume
    gm: Volume
    wm: Volume
    to_native: Warp
    to_template: Warp


def segment(head: Volume, template: Template, matrix: np.ndarray, denoise: bool) -> tuple[Segmentation, IntensityModel]:
    """A rough warp gives the priors that clean the image; the clean image gives the warp and priors that count."""
    priors = carry_priors(template, head.grid, invert(warp_head(head, template, matrix)))
    model = fit_intensities(head, priors.at(tuple(slice(0, None, step) for step in sample_steps(head.grid))))
    image = model.corrected(head)
    if denoise:
        image = image.like(denoised(image.data, noise_level(image.data, priors.wm > 0.95)))
    tissue = tissue_scale(image, model.levels)
    share = brain_share(tissue, priors)

    to_native = warp_brain(brain_image(tissue, share), template, matrix)
    to_template = invert(to_native)
    priors = carry_priors(template, head.grid, to_template, where=priors.depth > _SEARCH_MM)
    mask = (priors.depth > _RIM_MM) | ((share > 0.5) & (tissue.data > 0.3) & (priors.depth > _CORTEX_LIMIT_MM))
    mask &= (head.data > 0) | (priors.depth > _HOLES_MM)
    gm, wm = np.zeros((2, *mask.shape), np.float32)
    gm[mask], wm[mask] = tissue_fractions(tissue.data[mask], share[mask], priors.at(mask), model.levels)
    return Segmentation(head.like(mask), head.like(gm), head.like(wm), to_native, to_template), model
