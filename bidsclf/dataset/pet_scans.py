"""Choosing the PET scans of a visit: the right tracer, corrected for attenuation, in one reconstruction."""

import re
from dataclasses import dataclass
from typing import Any

from bidsclf.dataset.names import Source
from bidsclf.dataset.scan_log import LogEntry
from bidsclf.dataset.scans import Image
from bidsclf.dataset.tracers import FDG, known_tracer, tracer_name
from bidsclf.errors import BidsclfError, DataError
from bidsclf.settings.run import RAW

# ADNI's images that were smoothed to one resolution across scanners, as Clinica names them.
_UNIFORM_RESOLUTION = "coregiso"
# NACC is the National Alzheimer's Coordinating Center.
_UNCORRECTED_LABEL = re.compile(r"^(nac(?!c)|noac|nonac)|nac$|uncorr", re.IGNORECASE)
_UNCORRECTED_METHOD = re.compile(
    r"\s*(no|none|false|nac|off|uncorr.*|not? .*(correct|applied|perform).*)\s*", re.IGNORECASE
)


@dataclass(frozen=True)
class PetScan:
    """`tracer` is None when no name or sidecar states it. `passed_over` names those it was preferred to."""

    image: Image
    metadata: dict[str, Any]
    tracer: str | None
    passed_over: tuple[str, ...] = ()

    @property
    def source(self) -> Source:
        return self.image.source

    @property
    def is_realigned(self) -> bool:
        return self.image.entities.get("desc") == "preproc"


def choose_pet_scans(images: list[Image], tracer: str) -> tuple[list[PetScan], list[LogEntry]]:
    """From one visit's images, the runs to process, and why the others are left out when none is."""
    scans, faults = [], []
    for image in _best_versions(images):
        if _named_tracer(image) in (None, tracer):
            try:
                scans.append(_read_scan(image, images))
            except BidsclfError as fault:
                refused = isinstance(fault, DataError)
                faults.append(LogEntry(image.source.stem, tracer, str(fault), failed=True, refused=refused))
    if faults:  # the scan that cannot be told might be the one to prefer
        return [], faults
    usable = [scan for scan in scans if not _why_unfit(scan, tracer)]
    stated = [scan for scan in usable if scan.tracer] or usable
    uniform = [scan for scan in stated if scan.source.entities.get("rec", "").startswith(_UNIFORM_RESOLUTION)]
    chosen = uniform or stated
    if not chosen:
        return [], _all_left_out(images, scans, tracer)
    if _is_ambiguous(chosen):
        reason = _list_candidates(chosen, tracer)
        return [], [LogEntry(scan.source.stem, tracer, reason, failed=True, refused=True) for scan in chosen]
    passed_over = tuple(scan.image.path.name for scan in usable if scan not in chosen)
    return [PetScan(scan.image, scan.metadata, scan.tracer, passed_over) for scan in chosen], []


def _best_versions(images: list[Image]) -> list[Image]:
    """For each scan, PETPrep's version on its own grid, else on the T1w's, else the raw image."""

    def rank(image: Image) -> int | None:
        space = image.entities.get("space")
        if space not in (None, "T1w", "anat", "petref") or "pvc" in image.entities:
            return None
        if image.entities.get("desc") == "preproc":
            return int(space is not None)
        return 2 if image.dataset.name == RAW else None

    ranks = {image: found for image in images if (found := rank(image)) is not None}
    best: dict[Source, Image] = {}
    for image in sorted(ranks, key=ranks.__getitem__):
        best.setdefault(image.source, image)
    return [
        image
        for image in ranks
        if (ranks[image], image.dataset) == (ranks[best[image.source]], best[image.source].dataset)
    ]


def _named_tracer(image: Image) -> str | None:
    """Before `trc-` existed, the tracer went into `acq-` or `rec-`."""
    entities = image.entities
    if "trc" in entities:
        return tracer_name(entities["trc"])
    return next(filter(None, (known_tracer(entities.get(key, "")) for key in ("acq", "rec", "task", "desc"))), None)


def _read_scan(image: Image, images: list[Image]) -> PetScan:
    raw = [other for other in images if other.dataset.name == RAW and other.source == image.source and other != image]
    metadata = {key: value for version in (*raw, image) for key, value in version.metadata().items()}
    named, stated = _named_tracer(image), str(metadata.get("TracerName") or "n/a")
    described = None if stated.casefold() in ("n/a", "unknown") else tracer_name(stated) or None
    # Two spellings of a tracer that we do not know may differ, but a known one has a single name.
    if named and described not in (None, named) and (known_tracer(stated) or known_tracer(named)):
        raise DataError(
            f"{image.path} is {named} by its name and {stated} by its sidecar's TracerName. Correct the wrong one."
        )
    return PetScan(image, metadata, named or described)


def _why_unfit(scan: PetScan, tracer: str) -> str:
    if scan.tracer not in (None, tracer):
        return f"its tracer is {scan.tracer}, not {tracer} (see --tracer)"
    isotope = str(scan.metadata.get("TracerRadionuclide", "18"))
    # A scan that states no tracer may be FDG, which its image must then bear out.
    if scan.tracer is None and (tracer != FDG or ("18" not in isotope and isotope != "n/a")):
        return f"neither its name nor a sidecar's TracerName says that it is {tracer}"
    labels = [scan.source.entities.get(key, "") for key in ("rec", "acq")]
    method = str(scan.metadata.get("AttenuationCorrection", ""))
    if any(map(_UNCORRECTED_LABEL.search, labels)) or _UNCORRECTED_METHOD.fullmatch(method):
        return "it is not corrected for attenuation"
    return ""


def _all_left_out(images: list[Image], scans: list[PetScan], tracer: str) -> list[LogEntry]:
    read = {scan.image: scan for scan in scans}
    reasons = {
        image: _why_unfit(read.get(image, PetScan(image, {}, _named_tracer(image))), tracer)
        for image in _best_versions(images)
    } or dict.fromkeys(images[:1], "it is not on the person's own grid; ask PETPrep for --output-spaces T1w")
    return [
        LogEntry(image.source.stem, tracer, f"{image.path.name} is not used: {why}.") for image, why in reasons.items()
    ]


def _is_ambiguous(scans: list[PetScan]) -> bool:
    """Runs of one acquisition and tracer follow the rule for runs. Any other difference is for the user to settle."""
    kinds = {re.sub(r"_run-\d+", "", scan.source.stem) for scan in scans}
    are_runs = len(kinds) == 1 and len({scan.source for scan in scans}) == len(scans) and scans[0].tracer
    return len(scans) > 1 and not are_runs


def _list_candidates(scans: list[PetScan], tracer: str) -> str:
    return (
        f"{scans[0].image.path.parent} holds several scans that could be the visit's {tracer}: "
        f"{', '.join(scan.image.path.name for scan in scans)}. "
        'Choose one with --bids-filter-file, as in {"pet": {"reconstruction": "LABEL"}}.'
    )
