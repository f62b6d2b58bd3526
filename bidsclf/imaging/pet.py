"""Uptake ratios of a static PET, on the anatomy of the same person's T1w."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bidsclf.imaging.crop import in_memory_order, occupied_box, transposed
from bidsclf.imaging.filters import smooth
from bidsclf.imaging.pet_registration import (
    EVEN_CONTRAST,
    FDG_CONTRAST,
    Alignment,
    TissueModel,
    field_of_view,
    register_pet,
)
from bidsclf.imaging.quality import Quality
from bidsclf.imaging.regions import Atlas, regional_sums
from bidsclf.imaging.resample import resample
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume

Reference = Literal["pons", "cerebellum", "brain"]

# CerebrA's codes. It has no pons, which is the bulge of its brainstem between these heights.
_BRAINSTEM, _CEREBELLAR_CORTEX = (11, 62), (46, 97)
_PONS_HEIGHTS_MM = (-45, -25)
_MARGIN_MM = 16
_LEAST_IN_VIEW = 0.8
_LEAST_FIT = 0.6
_MIRROR_MARGIN = 0.03
_LEAST_FDG_CONTRAST = 1.2
_PLAUSIBLE_SUVR = (0.4, 5.0)
_MOST_MOTION_MM = 15.0


@dataclass(frozen=True)
class Brain:
    """What PET needs from a T1w: volumes on one grid, with CerebrA's `labels`, and the warp of its points to MNI."""

    t1w: Volume
    gm: Volume
    wm: Volume
    labels: Volume
    to_template: Warp

    def cropped(self) -> "Brain":
        box = occupied_box(self.gm.data + self.wm.data > 0.5, _MARGIN_MM / self.gm.grid.spacing)
        t1w, gm, wm, labels = (transposed(volume)[box[::-1]] for volume in (self.t1w, self.gm, self.wm, self.labels))
        return Brain(t1w, gm, wm, labels, self.to_template)


@dataclass(frozen=True)
class Uptake:
    """`suvr` has the PET's own voxels, and a header that lays them on the T1w.

    Without uptake in the reference region, `reference_mean` is NaN and `suvr` is blank.
    """

    suvr: Volume
    to_pet: np.ndarray
    reference_mask: Volume
    reference_mean: float
    quality: Quality


def process_pet(pet: Volume, brain: Brain, cerebra: Atlas, reference: Reference, is_fdg: bool) -> Uptake:
    """Register `pet` rigidly, measure it in the reference region and judge the result."""
    brain = brain.cropped()
    model = TissueModel.of(brain.t1w, brain.gm, brain.wm)
    alignment = register_pet(pet, model, FDG_CONTRAST if is_fdg else EVEN_CONTRAST, _midplane_mirror(brain.to_template))
    aligned = Volume(pet.data, np.linalg.inv(alignment.to_pet) @ pet.affine)
    tissue = brain.gm.data + brain.wm.data > 0.5
    values, in_view = _sample(aligned, brain.gm.like(tissue))
    region = _reference_region(reference, brain, cerebra) & tissue
    reference_mean = _mean(values[region & in_view])
    if not reference_mean > 0:
        reference_mean = np.nan
    measures = {
        "fit": alignment.fit,
        "mirrored_fit": alignment.mirrored_fit,
        "brain_in_view": _mean(in_view[tissue]),
        "reference_in_view": _mean(in_view[region]),
        "grey_to_white": _grey_to_white(alignment),
        "grey_suvr": _mean(values[(brain.gm.data > 0.5) & in_view]) / reference_mean,
    }
    quality = Quality(measures, _problems(measures, reference, is_fdg))
    suvr = aligned.like(pet.data / np.float32(reference_mean) if reference_mean > 0 else np.zeros_like(pet.data))
    return Uptake(suvr, alignment.to_pet, brain.gm.like(region), reference_mean, quality)


def with_motion(quality: Quality, motion_mm: float | None) -> Quality:
    """Realignment mends the frames' poses, but not their attenuation correction, which assumed a still head."""
    if motion_mm is None:
        return quality
    problem = f"The head moved by {motion_mm:.0f} mm between frames, over the limit of {_MOST_MOTION_MM:.0f}."
    return Quality(
        quality.measures | {"motion_mm": motion_mm}, quality.problems + [problem] * (motion_mm > _MOST_MOTION_MM)
    )


