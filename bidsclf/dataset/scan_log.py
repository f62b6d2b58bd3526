"""Each person's log: the scans that the latest run chose in each visit, and why some have no result."""

from dataclasses import asdict, dataclass
from pathlib import Path

from bidsclf.dataset.names import Source, person_log
from bidsclf.dataset.records import read_record, write_record

T1W = "T1w"


@dataclass(frozen=True)
class LogEntry:
    """`kind` is `T1w` or a tracer's name. `reason` is empty when the scan was processed."""

    stem: str
    kind: str
    reason: str = ""
    failed: bool = False

    @property
    def source(self) -> Source:
        return Source(self.stem)


def read_log(output_dir: Path, participant_id: str) -> list[LogEntry]:
    record = read_record(person_log(output_dir, participant_id)) or {"Scans": []}
    return [LogEntry(**entry) for entry in record["Scans"]]


def update_log(output_dir: Path, participant_id: str, entries: list[LogEntry]) -> None:
    """Replace what the log says of each visit and kind that `entries` mention. The caller holds the person's lock."""
    renewed = {(entry.source.session_id, entry.kind) for entry in entries}
    kept = [old for old in read_log(output_dir, participant_id) if (old.source.session_id, old.kind) not in renewed]
    ordered = sorted([*kept, *entries], key=lambda entry: (entry.source.order, entry.kind))
    write_record(person_log(output_dir, participant_id), {"Scans": [asdict(entry) for entry in ordered]})
