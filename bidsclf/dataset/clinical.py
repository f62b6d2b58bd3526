"""A visit's clinical values for the participant level, where a fault in a table must never stop the images."""

from bidsclf.dataset.diagnoses import diagnoses, label_column
from bidsclf.dataset.timeline import visits_of
from bidsclf.dataset.visit_records import Reading, Visit, VisitRecords
from bidsclf.dataset.vocabulary import CLINICAL_ROLES, DIAGNOSIS, Role
from bidsclf.errors import BidsclfError

COLUMNS = ("name", "value", "as_written", "source", "column", "row", "applies_to")


def table_problems(records: VisitRecords) -> list[str]:
    """Tables that cannot be read, and ids that nearly match someone."""
    problems = [str(fault) for fault in records.tables.faults]
    for table in records.tables.shared:
        try:
            records.tables.refuse_near_misses(table)
        except BidsclfError as fault:
            problems.append(str(fault))
    return problems


def clinical_rows(records: VisitRecords, visit: Visit, problems: list[str]) -> list[dict[str, object]]:
    """Each known value with its source. One that cannot be read is left out, and why is added to `problems`."""
    rows = []
    for role in CLINICAL_ROLES:
        try:
            if reading := _read(records, role, visit):
                rows.append(_row(role.name, reading, records))
        except BidsclfError as fault:
            problems.append(str(fault))
    return rows


def _read(records: VisitRecords, role: Role, visit: Visit) -> Reading | None:
    if role is not DIAGNOSIS:
        return records.read(records.role(role), visit)
    column = label_column(records, DIAGNOSIS.name)
    reading = records.read(column, visit) if column else None
    if column is None or reading is None or reading.own:
        return reading
    visits = visits_of(records, visit.participant_id, [visit.session_id])
    return diagnoses(records, column, visits)[[other.session_id for other in visits].index(visit.session_id)]


def _row(name: str, reading: Reading, records: VisitRecords) -> dict[str, object]:
    cell = reading.cell
    value = cell.text if reading.value == cell.text.casefold() else reading.value
    source = cell.table.name.removeprefix(f"{records.tables.bids_dir}/")
    applies_to = "visit" if reading.own else "baseline" if reading.at_baseline else "person"
    return dict(zip(COLUMNS, (name, value, cell.text, source, cell.column, cell.row, applies_to), strict=True))
