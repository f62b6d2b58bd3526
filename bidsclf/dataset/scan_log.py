"""Each person's log: the scans that the latest run chose in each visit, and why some have no result."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from bidsclf.dataset.atomic import locked
from bidsclf.dataset.names import Source, person_log
from bidsclf.dataset.records import read_record, write_record

T1W = "T1w"


@dataclass(frozen=True)
class LogEntry:
    """`kind` is `T1w` or a tracer's name. `reason` is empty when the scan was processed.

    A scan is `refused` when its failure is a doubt about what it is, which also holds for an earlier result of it.
    """

    stem: str
    kind: str
    reason: str = ""
    failed: bool = False
    refused: bool = False

    @property
    def source(self) -> Source:
        return Source(self.stem)


def read_log(output_dir: Path, participant_id: str) -> list[LogEntry]:
    record = read_record(person_log(output_dir, participant_id)) or {"Scans": []}
    return [LogEntry(**entry) for entry in record["Scans"]]


def update_log(output_dir: Path, participant_id: str, entries: list[LogEntry], present: Collection[Source]) -> None:
    """Renew each visit and kind that `entries` mention, and forget the faults of scans no longer `present`."""
    path = person_log(output_dir, participant_id)
    renewed = {(entry.source.session_id, entry.kind) for entry in entries}

    def updated(log: list[LogEntry]) -> list[LogEntry]:
        others = [old for old in log if (old.source.session_id, old.kind) not in renewed]
        kept = [old for old in others if old.source in present or not old.reason]
        return sorted([*kept, *entries], key=lambda entry: (entry.source.order, entry.kind))

    log = read_log(output_dir, participant_id)
    if updated(log) != log:
        with locked(path):
            write_record(path, {"Scans": [asdict(entry) for entry in updated(read_log(output_dir, participant_id))]})
