"""Each visit's clinical values, written afresh on every run: a corrected table never redoes an image.

A fault in a table is only a warning here. It stops the group level if a study uses that column.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from bidsclf.dataset.atomic import write_tsv
from bidsclf.dataset.clinical import COLUMNS, clinical_rows, table_problems
from bidsclf.dataset.names import Visit, clinical_table, is_scan_name, visit_stem
from bidsclf.dataset.timeline import untimed_visit, visits_of
from bidsclf.dataset.visit_records import VisitRecords
from bidsclf.errors import BidsclfError
from bidsclf.levels.participant.selection import Person, is_selected
from bidsclf.levels.participant.summary import log_notes
from bidsclf.settings import Settings


def write_clinical_tables(
    records: VisitRecords, people: Sequence[Person], output_dir: Path, settings: Settings
) -> dict[Visit, float | None]:
    """Write the chosen visits' tables, and give the months since baseline of all visits."""
    problems, months = table_problems(records), {}
    for person in people:
        scanned = {scan.source.session_id for scan in person.t1ws} | {scan.source.session_id for scan in person.pets}
        try:
            timeline = visits_of(records, person.participant_id, person.sessions)
        except BidsclfError as fault:
            problems.append(str(fault))
            timeline = [untimed_visit(person.participant_id, session) for session in person.sessions]
        for visit in timeline:
            ids = (visit.participant_id, visit.session_id)
            months[ids] = visit.months
            # A label that comes from a table may hold anything, and must not lead out of the output folder.
            if is_selected(visit.session_id, settings) and is_scan_name(f"{visit_stem(*ids)}_stats.tsv"):
                path, rows = clinical_table(output_dir, *ids), clinical_rows(records, visit, problems)
                if rows or visit.session_id in scanned or path.exists():
                    write_tsv(path, rows, columns=COLUMNS)
    log_notes(problems, logging.WARNING)
    return months
