"""Keeping a person's page in step with what the output folder holds of them."""

import csv
import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bidsclf import __version__
from bidsclf.dataset.atomic import locked, write_text
from bidsclf.dataset.names import Source, clinical_table, person_report
from bidsclf.dataset.processed import ProcessedPet, ProcessedT1w, chosen_run, finished_scans
from bidsclf.dataset.scan_log import LogEntry, read_log
from bidsclf.dataset.scans import sessions_in

if TYPE_CHECKING:
    from bidsclf.reports.person import ScanView, VisitView


def update_page(output_dir: Path, participant_id: str) -> None:
    """Show every visit, whichever job processed it. A page that is up to date is left alone."""
    path = person_report(output_dir, participant_id)
    if _ends_with(path, _Person(output_dir, participant_id).stamp):
        return
    from bidsclf.reports.person import person_page

    with locked(path):
        person = _Person(output_dir, participant_id)
        write_text(path, person_page(participant_id, [person.view(s) for s in person.sessions]) + person.stamp)


class _Person:
    def __init__(self, output_dir: Path, participant_id: str) -> None:
        self._log = read_log(output_dir, participant_id)
        self._t1ws, self._pets = finished_scans(output_dir, participant_id, self._log)
        self._scans: list[ProcessedT1w | ProcessedPet] = [*self._t1ws, *self._pets]
        tables = {
            s: clinical_table(output_dir, participant_id, s) for s in (None, *sessions_in(output_dir, participant_id))
        }
        self._clinical = {session: table.read_text("utf-8") for session, table in tables.items() if table.exists()}
        sources = [*(entry.source for entry in self._log), *(scan.names.source for scan in self._scans)]
        sessions = {*self._clinical, *(source.session_id for source in sources)}
        self.sessions = sorted(sessions, key=lambda session: Source(session or "").order) or [None]

    @property
    def stamp(self) -> str:
        """A digest of all that the page shows, as a comment for its end."""
        qualities = [scan.quality for scan in self._scans]
        state = (__version__, self._log, qualities, [self._clinical.get(session) for session in self.sessions])
        return f"\n<!-- {hashlib.sha256(repr(state).encode()).hexdigest()} -->\n"

    def view(self, session: str | None) -> "VisitView":
        from bidsclf.reports.person import VisitView

        log = [entry for entry in self._log if entry.source.session_id == session and entry.reason]
        t1ws = [scan for scan in self._t1ws if scan.names.source.session_id == session]
        pets = [scan for scan in self._pets if scan.names.source.session_id == session]
        return VisitView(
            title=session or "Results",
            t1ws=[_scan_view(scan, "T1w", chosen_run(t1ws) is scan) for scan in t1ws],
            pets=[_scan_view(s, "PET", chosen_run([pet for pet in pets if pet.kind == s.kind]) is s) for s in pets],
            failures=_reasons([entry for entry in log if entry.failed]),
            notes=_reasons([entry for entry in log if not entry.failed]),
            clinical=list(csv.DictReader(self._clinical.get(session, "").splitlines(), delimiter="\t")),
        )


def _reasons(entries: Sequence[LogEntry]) -> list[str]:
    return list(dict.fromkeys(entry.reason for entry in entries))


def _scan_view(scan: ProcessedT1w | ProcessedPet, kind: str, in_use: bool) -> "ScanView":
    from bidsclf.reports.person import ScanView

    figures = {}
    for view in scan.names.views:
        with suppress(FileNotFoundError):  # another job may be redoing the scan, and will renew the page
            figures[view] = scan.names.figure(view).read_bytes()
    return ScanView(f"{kind}: {scan.names.source.stem}", scan.quality, figures, in_use)


def _ends_with(path: Path, stamp: str) -> bool:
    try:
        with path.open("rb") as page:
            page.seek(-len(stamp), os.SEEK_END)
            return page.read() == stamp.encode()
    except OSError:
        return False
