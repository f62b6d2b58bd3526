"""The participant level's results, read back visit by visit.

A scan counts only once its quality file is there, which is written last. Of several runs in a visit, the first in
name order that passed quality control is used, or the first of all if none did. Runs are never averaged.
"""

import csv
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from bidsclf.dataset.atlases import CEREBRA, atlas_digest
from bidsclf.dataset.names import AnatNames, PetNames, Source, Visit, sidecar_of, visit_folder
from bidsclf.dataset.records import read_record
from bidsclf.dataset.scan_log import T1W, LogEntry, read_log
from bidsclf.dataset.tracers import FDG, tracer_name
from bidsclf.errors import DataError, MissingInputError
from bidsclf.imaging.regions import Atlas

Names = TypeVar("Names", AnatNames, PetNames)


@dataclass(frozen=True)
class ProcessedScan(Generic[Names]):
    """`names` gives the path of each output, and `quality` is the content of the quality file."""

    names: Names
    quality: dict[str, Any]

    column: ClassVar[str]

    @property
    def passed(self) -> bool:
        return bool(self.quality["passed"])

    @property
    def problems(self) -> list[str]:
        return self.quality.get("problems", [])

    @property
    def measures(self) -> dict[str, float]:
        """The volumes and quality measures, by name."""
        return {name: value for name, value in self.quality.items() if type(value) is float}

    @property
    def preprocessing(self) -> dict[str, Any]:
        """The method's version and the settings that shaped the values. Only scans alike in these may be pooled."""
        return self.quality.get("preprocessing", {})

    def regional(self, atlas: Atlas) -> np.ndarray:
        """One value for each of `atlas.regions`, NaN where there is none."""
        path = self.names.regions(atlas.name)
        remedy = f"Run the participant level for {self.names.source.participant_id} with --atlas {atlas.name}."
        if not path.exists():
            raise MissingInputError(f"{path} is missing. {remedy}")
        if atlas.name != CEREBRA and (read_record(sidecar_of(path)) or {}).get("AtlasDigest") != atlas_digest(atlas):
            raise DataError(f"{path} was made with another atlas of the same name. {remedy}")
        try:
            with path.open(encoding="utf-8", newline="") as file:
                cells = {int(row["index"]): row[self.column] for row in csv.DictReader(file, delimiter="\t")}
            return np.array([float(cells[region.index].replace("n/a", "nan")) for region in atlas.regions])
        except (KeyError, ValueError, AttributeError, csv.Error):
            raise DataError(f"{path} is damaged. Delete it. {remedy}") from None


@dataclass(frozen=True)
class ProcessedT1w(ProcessedScan[AnatNames]):
    """Its regional values are GM volumes in cubic millimetres."""

    column = "gm_volume_mm3"
    kind = T1W

    @property
    def tiv_ml(self) -> float:
        """For a stripped scan this is the volume of what was left, not a true TIV."""
        return self.quality["tiv_ml"]

    @property
    def stripped(self) -> bool:
        return self.quality.get("stripped", False)

    @property
    def voxel_size(self) -> str:
        """As in `1 x 1 x 1.2 mm`, whatever the order of the axes. Empty if it is not recorded."""
        edges = " x ".join(f"{round(edge, 1):g}" for edge in sorted(self.quality.get("voxel_size_mm", ())))
        return edges and f"{edges} mm"


@dataclass(frozen=True)
class ProcessedPet(ProcessedScan[PetNames]):
    """Its regional values are SUVRs."""

    column = "suvr"

    @property
    def kind(self) -> str:
        return self.preprocessing.get("tracer", FDG)

    @property
    def paired_with(self) -> Source:
        """The T1w that gave it its anatomy."""
        return Source(self.quality.get("t1w", self.names.source.stem))


Scan = TypeVar("Scan", ProcessedT1w, ProcessedPet)


@dataclass(frozen=True)
class ProcessedVisit:
    """Where a scan was found and has no result, `t1w_reason` or `pet_reason` says why."""

    participant_id: str
    session_id: str | None
    t1w: ProcessedT1w | None = None
    pet: ProcessedPet | None = None
    t1w_reason: str = ""
    pet_reason: str = ""