def regional_means(aligned: Volume, labels: Volume, atlas: Atlas) -> np.ndarray:
    """The mean in each of `atlas.regions`, or NaN for one that is not nearly all in the scanner's view."""
    labels = in_memory_order(labels)
    labels = labels[occupied_box(labels.data > 0, 1)]
    values, in_view = _sample(aligned, labels.like(labels.data > 0))
    layers = (values * in_view, in_view, np.ones_like(in_view))
    total, seen, size = (regional_sums(labels, labels.like(layer), atlas) for layer in layers)
    return np.where(seen > _LEAST_IN_VIEW * size, total / np.maximum(seen, 1), np.nan)


def pons_mask(cerebra: Atlas) -> Volume:
    """The pons on the template, eroded by about 2 mm so that CSF and the temporal lobes do not spill into it."""
    stem = cerebra.labels.like(np.isin(cerebra.labels.data, _BRAINSTEM))
    stem = stem[occupied_box(stem.data, 6)]
    heights = stem.affine[2, 3] + stem.affine[2, 2] * np.arange(stem.data.shape[2])
    return stem.like(
        (smooth(stem.data, 2.0) > 0.85) & (heights >= _PONS_HEIGHTS_MM[0]) & (heights <= _PONS_HEIGHTS_MM[1])
    )


def _midplane_mirror(to_template: Warp) -> np.ndarray:
    """The reflection in the plane that the template calls x = 0."""
    plane = to_template.linear[0] / np.linalg.norm(to_template.linear[0, :3])
    return np.eye(4) - 2 * np.outer([*plane[:3], 0], plane)


def _reference_region(reference: Reference, brain: Brain, cerebra: Atlas) -> np.ndarray:
    if reference == "pons":
        stem = np.isin(brain.labels.data, _BRAINSTEM)
        return resample(pons_mask(cerebra), brain.labels.grid, brain.to_template, nearest=True, where=stem).data
    if reference == "cerebellum":
        return np.isin(brain.labels.data, _CEREBELLAR_CORTEX) & (brain.gm.data > 0.5)
    return np.ones(brain.labels.data.shape, bool)


def _sample(aligned: Volume, mask: Volume) -> tuple[np.ndarray, np.ndarray]:
    values, view = (resample(image, mask.grid, where=mask.data).data for image in (aligned, field_of_view(aligned)))
    return values, view > 0.99


def _mean(values: np.ndarray) -> float:
    return float(values.mean(dtype=np.float64)) if values.size else np.nan


def _grey_to_white(alignment: Alignment) -> float:
    """Capped at 10, since a scanner sharper than the model can leave white matter no weight at all."""
    return alignment.grey_uptake / max(alignment.white_uptake, abs(alignment.grey_uptake) / 10, 1e-30)


def _problems(measures: dict[str, float], reference: Reference, is_fdg: bool) -> list[str]:
    fit, mirrored_fit, brain, region, contrast, suvr = measures.values()
    checks = [
        (
            fit >= _LEAST_FIT,
            f"The PET does not match the T1w's anatomy (fit {fit:.2f}, under {_LEAST_FIT}): it is misregistered, "
            "very noisy, or not this brain.",
        ),
        (
            mirrored_fit <= max(fit + _MIRROR_MARGIN, _LEAST_FIT),
            f"The PET's mirror image fits the T1w better ({mirrored_fit:.2f} against {fit:.2f}): left and right seem "
            "to be swapped in one of the two headers.",
        ),
        (brain >= _LEAST_IN_VIEW, f"Only {brain:.0%} of the brain is in the PET's field of view."),
        (region >= _LEAST_IN_VIEW, f"Only {region:.0%} of the reference region ({reference}) is in the PET's view."),
        (
            contrast >= _LEAST_FDG_CONTRAST or not is_fdg,
            f"The PET does not look like FDG: grey matter has {contrast:.2f} times the uptake of white, where FDG "
            f"gives over {_LEAST_FDG_CONTRAST}. Check its tracer.",
        ),
        (
            _PLAUSIBLE_SUVR[0] <= suvr <= _PLAUSIBLE_SUVR[1],
            f"Grey matter has an SUVR of {suvr:.2f}, outside {_PLAUSIBLE_SUVR[0]} to {_PLAUSIBLE_SUVR[1]}: the "
            f"reference region ({reference}) cannot be trusted.",
        ),
    ]
    return [problem for passed, problem in checks if not passed]
