"""Choosing a person's T1w scans: raw images, or what fMRIPrep, sMRIPrep or PETPrep made of them."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from bidsclf.dataset.inputs import read_json_object
from bidsclf.dataset.names import TISSUES, Source, visit_stem
from bidsclf.dataset.scan_log import T1W, LogEntry
from bidsclf.dataset.scans import Dataset, Image
from bidsclf.errors import BidsclfError
from bidsclf.settings.run import RAW

OWN_SEGMENTATION = "bidsclf"
# These three share one anatomical workflow, so their tissue maps may be pooled.
_NIPREPS = ("smriprep", "fmriprep", "petprep")
_PREPROCESSED = "_desc-preproc_T1w"


@dataclass(frozen=True)
class T1wScan:
    """`maps` holds another tool's brain mask, GM, WM and CSF, or nothing when the image is raw."""

    source: Source
    image: Image
    maps: tuple[Image, ...] = ()
    segmentation: str = OWN_SEGMENTATION

    @property
    def inputs(self) -> tuple[Image, ...]:
        return self.image, *self.maps


def choose_t1w_scans(images: list[Image], sessions: Collection[str]) -> tuple[list[T1wScan], list[LogEntry]]:
    """One person's scans, and the images that cannot be used. `sessions` are the visits that they have folders for.

    Another tool's result stands for all of its visit's raw runs; of two tools, the one given first is taken.
    """
    native = [image for image in images if _is_native_magnitude(image)]
    raw = [T1wScan(image.source, image) for image in native if image.dataset.name == RAW and not _is_segmented(image)]
    adopted: list[T1wScan] = []
    left_out = []
    for image in filter(_is_segmented, native):
        behind = _visits_behind(image, {scan.source.session_id for scan in raw} or set(sessions))
        if len(behind) > 1:
            why = _why_shared(image, behind, has_raw=bool(raw))
            left_out += [LogEntry(visit_stem(image.source.participant_id, visit), T1W, why) for visit in behind]
        elif not any(scan.source.session_id == behind[0] and scan.image.dataset != image.dataset for scan in adopted):
            adopted.append(_adopt(image, behind[0]))
    covered = {scan.source.session_id for scan in adopted}
    scans, twins = _without_twins([*adopted, *(scan for scan in raw if scan.source.session_id not in covered)])
    return scans, left_out + twins


def _is_native_magnitude(image: Image) -> bool:
    return image.suffix == T1W and "space" not in image.entities and image.entities.get("part", "mag") == "mag"


def _is_segmented(image: Image) -> bool:
    """In a `--derivatives` folder a missing map is a fault to report; in the dataset itself it means a raw scan."""
    return _PREPROCESSED in image.path.name and (image.dataset.name != RAW or _maps_of(image)[1].path.exists())


def _maps_of(image: Image) -> tuple[Image, ...]:
    endings = ["_desc-brain_mask", *(f"_label-{tissue}_probseg" for tissue in TISSUES)]
    return tuple(replace(image, path=image.path.with_name(image.path.name.replace(_PREPROCESSED, e))) for e in endings)


def _visits_behind(image: Image, with_t1w: set[str | None]) -> list[str | None]:
    """The visits whose scans an anatomical reference was, or may have been, made from."""
    own = image.source.session_id
    try:
        metadata = image.metadata()
    except BidsclfError:
        metadata = {}  # the sidecar is only a hint
    cited: set[str | None] = set(
        re.findall(r"ses-[a-zA-Z0-9]+", f"{metadata.get('Sources')} {metadata.get('RawSources')}")
    )
    if own:
        return sorted(cited | {own}, key=str)
    # Each raw T1w that went into a reference leaves a transform in its own visit.
    merged = (image.dataset.root / image.source.participant_id).glob("ses-*/anat/*_from-orig_to-T1w_*")
    return sorted(cited | {path.parent.parent.name for path in merged} or with_t1w or {None}, key=str)


def _why_shared(image: Image, visits: list[str | None], has_raw: bool) -> str:
    return (
        f"{image.path} is one anatomical reference shared by several visits ({', '.join(map(str, visits))}), so it "
        f"cannot stand for any of them. {'Their raw T1w are used instead' if has_raw else 'Supply their raw T1w'}; "
        "to reuse its maps, run fMRIPrep with --subject-anatomical-reference sessionwise."
    )


def _adopt(image: Image, session_id: str | None) -> T1wScan:
    others = [f"{key}-{value}" for key, value in image.source.entities.items() if key not in ("sub", "ses")]
    stem = "_".join(filter(None, [image.source.participant_id, session_id, *others]))
    return T1wScan(Source(stem), image, _maps_of(image), _segmentation_of(image.dataset))


@cache
def _segmentation_of(dataset: Dataset) -> str:
    try:
        tool = str(read_json_object(Path(dataset.root, "dataset_description.json"))["GeneratedBy"][0]["Name"])
    except (BidsclfError, LookupError, TypeError):
        return "sMRIPrep"
    return "sMRIPrep" if tool.casefold() in _NIPREPS else f"adopted from {tool}"


def _without_twins(scans: list[T1wScan]) -> tuple[list[T1wScan], list[LogEntry]]:
    """Two files with the same entities, such as a `.nii` beside a `.nii.gz`, would claim the same outputs."""
    by_source = defaultdict(list)
    for scan in scans:
        by_source[scan.source].append(scan)
    twins = []
    for source, alike in by_source.items():
        if len(alike) > 1:
            reason = f"{' and '.join(str(scan.image.path) for scan in alike)} name one scan. Keep one."
            twins.append(LogEntry(source.stem, T1W, reason, failed=True, refused=True))
    return [alike[0] for alike in by_source.values() if len(alike) == 1], twins
