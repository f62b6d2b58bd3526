"""Measure how far a T1w's result can be trusted. No measure counts atrophy against a scan."""

from math import inf
from typing import NamedTuple

import numpy as np

from bidsclf.imaging.denoise import noise_level
from bidsclf.imaging.fields import local_jacobian
from bidsclf.imaging.normalization import brain_image_of_maps, template_brain
from bidsclf.imaging.placement import Placement
from bidsclf.imaging.quality import Quality
from bidsclf.imaging.resample import resample
from bidsclf.imaging.segmentation import Segmentation
from bidsclf.imaging.template import Template
from bidsclf.imaging.volume import Volume


class Limit(NamedTuple):
    low: float
    high: float
    meaning: str


LIMITS = {
    "contrast": Limit(0.06, inf, "White matter is not clearly brighter than grey, so this may not be a T1w image"),
    "contrast_to_noise": Limit(1.8, inf, "Noise hides the border between grey and white matter"),
    "coverage": Limit(0.96, inf, "Part of the brain is blank or outside the field of view"),
    "affine_fit": Limit(0.55, inf, "The head could not be matched to the template"),
    "affine_stretch": Limit(1, 1.45, "The head had to be stretched too far; check the voxel sizes in its header"),
    "template_fit": Limit(0.8, inf, "The warped brain does not match the template"),
    "jacobian_min": Limit(0.02, inf, "The warp folds"),
    "jacobian_spread": Limit(0, 0.9, "The warp is implausibly strong"),
    "brain_ml": Limit(550, 2000, "The volume of grey and white matter is implausible"),
    "gm_share": Limit(0.35, 0.78, "The share of grey matter in the brain is implausible"),
    "asymmetry": Limit(0, 0.2, "One hemisphere holds far less tissue than the other"),
}
_CORE_MM = 4.0


def check_anatomy(corrected: Volume, found: Segmentation, placement: Placement, template: Template) -> Quality:
    """`corrected` lies on the grid of the segmentation."""
    measures = _image_measures(corrected, found, placement, template) | _fit_measures(found, placement, template)
    measures = {name: round(float(np.nan_to_num(measures[name])), 4) for name in LIMITS}
    problems = [
        f"{meaning} ({name} is {measures[name]:.3g}; the limit is {low if measures[name] < low else high:g})."
        for name, (low, high, meaning) in LIMITS.items()
        if not low <= measures[name] <= high
    ]
    return Quality(measures, problems)


def _image_measures(
    corrected: Volume, found: Segmentation, placement: Placement, template: Template
) -> dict[str, float]:
    gm, wm, depth = (volume.every(np.full(3, 3)) for volume in (template.gm, template.wm, template.depth))
    # The template says where each tissue is, as the scan's own segmentation assumes the contrast that is in question.
    warped = resample(corrected, depth.grid, found.to_native).data
    grey, white = np.median(warped[gm.data > 0.8]), max(np.median(warped[wm.data > 0.9]), 1e-6)
    placed = resample(corrected, depth.grid, placement.matrix).data
    noise = noise_level(corrected.data, found.wm.data > 0.5)
    return {
        "contrast": 1 - grey / white,
        "contrast_to_noise": (white - grey) / max(noise, 1e-3 * white),
        "coverage": np.mean(placed[depth.data > _CORE_MM] > 0),
    }


def _fit_measures(found: Segmentation, placement: Placement, template: Template) -> dict[str, float]:
    grid = found.to_native.grid
    inside = resample(template.depth, grid).data > 0
    brain = resample(brain_image_of_maps(found.gm, found.wm), grid, found.to_native, where=inside).data
    jacobian = local_jacobian(found.to_native.displacement)
    stretches = np.linalg.svd(placement.matrix[:3, :3], compute_uv=False)
    per_slice = (np.minimum(2 * brain, 1) * jacobian).sum(axis=(1, 2))
    left, right = per_slice[: len(per_slice) // 2].sum(), per_slice[-(len(per_slice) // 2) :].sum()
    gm_ml, wm_ml = found.gm.millilitres, found.wm.millilitres
    with np.errstate(all="ignore"):
        return {
            "affine_fit": placement.similarity,
            "affine_stretch": stretches[0] / stretches[-1],
            "template_fit": np.corrcoef(brain[inside], template_brain(template).data[inside])[0, 1],
            "jacobian_min": jacobian[inside].min(),
            "jacobian_spread": np.log(np.maximum(jacobian[inside], 0.01)).std(),
            "brain_ml": gm_ml + wm_ml,
            "gm_share": np.divide(gm_ml, gm_ml + wm_ml),
            "asymmetry": abs(left - right) / ((left + right) / 2),
        }
