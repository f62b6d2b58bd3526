"""Finding a study's clinical tables, and who is in the dataset."""

import os
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from pathlib import Path

from bidsclf.dataset.person_tables import PersonTable, read_person_tables, read_sessions_file, shortened
from bidsclf.errors import BidsclfError
from bidsclf.settings import Settings


class StudyTables:
    """participants.tsv, phenotype/*.tsv, each `--table` and the sessions files.

    `scanned` are people whose scans lie elsewhere, as in a derivative. With `only`, nobody else's sessions file is
    read. A table that cannot be read is passed over, and its error kept in `faults`.
    """

    def __init__(
        self, bids_dir: Path, settings: Settings, scanned: Collection[str] = (), only: Collection[str] | None = None
    ) -> None:
        self.bids_dir, self._settings = bids_dir, settings
        self.faults: list[BidsclfError] = []
        with os.scandir(bids_dir) as entries:
            self._scanned = {entry.name for entry in entries if entry.name.startswith("sub-") and entry.is_dir()}
        self._scanned.update(scanned)

        self.listing = self._read(self._inside([bids_dir / "participants.tsv"]), self._scanned)
        people = self._scanned.union(*(table.rows for table in self.listing))
        phenotype = self._inside(sorted((bids_dir / "phenotype").glob("[!.]*.tsv")))
        self.shared = self.listing + self._read(list(dict.fromkeys([*phenotype, *settings.table])), people)
        self.people = people or set().union(*(table.rows for table in self.shared))

        self.sessions: dict[str, list[PersonTable]] = {}
        for person in sorted(self._scanned if only is None else self._scanned.intersection(only)):
            for path in self._inside([bids_dir / person / f"{person}_sessions.tsv"]):
                self.sessions[person] = self._attempt(read_sessions_file, path, person)

    @property
    def all(self) -> list[PersonTable]:
        return [*self.shared, *(table for tables in self.sessions.values() for table in tables)]

    def of(self, person: str) -> list[PersonTable]:
        return self.shared + self.sessions.get(person, [])

    def refuse_near_misses(self, table: PersonTable) -> None:
        if table in self.shared:
            table.refuse_near_misses(self._scanned if table in self.listing else self.people)

    def strays(self) -> list[str]:
        """A sentence for each table with ids that match nobody."""
        strays = {table: sorted(table.rows.keys() - self.people) for table in self.shared}
        return [
            f"{table.table.name}: {len(ids)} of its {len(table.rows)} ids match nobody in the dataset and are not "
            f"used: {shortened([table.written_ids[person].text for person in ids])}."
            for table, ids in strays.items()
            if ids
        ]

    def _inside(self, paths: list[Path]) -> list[Path]:
        """Those of the dataset's tables that are there and wanted. A dead link is there, and is named on reading."""
        patterns = self._settings.ignore_table
        return [
            path
            for path in paths
            if os.path.lexists(path) and not any(fnmatchcase(f"/{path}", f"*/{pattern}") for pattern in patterns)
        ]

    def _read(self, paths: list[Path], known: Collection[str]) -> list[PersonTable]:
        return [table for path in paths for table in self._attempt(read_person_tables, path, known)]

    def _attempt(self, read: Callable[..., list[PersonTable]], path: Path, about: object) -> list[PersonTable]:
        try:
            return read(path, about, self._settings)
        except BidsclfError as fault:
            if path not in self._settings.table:
                fault = type(fault)(f"{fault} To do without it, add --ignore-table {path.relative_to(self.bids_dir)}.")
            self.faults.append(fault)
            return []
