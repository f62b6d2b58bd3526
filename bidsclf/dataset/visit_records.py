"""Every table of a study as one record per visit.

Cells are interpreted only when they are asked for, so a fault in a column that a study does not use cannot stop it.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from bidsclf.dataset.cells import Cell
from bidsclf.dataset.columns import Column, column_key, find_column, matches_pattern
from bidsclf.dataset.person_tables import PersonTable, shortened
from bidsclf.dataset.study_tables import StudyTables
from bidsclf.dataset.tables import Row, tidy
from bidsclf.dataset.vocabulary import DIAGNOSIS, ID_NAMES, SESSION_NAMES, Role, Value, agree, role_of, squeezed
from bidsclf.errors import DataError, UsageError
from bidsclf.settings import Settings
from bidsclf.settings.files import nearest

BASELINE, SCREENING = "m0", "sc"
_MOST_COLUMNS_NAMED = 40
Holder = tuple[PersonTable, list[int], list[int]]


@dataclass(frozen=True)
class Visit:
    """`key` finds its rows in the tables. `months` counts from the person's baseline; `dated` if it is from dates."""

    participant_id: str
    session_id: str | None
    key: str | None
    months: float | None = None
    dated: bool = False


class Reading(NamedTuple):
    """A value is the visit's `own`, or stated to be that `at_baseline`, or neither: the person's, with no time."""

    value: Value
    cell: Cell
    own: bool
    at_baseline: bool


class VisitRecords:
    def __init__(self, tables: StudyTables, settings: Settings) -> None:
        self.tables, self.settings = tables, settings
        self._headers = list(dict.fromkeys(table.table.header for table in tables.all))
        self._session_headers = {table.table.header for table in tables.all[len(tables.shared) :]}
        self._doubtful_tables = [table for table in tables.all if table.rows_without_id or table in tables.shared]
        self._in_sessions: set[Column] = set()
        # A person's visits are read one after another, and mostly share one stand-in.
        self._stand_in = lru_cache(maxsize=2)(self._find_stand_in)
        self._by_role: dict[Role, Column] = {}
        self._shared_holders: dict[Column, list[Holder]] = {}

    @cached_property
    def column_names(self) -> list[str]:
        """Every column but those of ids and visit labels, each in its first spelling."""
        names: dict[str, str] = {}
        for header in self._headers:
            keys = find_column(header, ID_NAMES, self.settings.id_column)
            keys = keys + find_column(header, SESSION_NAMES, self.settings.session_column)
            for position, name in enumerate(header):
                if name and position not in keys:
                    names.setdefault(column_key(name), name)
        return list(names.values())

    def what_is_there(self) -> str:
        if not self.column_names:
            return "No table has any values: looked for participants.tsv, phenotype/*.tsv, sessions files and --table."
        return f"The tables have these columns: {shortened(self.column_names, _MOST_COLUMNS_NAMED)}."

    def has(self, column: Column) -> bool:
        return any(any(column.positions(header)) for header in self._headers)

    def names_of(self, column: Column) -> list[str]:
        """What the tables call it."""
        names = (header[at] for header in self._headers for kind in column.positions(header) for at in kind)
        return list(dict.fromkeys(names))

    def role(self, role: Role) -> Column:
        """The column that the settings name for a role, or else those with its usual names. There may be none."""
        if role not in self._by_role:
            given = None if role is DIAGNOSIS else getattr(self.settings, f"{role.name}_column")
            column = Column(role.name, role, usual_names=role.names)
            if given and not (column_key(given) == role.name and self.has(column)):
                column = Column(role.name, role, given_name=tidy(given))
                if not self.has(column):
                    raise self._unknown(given, f"--{role.name}-column")
            elif not self.has(column):
                column = Column(role.name, role, usual_names=role.vague_names)
            self._by_role[role] = column
        return self._by_role[role]

    def find(self, name: str) -> Column | None:
        """The column of that name. A role's plain name, or a usual one that no table has, finds the role's columns."""
        name = tidy(name)
        role = role_of(name)
        exact = Column(name, role, given_name=name)
        stands_for_role = role and squeezed(name) in (role.name, *role.names)
        if self.has(exact) and not (role and column_key(name) == role.name and role.name not in role.vague_names):
            return exact
        return self.role(role) if role and stands_for_role and self.has(self.role(role)) else None

    def named(self, name: str, option: str) -> Column:
        column = self.find(name)
        if column is None:
            raise self._unknown(name, option)
        return column

    def _unknown(self, name: str, option: str) -> UsageError:
        advice = nearest(name, self.column_names)
        return UsageError(f"{option}: no table has a column {name!r}.{advice} {self.what_is_there()}")

    def matching(self, pattern: str) -> list[Column]:
        """The columns whose names fit a `*` pattern, in the order of their names."""
        names = sorted((name for name in self.column_names if matches_pattern(name, pattern)), key=column_key)
        return [Column(name, role_of(name), given_name=name) for name in names]

    def check(self, column: Column) -> None:
        """Refuse a table that holds values of a column in rows that reach nobody by mistake."""
        for table, own, baseline in _holding(column, self._doubtful_tables):
            table.refuse_values_without_id(own + baseline)
            self.tables.refuse_near_misses(table)

    def read(self, column: Column, visit: Visit) -> Reading | None:
        """The visit's own value, or else the person's, or else that at baseline. Equal sources must agree."""
        own = (
            None if column.role and column.role.lifelong else _reading(column, self.own_cells(column, visit), own=True)
        )
        return own or self._stand_in(column, visit.participant_id, visit.key == BASELINE)

    def is_ever_readable(self, column: Column) -> bool:
        """False for a column that is of another kind throughout, such as ages given as ranges."""
        for table, own, baseline in _holding(column, self.tables.all):
            for cell in table.cells(table.table.rows, own + baseline):
                with suppress(DataError):
                    column.parse(cell)
                    return True
        return False

    def own_cells(self, column: Column, visit: Visit) -> list[Cell]:
        return _cells(self._holders(column, visit.participant_id), visit.participant_id, visit.key) if visit.key else []

    def _find_stand_in(self, column: Column, person: str, is_baseline: bool) -> Reading | None:
        holders, role = self._holders(column, person), column.role
        if role and role.lifelong:
            everywhere = (table.cells(_rows(table, person), own + baseline) for table, own, baseline in holders)
            return _reading(column, [cell for cells in everywhere for cell in cells])
        if reading := _reading(column, _cells(holders, person, None)):
            return reading
        sources = [[cell for table, _, at in holders if at for cell in table.cells(_rows(table, person), at)]]
        if role and role.carried:
            sources.append(_cells(holders, person, BASELINE))
        if is_baseline or (role and role.carried):
            sources.append(_cells(holders, person, SCREENING))
        return next(filter(None, (_reading(column, cells, at_baseline=True) for cells in sources)), None)

    def _holders(self, column: Column, person: str) -> list[Holder]:
        if column not in self._shared_holders:
            self._shared_holders[column] = _holding(column, self.tables.shared)
            if any(any(column.positions(header)) for header in self._session_headers):
                self._in_sessions.add(column)
        shared = self._shared_holders[column]
        return (
            shared + _holding(column, self.tables.sessions.get(person, [])) if column in self._in_sessions else shared
        )


