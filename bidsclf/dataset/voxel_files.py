"""The names of the voxel-wise analyses' files, and the writing of their maps."""

from pathlib import Path
from typing import Any

from bidsclf.dataset.images import write_image
from bidsclf.dataset.names import sidecar_of
from bidsclf.dataset.records import write_record
from bidsclf.imaging.volume import Volume

TEMPLATE_ENDING = "desc-study_template.nii.gz"


def width_entity(fwhm: float | None) -> str:
    """`fwhm-6`, or `fwhm-2p5`: a label cannot hold a point."""
    return "fwhm-unknown" if fwhm is None else f"fwhm-{fwhm:g}".replace(".", "p")


def statmap_ending(entity: str, statistic: str) -> str:
    return f"{entity}_stat-{statistic}_statmap.nii.gz"


def mask_ending(entity: str, description: str) -> str:
    return f"{entity}_desc-{description}_mask.nii.gz"


def write_map(path: Path, volume: Volume, sidecar: dict[str, Any]) -> None:
    write_image(path, volume, in_mni=True)
    write_record(sidecar_of(path), sidecar)
