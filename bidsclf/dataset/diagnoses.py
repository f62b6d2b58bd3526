"""Each visit's diagnosis, and what the later visits say about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from bidsclf.dataset.cells import Cell
from bidsclf.dataset.columns import Column
from bidsclf.dataset.visit_records import Reading, Visit, VisitRecords
from bidsclf.dataset.vocabulary import (
    AD,
    CN,
    CONVERTER,
    DIAGNOSIS,
    MCI,
    NON_CONVERTER,
    agree,
    broad_group,
    diagnosis_word,
)


class Sighting(NamedTuple):
    """A visit with a diagnosis of its own."""

    visit: Visit
    word: str


class Outcome(NamedTuple):
    """CONVERTER or NON_CONVERTER, or None and the reason."""

    group: str | None
    reason: str = ""


@lru_cache(maxsize=4)
def label_column(records: VisitRecords, name: str) -> Column | None:
    """The column of that name, read as diagnoses with the meanings that `--label-values` gives."""
    codes = records.settings.label_codes
    meanings = {diagnosis_word(value): diagnosis_word(group) for group, values in codes.items() for value in values}

    def parse(cell: Cell) -> str:
        word = diagnosis_word(cell.text)
        return meanings.get(word, word)

    column = records.find(name)
    return column and replace(column, role=replace(DIAGNOSIS, parse=parse, names=(column.role or DIAGNOSIS).names))


def diagnoses(records: VisitRecords, column: Column, visits: Sequence[Visit]) -> list[Reading | None]:
    """One for each of a person's visits. A baseline diagnosis stands in unless the visits around contradict it."""
    readings = [records.read(column, visit) for visit in visits]
    own = [(position, reading) for position, reading in enumerate(readings) if reading and reading.own]
    for position, reading in enumerate(readings):
        if reading and not reading.own:
            around = [other for at, other in own if at < position][-1:]
            if position or visits[position].months:
                around += [other for at, other in own if at > position][:1]
            if not all(agree(reading.value, other.value) for other in around):
                readings[position] = None
    return readings


def follow_up(records: VisitRecords, column: Column, later_visits: Sequence[Visit]) -> list[Sighting]:
    readings = [(visit, records.read(column, visit)) for visit in later_visits]
    return [Sighting(visit, str(reading.value)) for visit, reading in readings if reading and reading.own]


@dataclass(frozen=True)
class ConversionRule:
    """`window` is how far from the horizon a visit timed by dates still counts as being at it."""

    horizon: float
    window: float

    def outcome(self, start: Visit, sightings: Sequence[Sighting]) -> Outcome:
        """For a person who is MCI at `start`; `sightings` are the later visits, in order."""
        if not sightings:
            return Outcome(None, "has no follow-up visit with a diagnosis")
        if start.months is None or any(visit.months is None for visit, _ in sightings):
            return Outcome(None, "has visits that cannot be timed: give months, dates or session labels such as M024")
        groups = [broad_group(word) for _, word in sightings]
        for position, (visit, word) in enumerate(sightings):
            months = (visit.months or 0.0) - start.months
            slack = self.window if visit.dated or start.dated else 0.0
            if groups[position] == AD:
                return self._on_reaching_ad(months, slack, groups[position:])
            if groups[position] not in (CN, MCI):
                return Outcome(None, f"has the diagnosis {word!r} at {months:.0f} months, which is not CN, MCI or AD")
            if months >= self.horizon - slack and not self._reaches_ad_in_time(start.months + slack, sightings):
                return Outcome(NON_CONVERTER)
        return Outcome(None, f"was last seen at {months:.0f} months, before the horizon of {self.horizon:g}")

    def _on_reaching_ad(self, months: float, slack: float, groups_from_then: list[str]) -> Outcome:
        if months > self.horizon + slack:
            return Outcome(None, f"was first seen with AD at {months:.0f} months and not seen at the horizon")
        if set(groups_from_then) != {AD}:
            return Outcome(None, f"reached AD at {months:.0f} months but did not stay AD")
        return Outcome(CONVERTER)

    def _reaches_ad_in_time(self, origin: float, sightings: Sequence[Sighting]) -> bool:
        return any(word == AD and (visit.months or 0.0) <= origin + self.horizon for visit, word in sightings)