def _holding(column: Column, tables: list[PersonTable]) -> list[Holder]:
    holders = [(table, *column.positions(table.table.header)) for table in tables]
    return [holder for holder in holders if holder[1] or holder[2]]


def _rows(table: PersonTable, person: str) -> list[Row]:
    return [row for rows in table.rows.get(person, {}).values() for row in rows]


def _cells(holders: list[Holder], person: str, key: str | None) -> list[Cell]:
    cells: list[Cell] = []
    for table, own, _ in holders:
        if rows := table.rows.get(person, {}).get(key):
            cells += table.cells(rows, own)
    return cells


def _reading(column: Column, cells: list[Cell], own: bool = False, at_baseline: bool = False) -> Reading | None:
    if column.role and column.role.blank_codes:
        cells = [cell for cell in cells if cell.text not in column.role.blank_codes]
    if not cells:
        return None
    cell = cells[0] if len(cells) == 1 else _agreed(column, cells)
    return Reading(column.parse(cell), cell, own, at_baseline)


def _agreed(column: Column, cells: list[Cell]) -> Cell:
    # Sorted, so that the order of rows cannot change which of two spellings is kept. EMCI comes before MCI.
    cells = sorted(
        {cell.text: cell for cell in reversed(cells)}.values(), key=lambda cell: (-len(cell.text), cell.text)
    )
    value = column.parse(cells[0])
    for other in cells[1:]:
        if not agree(value, column.parse(other)):
            raise DataError(
                f"Two values disagree about the same person and visit: {cells[0].text!r} in {cells[0].place} and "
                f"{other.text!r} in {other.place}. Correct one. If they are from different visits, give each row its "
                "session_id; to pass over one of the dataset's tables, use --ignore-table."
            )
    return cells[0]
