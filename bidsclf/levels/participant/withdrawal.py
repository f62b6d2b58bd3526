"""Keeping the results of scans that were deleted from the dataset out of later studies. No file is removed."""

import os
from pathlib import Path

from bidsclf.dataset.names import visit_folder
from bidsclf.dataset.processed import ProcessedPet, ProcessedT1w, finished_scans
from bidsclf.dataset.scan_log import LogEntry
from bidsclf.levels.participant.selection import Person, is_selected
from bidsclf.settings import Settings
from bidsclf.settings.run import RAW


def withdraw_deleted(person: Person, bids_dir: Path, output_dir: Path, settings: Settings) -> None:
    """Add to the log each visit that has lost its last scan of a kind. Where one is left, its entry says it all."""
    t1ws, pets = finished_scans(output_dir, person.participant_id, log=[])
    scans: list[ProcessedT1w | ProcessedPet] = [*t1ws, *pets]
    # Counted as present, so that a run of another visit does not forget their entries.
    person.present |= {scan.names.source for scan in scans}
    served = {(entry.source.visit, entry.kind) for entry in person.log}
    served |= {(scan.names.source.visit, scan.kind) for scan in scans if not _is_deleted(scan, bids_dir)}
    for scan in scans:
        source = scan.names.source
        if is_selected(source.session_id, settings) and (source.visit, scan.kind) not in served:
            reason = f"The {scan.kind} scan of {source.stem} is no longer in the dataset, so its results are not used."
            person.log.append(LogEntry(source.stem, scan.kind, reason))


def _is_deleted(scan: ProcessedT1w | ProcessedPet, bids_dir: Path) -> bool:
    """A visit that is absent as a whole may just not have been copied for this job, and a dead link is only away."""
    prefix, uri = f"bids:{RAW}:", next(iter(scan.quality.get("inputs", {})), "")
    return (
        uri.startswith(prefix)
        and visit_folder(bids_dir, *scan.names.source.visit).is_dir()
        and not os.path.lexists(bids_dir / uri.removeprefix(prefix))
    )
