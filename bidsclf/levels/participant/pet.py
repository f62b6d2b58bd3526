"""The recipe for one PET.

It reads the anatomy from disk even when that was made a moment ago, so a PET added later gives the same numbers.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bidsclf.dataset.anat_outputs import StoredAnatomy
from bidsclf.dataset.atlases import CEREBRA, stored_atlas
from bidsclf.dataset.atomic import write_bytes
from bidsclf.dataset.images import read_frames, read_header, read_image
from bidsclf.dataset.names import AnatNames, PetNames
from bidsclf.dataset.pet_outputs import write_pet_quality, write_regional_suvr, write_suvr
from bidsclf.dataset.pet_scans import PetScan
from bidsclf.dataset.pet_timing import frame_weights
from bidsclf.dataset.processed import read_t1w
from bidsclf.dataset.tracers import FDG
from bidsclf.errors import MissingInputError
from bidsclf.imaging.pet import Brain, process_pet, regional_means, with_motion
from bidsclf.imaging.pet_frames import average_frames
from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Volume
from bidsclf.reports.person_figures import pet_figure
from bidsclf.templates.bundled import GRID, load_cerebra


def process(scan: PetScan, names: PetNames, anat: AnatNames, provenance: dict[str, Any]) -> None:
    """Average the frames, register to the T1w, divide by the reference region and carry the result to the template."""
    recipe, t1w = provenance["preprocessing"], read_t1w(anat)
    if t1w is None:
        raise MissingInputError(f"Another job removed {anat.quality}, which this PET needs. Run this job again.")
    static, averaging = _static_image(scan, recipe["pet_window"])
    anatomy, cerebra = StoredAnatomy(anat), load_cerebra()
    brain = Brain(anatomy.corrected, anatomy.gm, anatomy.wm, anatomy.labels(CEREBRA), anatomy.to_template)
    uptake = process_pet(static, brain, cerebra, recipe["pet_reference"], is_fdg=recipe["tracer"] == FDG)
    quality = with_motion(uptake.quality, averaging.pop("motion_mm", None))
    if not t1w.passed:
        quality = replace(quality, problems=[*quality.problems, "The T1w that it rests on failed quality control."])

    keys = {
        "TracerName": recipe["tracer"],
        "ReferenceRegion": recipe["pet_reference"],
        "ReferenceMean": uptake.reference_mean,
        "Reconstruction": scan.source.entities.get("rec", "n/a"),
        "PreferredTo": scan.passed_over,
        "Sources": [scan.image.uri, anat.uri(anat.corrected)],
    }
    write_suvr(names, uptake.suvr, resample(uptake.suvr, GRID, anatomy.to_native), uptake.to_pet, keys)
    write_regional_suvr(names, cerebra, regional_means(uptake.suvr, brain.labels, cerebra))
    write_bytes(names.figure("suvr"), pet_figure(uptake.suvr, uptake.reference_mask, anatomy))
    write_pet_quality(names, quality, {**averaging, "notes": _notes(scan, anat), **provenance})


def add_atlases(names: PetNames, anat: AnatNames, atlases: list[str]) -> None:
    """Average a finished SUVR image over the regions that the T1w's stage has drawn."""
    suvr, anatomy = read_image(names.aligned, allow_empty=True), StoredAnatomy(anat)
    for name in atlases:
        atlas = stored_atlas(name, names.output_dir)
        write_regional_suvr(names, atlas, regional_means(suvr, anatomy.labels(name), atlas))


def _static_image(scan: PetScan, window_minutes: list[float]) -> tuple[Volume, dict[str, Any]]:
    """One image, and what there is to record of how it was averaged."""
    path = scan.image.path
    frames = read_header(path).frames
    if frames == 1:
        return read_image(path), {"frames": 1}
    weights, minutes = frame_weights(scan, frames, window_minutes)
    used = np.flatnonzero(weights)
    static, motion_mm = average_frames(read_frames(path, used), weights[used], realign=not scan.is_realigned)
    return static, {"frames": len(used), "minutes_averaged": round(minutes, 2), "motion_mm": motion_mm}


def _notes(scan: PetScan, anat: AnatNames) -> list[str]:
    notes = []
    if scan.tracer is None:
        notes.append(
            "Neither its name nor a sidecar states the tracer. It is taken for FDG if its image looks like FDG."
        )
    if scan.passed_over:
        notes.append(f"It was preferred to {', '.join(scan.passed_over)}.")
    if anat.source.visit != scan.source.visit:
        notes.append(f"Its visit has no T1w, so it rests on the nearest: {anat.source.stem}.")
    if scan.is_realigned:
        notes.append(f"It is the preprocessed image from {scan.image.dataset.name}.")
    return notes
