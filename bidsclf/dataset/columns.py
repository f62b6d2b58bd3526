"""From the name that a user gives to the columns that hold it, in tables that each have their own names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

from bidsclf.dataset.cells import Cell
from bidsclf.dataset.vocabulary import AGE, MONTHS, Role, Value, as_value, squeezed

Header = tuple[str, ...]


def column_key(name: str) -> str:
    """The same for `DX_bl`, `dx.bl` and `DX bl`."""
    return re.sub(r"[ _.-]+", "_", name.casefold())


@lru_cache(maxsize=256)
def _positions(header: Header, spelling: Callable[[str], str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        positions.setdefault(spelling(name), []).append(position)
    return positions


def find_column(header: Header, usual_names: Sequence[str], given_name: str | None = None) -> list[int]:
    """Where the given name stands in a header, or else the first of the usual names that is there."""
    if given_name and (given := _positions(header, column_key).get(column_key(given_name))):
        return given
    positions = _positions(header, squeezed)
    found = next((positions[name] for name in usual_names if name in positions), [])
    # Beside `Diagnosis`, the bracket of `Diagnosis (follow-up)` is no unit: that is another column.
    return [at for at in found if not header[at].endswith((")", "]"))] or found


@dataclass(frozen=True, eq=False)
class Column:
    """A column across all tables: one found by its `given_name`, or by the usual names of its role."""

    name: str
    role: Role | None = None
    given_name: str | None = None
    usual_names: tuple[str, ...] = ()
    _found: dict[Header, tuple[list[int], list[int]]] = field(default_factory=dict, init=False)

    @property
    def parse(self) -> Callable[[Cell], Value]:
        return self.role.parse if self.role else as_value

    def positions(self, header: Header) -> tuple[list[int], list[int]]:
        """Where a table holds each row's own value, and where the person's baseline value."""
        if header not in self._found:
            self._found[header] = self._search(header)
        return self._found[header]

    def _search(self, header: Header) -> tuple[list[int], list[int]]:
        own = find_column(header, self.usual_names, self.given_name)
        if self.role is None:
            return own, []
        if self.given_name and squeezed(self.given_name) in self.role.baseline_names:
            return [], own
        if self.role is AGE and own and _is_adnimerge(header) and squeezed(header[own[0]]) == "age":
            return [], own  # ADNIMERGE repeats the age at baseline on every row.
        if self.role is MONTHS or not self.usual_names:
            return own, []
        return own, find_column(header, self.role.baseline_names)


def _is_adnimerge(header: Header) -> bool:
    return all(find_column(header, [name]) for name in ("ptid", "viscode"))


def matches_pattern(name: str, pattern: str) -> bool:
    """Only `*` is special: brackets and question marks occur in real column names."""
    return fnmatchcase(column_key(name), re.sub(r"([?[])", r"[\1]", column_key(pattern)))