def read_processed(
    output_dir: Path, participants: Iterable[str] | None = None, tracer: str = FDG
) -> dict[Visit, ProcessedVisit]:
    """Every visit with a result or a logged scan, by (`sub-X`, `ses-Y` or None)."""
    if participants is None:
        logs = (output_dir / "logs").glob("sub-*")
        participants = {path.name for path in output_dir.glob("sub-*/")} | {Source.of(p).participant_id for p in logs}
    visits = [visit for person in sorted(participants) for visit in _visits(output_dir, person, tracer_name(tracer))]
    return {(visit.participant_id, visit.session_id): visit for visit in visits}


def read_t1w(names: AnatNames) -> ProcessedT1w | None:
    quality = read_record(names.quality)
    return ProcessedT1w(names, quality) if quality else None


def read_pet(names: PetNames) -> ProcessedPet | None:
    quality = read_record(names.quality)
    return ProcessedPet(names, quality) if quality else None


def finished_scans(
    output_dir: Path, participant_id: str, log: list[LogEntry]
) -> tuple[list[ProcessedT1w], list[ProcessedPet]]:
    """A person's finished scans in name order, without those that the latest run of their visit passed over."""
    folder = output_dir / participant_id
    sessions = [None, *(path.name for path in folder.glob("ses-*"))]

    def sources(datatype: str) -> list[Source]:
        folders = [visit_folder(output_dir, participant_id, session) / datatype for session in sessions]
        files = [path for folder in folders for path in folder.glob("sub-*_desc-quality_stats.json")]
        return sorted(map(Source.of, files), key=lambda source: source.order)

    t1ws = [scan for source in sources("anat") if (scan := read_t1w(AnatNames(output_dir, source)))]
    pets = [pet for source in sources("pet") if (pet := read_pet(PetNames(output_dir, source)))]
    return [scan for scan in t1ws if _is_current(scan, log)], [scan for scan in pets if _is_current(scan, log)]


def chosen_run(runs: list[Scan]) -> Scan | None:
    """The rule for several runs, which must come in name order."""
    return next((run for run in runs if run.passed), runs[0] if runs else None)


def _is_current(scan: ProcessedT1w | ProcessedPet, log: list[LogEntry]) -> bool:
    source = scan.names.source
    logged = [entry for entry in log if (entry.source.visit, entry.kind) == (source.visit, scan.kind)]
    # A run that failed for want of its input, as after `datalad drop`, does not undo an earlier result.
    standing = [entry.source for entry in logged if not entry.reason or (entry.failed and not entry.refused)]
    return not logged or source in standing


def _visits(output_dir: Path, participant_id: str, tracer: str) -> list[ProcessedVisit]:
    log = read_log(output_dir, participant_id)
    t1ws, pets = finished_scans(output_dir, participant_id, log)
    pets = [pet for pet in pets if pet.kind == tracer]
    reasons: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for entry in log:
        if entry.reason and entry.kind in (T1W, tracer):
            reasons[entry.source.session_id, entry.kind].append(entry.reason)
    scans: list[ProcessedScan[Any]] = [*t1ws, *pets]
    sessions = {scan.names.source.session_id for scan in scans} | {session for session, _ in reasons}
    visits = []
    for session in sorted(sessions, key=lambda session: Source(session or "").order):
        t1w = chosen_run([scan for scan in t1ws if scan.names.source.session_id == session])
        # A PET taken on another day also serves the visit whose T1w it was paired with, unless that has its own.
        own = [scan for scan in pets if scan.names.source.session_id == session]
        pet = chosen_run(own or [scan for scan in pets if scan.paired_with.session_id == session])
        visit = ProcessedVisit(participant_id, session, t1w, pet)
        why = {kind: " ".join(dict.fromkeys(reasons[session, kind])) for kind in (T1W, tracer)}
        visits.append(replace(visit, t1w_reason="" if t1w else why[T1W], pet_reason="" if pet else why[tracer]))
    return visits
