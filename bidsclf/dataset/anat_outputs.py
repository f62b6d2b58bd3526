"""Writing one T1w's results, and reading its images back for the stages that build on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np

from bidsclf.dataset.atomic import atomic_path, write_json
from bidsclf.dataset.images import read_image, read_labels, write_compact_image, write_image
from bidsclf.dataset.names import TISSUES, AnatNames, sidecar_of
from bidsclf.dataset.processed import ProcessedT1w
from bidsclf.dataset.records import write_record
from bidsclf.dataset.scan_outputs import write_regions
from bidsclf.dataset.transforms import read_warp, write_warp
from bidsclf.imaging.anatomy import Anatomy
from bidsclf.imaging.crop import occupied_box
from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume

_STEPS = 255
# Rounded down, so that a full voxel never reads as more than 1.
_FRACTION_STEP = float(np.nextafter(np.float32(1 / _STEPS), np.float32(0)))
_MODULATED = (
    "Grey-matter fraction times the Jacobian of the whole transform, affine included, without smoothing. "
    "Values may exceed 1; their sum times the voxel volume is the grey-matter volume."
)


@dataclass(frozen=True)
class StoredAnatomy:
    """A finished T1w's images under the names that `Anatomy` gives them, each read when first used."""

    names: AnatNames

    @cached_property
    def corrected(self) -> Volume:
        return read_image(self.names.corrected)

    @cached_property
    def brain_mask(self) -> Volume:
        mask = read_image(self.names.brain_mask, allow_empty=True)
        return mask.like(mask.data > 0)

    @cached_property
    def gm(self) -> Volume:
        return read_image(self.names.tissue("GM"), allow_empty=True)

    @cached_property
    def wm(self) -> Volume:
        return read_image(self.names.tissue("WM"), allow_empty=True)

    @cached_property
    def csf(self) -> Volume:
        return read_image(self.names.tissue("CSF"), allow_empty=True)

    @cached_property
    def to_native(self) -> Warp:
        return read_warp(self.names.to_native)

    @cached_property
    def to_template(self) -> Warp:
        return read_warp(self.names.to_template)

    def labels(self, atlas: str) -> Volume:
        return read_labels(self.names.labels(atlas), allow_empty=True)


def write_anatomy(names: AnatNames, anatomy: Anatomy, sources: Sequence[str]) -> None:
    """The images and transforms, each with its sidecar."""

    def describe(path: Path, description: str, **keys: Any) -> None:
        write_json(sidecar_of(path), {"Description": description, **keys, "Sources": sources})

    write_compact_image(names.corrected, anatomy.corrected)
    describe(names.corrected, "The T1w without its bias field.", SkullStripped=bool(anatomy.stripped))
    write_image(names.brain_mask, anatomy.brain_mask.like(anatomy.brain_mask.data > 0))
    describe(names.brain_mask, "The brain, with its ventricles.", Type="Brain")
    for tissue, steps in zip(TISSUES, _in_steps([anatomy.gm, anatomy.wm, anatomy.csf]), strict=True):
        write_image(names.tissue(tissue), steps, slope=_FRACTION_STEP)
        describe(names.tissue(tissue), f"The fraction of each voxel that is {tissue}, in steps of 1/{_STEPS}.")
    write_compact_image(names.modulated_gm, anatomy.modulated_gm, in_mni=True)
    describe(names.modulated_gm, _MODULATED)
    for path, warp in ((names.to_native, anatomy.to_native), (names.to_template, anatomy.to_template)):
        with atomic_path(path) as partial:
            write_warp(partial, warp)


def write_labels(names: AnatNames, atlas: Atlas, labels: Volume, gm_volumes_mm3: np.ndarray) -> None:
    """An atlas on the person's brain, and the grey matter in each of its regions."""
    image = names.labels(atlas.name)
    write_image(image, labels)
    write_json(
        sidecar_of(image),
        {"Description": f"The {atlas.name} atlas on this brain.", "Sources": [names.uri(names.corrected)]},
    )
    meaning = {"Description": "Grey matter in the region; a voxel on a border is shared out", "Units": "mm^3"}
    write_regions(names.regions(atlas.name), atlas, ProcessedT1w.column, gm_volumes_mm3, meaning)


def write_quality(names: AnatNames, anatomy: Anatomy, provenance: dict[str, Any]) -> None:
    """The last file of a scan, which declares it finished."""
    tissues = {"gm_ml": anatomy.gm, "wm_ml": anatomy.wm, "csf_ml": anatomy.csf}
    volumes = {key: part.millilitres for key, part in tissues.items()}
    measures = {"tiv_ml": anatomy.tiv_ml, **volumes, **anatomy.quality.measures}
    verdict = {"passed": bool(anatomy.quality.passed), "problems": list(anatomy.quality.problems)}
    rounded = {name: round(float(value), 4) for name, value in measures.items()}
    scan = {"stripped": bool(anatomy.stripped), "voxel_size_mm": anatomy.gm.grid.spacing.round(3).tolist()}
    write_record(names.quality, {**rounded, **scan, **verdict, **provenance})


def _in_steps(fractions: list[Volume]) -> list[Volume]:
    """Bytes, found by rounding the running total, so that the fractions of a voxel never add up to more than 1."""
    box = occupied_box(reduce(np.logical_or, (fraction.data > 0 for fraction in fractions)))
    total = np.zeros_like(fractions[0].data[box], np.float32)
    before = np.zeros_like(total, np.uint8)
    volumes = []
    for fraction in fractions:
        total += fraction.data[box]
        after = (total.clip(0, 1) * _STEPS + 0.5).astype(np.uint8)
        steps = np.zeros(fraction.data.shape, np.uint8, order="F")
        steps[box] = after - before
        volumes.append(fraction.like(steps))
        before = after
    return volumes
