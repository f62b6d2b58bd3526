"""A clinical table's rows, sorted by person and visit."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from bidsclf.dataset.cells import MISSING, Cell, number_in
from bidsclf.dataset.columns import find_column
from bidsclf.dataset.participant_ids import is_remark, likely_matches, participant_id
from bidsclf.dataset.tables import SAVE_AS_UTF8, Row, Table, read_tables, tidy
from bidsclf.dataset.visit_labels import visit_key
from bidsclf.dataset.vocabulary import ID_NAMES, MONTHS, SESSION_NAMES
from bidsclf.dataset.workbooks import UNCOMPUTED
from bidsclf.errors import DataError
from bidsclf.settings import Settings


@dataclass(eq=False)
class PersonTable:
    """`rows[person][visit key]`, where the key None holds the rows that are about the person and no one visit."""

    table: Table
    rows: dict[str, dict[str | None, list[Row]]] = field(default_factory=dict)
    session_ids: dict[str, str] = field(default_factory=dict)
    written_ids: dict[str, Cell] = field(default_factory=dict)
    rows_without_id: list[Row] = field(default_factory=list)

    def add(self, person: str, session: str | None, row: Row) -> None:
        key = None
        if session is not None:
            label = session[4:] if session[:4].casefold() == "ses-" else session
            key = visit_key(label)
            self.session_ids[key] = min(f"ses-{label}", self.session_ids.get(key, f"ses-{label}"))
        self.rows.setdefault(person, {}).setdefault(key, []).append(row)

    def cells(self, rows: list[Row], positions: list[int]) -> list[Cell]:
        """The cells that are not missing."""
        cells = []
        for row in rows:
            for position in positions:
                text = self.table.text(row, position)
                if text.casefold() not in MISSING:
                    cells.append(Cell(text, self.table, row[0], position))
                    if "\N{REPLACEMENT CHARACTER}" in text:
                        raise cells[-1].fault(f"has a character that is not UTF-8. {SAVE_AS_UTF8}")
                    if text == UNCOMPUTED:
                        raise cells[-1].fault("is a formula without a result. Open the workbook in Excel and save it.")
        return cells

    def refuse_values_without_id(self, positions: list[int]) -> None:
        for cell in self.cells(self.rows_without_id, positions):
            raise cell.fault("stands in a row that has no id. Give the row its id, or delete it.")

    def refuse_near_misses(self, known: Collection[str]) -> None:
        """Stop at ids that are nearly those of people who have no row here: their values would be lost."""
        strays = [person for person in self.rows if person not in known]
        matches = likely_matches(strays, [person for person in known if person not in self.rows] if strays else [])
        named = [(self.written_ids[stray], match) for stray, match in matches.items()]
        if named:
            listed = [f"{cell.text!r} in row {cell.row} is likely {match}" for cell, match in named]
            raise DataError(
                f"{self.table.name}, column {named[0][0].column}: some ids match nobody in the dataset: "
                f"{shortened(listed)}. Ids are never guessed. Write them as the dataset does; a spreadsheet keeps "
                "leading zeros only in a column formatted as text."
            )


def shortened(items: list[str], most: int = 10) -> str:
    more = len(items) - most
    return ", ".join(items[:most]) + (f" and {more} more" if more > 0 else "")


def read_person_tables(path: Path, known: Collection[str], settings: Settings) -> list[PersonTable]:
    """A table with a column of ids, such as participants.tsv or ADNIMERGE."""

    def is_header(names: list[str]) -> bool:
        return bool(find_column(tuple(names), ID_NAMES, settings.id_column))

    wanted = "participant ids (participant_id, PTID, subject, id, or the column named by --id-column)"
    return [_by_person(table, known, settings) for table in read_tables(path, is_header, wanted)]


def read_sessions_file(path: Path, person: str, settings: Settings) -> list[PersonTable]:
    def is_header(names: list[str]) -> bool:
        return bool(find_column(tuple(names), SESSION_NAMES, settings.session_column))

    [table] = read_tables(path, is_header, "session_id")
    sorted_rows = PersonTable(table)
    session_at = find_column(table.header, SESSION_NAMES, settings.session_column)[0]
    for row in table.rows:
        session = _written(row, session_at)
        if session is None:
            sorted_rows.rows_without_id.append(row)
        elif not is_remark(session) and session != table.header[session_at]:
            sorted_rows.add(person, session, row)
    return [sorted_rows]


def _by_person(table: Table, known: Collection[str], settings: Settings) -> PersonTable:
    sorted_rows = PersonTable(table)
    id_at = find_column(table.header, ID_NAMES, settings.id_column)[0]
    session_at = find_column(table.header, SESSION_NAMES, settings.session_column)
    months_at = [] if session_at else find_column(table.header, MONTHS.names, settings.months_column)
    for row in table.rows:
        written = _written(row, id_at)
        if written is None:
            sorted_rows.rows_without_id.append(row)
        elif not is_remark(written) and written != table.header[id_at]:
            person = participant_id(written, known)
            sorted_rows.written_ids.setdefault(person, Cell(written, table, row[0], id_at))
            session = _written(row, session_at[0]) if session_at else _month_label(table, row, months_at)
            sorted_rows.add(person, session, row)
    if months_at and all(len(visits) == 1 for visits in sorted_rows.rows.values()):
        # With one row a person, the months are something measured, such as the length of follow-up.
        sorted_rows.rows = {person: {None: next(iter(visits.values()))} for person, visits in sorted_rows.rows.items()}
    return sorted_rows


def _written(row: Row, position: int) -> str | None:
    text = tidy(row[1][position]) if position < len(row[1]) else ""
    return None if text.casefold() in MISSING else text


def _month_label(table: Table, row: Row, months_at: list[int]) -> str | None:
    """Where a table has months and no visit labels, the months name the visits."""
    text = _written(row, months_at[0]) if months_at else None
    months = number_in(Cell(text, table, row[0], months_at[0])) if text else None
    return None if months is None else f"M{round(months):03d}"
