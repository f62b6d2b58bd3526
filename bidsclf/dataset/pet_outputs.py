"""Writing one PET's results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidsclf.dataset.atomic import write_json, write_text
from bidsclf.dataset.images import write_compact_image
from bidsclf.dataset.names import PetNames, sidecar_of
from bidsclf.dataset.processed import ProcessedPet
from bidsclf.dataset.records import write_record
from bidsclf.dataset.scan_outputs import write_regions
from bidsclf.imaging.quality import Quality
from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.volume import Volume

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def write_suvr(names: PetNames, native: Volume, standard: Volume, to_pet: np.ndarray, keys: dict[str, Any]) -> None:
    """The SUVR on the T1w and on the template, with `keys` in both sidecars, and the rigid transform."""
    common = {"Units": "SUVR", "SkullStripped": False, **keys}
    write_compact_image(names.aligned, native)
    description = (
        "The static PET's own voxels over its reference region's mean, with a header that lays them on the T1w."
    )
    write_json(
        sidecar_of(names.aligned), {"Description": description, "SpatialReference": keys["Sources"][-1], **common}
    )
    write_compact_image(names.suvr, standard, in_mni=True)
    description = "Uptake over the reference region's mean, unsmoothed, without correction for partial volume."
    write_json(sidecar_of(names.suvr), {"Description": description, **common})
    write_text(names.to_pet, _itk_affine(to_pet))


def write_regional_suvr(names: PetNames, atlas: Atlas, suvr: Sequence[float] | np.ndarray) -> None:
    meaning = {"Description": "The region's mean over the reference region's; n/a if over a fifth of it is out of view"}
    write_regions(names.regions(atlas.name), atlas, ProcessedPet.column, suvr, meaning)


def write_pet_quality(names: PetNames, quality: Quality, provenance: dict[str, Any]) -> None:
    """The last file of a scan, which declares it finished."""
    measures = {name: round(float(value), 4) for name, value in quality.measures.items()}
    write_record(
        names.quality, {**measures, "passed": bool(quality.passed), "problems": quality.problems, **provenance}
    )


def _itk_affine(matrix: np.ndarray) -> str:
    lps = _RAS_TO_LPS @ matrix @ _RAS_TO_LPS
    parameters = " ".join(f"{value:.10g}" for value in (*lps[:3, :3].ravel(), *lps[:3, 3]))
    return (
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {parameters}\nFixedParameters: 0 0 0\n"
    )
