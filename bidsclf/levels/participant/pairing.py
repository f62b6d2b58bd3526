"""Giving each PET the T1w of its visit, or the nearest in time."""

from collections.abc import Mapping

from bidsclf.dataset.names import Visit
from bidsclf.dataset.pet_scans import PetScan
from bidsclf.dataset.scan_log import LogEntry
from bidsclf.dataset.t1w_scans import T1wScan
from bidsclf.dataset.tracers import tracer_name
from bidsclf.dataset.visit_labels import DAYS_PER_MONTH
from bidsclf.levels.participant.selection import Person, is_selected
from bidsclf.settings import Settings

Months = Mapping[Visit, float | None]


def pair_and_narrow(person: Person, months: Months, settings: Settings) -> None:
    """Pair each PET with a T1w visit, then keep the chosen visits and the T1w scans that their PETs need."""
    for pet in (pet for pet in person.pets if is_selected(pet.source.session_id, settings)):
        gaps = _gaps(pet, person.t1ws, months)
        if gaps and min(gaps.values()) <= settings.pet_gap_months:
            person.t1w_session_of[pet.source] = min(gaps, key=gaps.__getitem__)
        else:
            why = _why_unpaired(person, min(gaps.values(), default=None), settings.pet_gap_months)
            reason = f"{pet.image.path.name} is not used: its visit has no T1w, and {why}."
            person.log.append(LogEntry(pet.source.stem, tracer_name(settings.tracer), reason))
    needed = set(person.t1w_session_of.values())
    person.t1ws = [
        s for s in person.t1ws if s.source.session_id in needed or is_selected(s.source.session_id, settings)
    ]
    person.pets = [pet for pet in person.pets if pet.source in person.t1w_session_of]
    person.log = [entry for entry in person.log if is_selected(entry.source.session_id, settings)]


def _gaps(pet: PetScan, t1ws: list[T1wScan], months: Months) -> dict[str | None, float]:
    """Months from the PET to each T1w visit that can be timed: by the scans' own dates, else by their visits."""
    if any(t1w.source.visit == pet.source.visit for t1w in t1ws):
        return {pet.source.session_id: 0.0}
    gaps = {}
    for t1w in t1ws:
        days = _apart(pet.image.acquired_day(), t1w.image.acquired_day())
        gap = (
            _apart(months.get(pet.source.visit), months.get(t1w.source.visit))
            if days is None
            else days / DAYS_PER_MONTH
        )
        if gap is not None:
            gaps[t1w.source.session_id] = gap
    return gaps


def _apart(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else abs(first - second)


def _why_unpaired(person: Person, nearest_months: float | None, limit: float) -> str:
    if nearest_months is not None:
        return f"the nearest is {nearest_months:.3g} months away (--pet-gap-months is {limit:g})"
    if person.t1ws:
        return f"the time to the others is unknown. Give each visit's acq_time in {person.participant_id}_sessions.tsv"
    return "neither has any other"
