"""Each visit's clinical values, written afresh on every run: a corrected table never redoes an image."""

import logging
from collections.abc import Sequence
from pathlib import Path

from bidsclf.dataset.atomic import write_tsv
from bidsclf.dataset.clinical import COLUMNS, ClinicalValues
from bidsclf.dataset.names import clinical_table, is_scan_name, visit_stem
from bidsclf.levels.participant.selection import Person, is_selected
from bidsclf.levels.participant.summary import log_notes
from bidsclf.settings import Settings


def write_clinical_tables(
    clinical: ClinicalValues, people: Sequence[Person], output_dir: Path, settings: Settings
) -> None:
    """A fault in a table is a warning here. It stops the group level if a study uses that column."""
    scanned = {scan.source.visit for person in people for scan in (*person.t1ws, *person.pets)}
    for visit, rows in clinical.rows.items():
        path = clinical_table(output_dir, *visit)
        # An id that comes from a table may hold anything, and must not lead out of the output folder.
        is_safe = is_scan_name(f"{visit_stem(*visit)}_stats.tsv")
        if is_safe and is_selected(visit[1], settings) and (rows or visit in scanned or path.exists()):
            write_tsv(path, rows, columns=COLUMNS)
    log_notes(clinical.problems, logging.WARNING)
