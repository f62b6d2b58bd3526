"""A person's visits in the order of time."""

from collections.abc import Iterable
from dataclasses import replace

from bidsclf.dataset.cells import as_day
from bidsclf.dataset.visit_labels import DAYS_PER_MONTH, label_days, label_months, natural_order, visit_key
from bidsclf.dataset.visit_records import BASELINE, SCREENING, Visit, VisitRecords
from bidsclf.dataset.vocabulary import DATE, MONTHS


def visits_of(records: VisitRecords, person: str, scan_sessions: Iterable[str | None]) -> list[Visit]:
    """The visits in the tables and those with scans, which keep their own `ses-` ids.

    A scan without a session is the person's first visit in the tables. Visits that cannot be timed come last.
    """
    scan_sessions = set(scan_sessions)
    scanned = [untimed_visit(person, session) for session in scan_sessions if session]
    listed = {
        key: table.session_ids[key] for table in records.tables.of(person) for key in table.rows.get(person, ()) if key
    }
    if BASELINE in listed:
        listed.pop(SCREENING, None)
    for visit in scanned:
        listed.pop(visit.key or "", None)
    visits = _timed(records, scanned + [Visit(person, session, key) for key, session in listed.items()])
    visits.sort(key=lambda visit: (visit.months is None, visit.months, natural_order(_label(visit)), _label(visit)))
    if None in scan_sessions and visits and visits[0].session_id not in scan_sessions:
        return [replace(visits[0], session_id=None), *visits[1:]]
    return [untimed_visit(person, None), *visits] if None in scan_sessions or not visits else visits


def untimed_visit(person: str, session_id: str | None) -> Visit:
    return Visit(person, session_id, session_id and visit_key(session_id.removeprefix("ses-")))


def _label(visit: Visit) -> str:
    return (visit.session_id or "").removeprefix("ses-")


def _timed(records: VisitRecords, visits: list[Visit]) -> list[Visit]:
    """Months come from a months column, else from labels, else from dates. One person's visits share one clock."""
    stated = [_with_stated_months(records, visit) for visit in visits]
    if len(visits) < 2 or all(visit.months is not None for visit in stated):
        return stated
    # Scans and examinations of one visit are days apart, so a visit's dates need not agree.
    days = [min(map(as_day, records.own_cells(records.role(DATE), visit)), default=None) for visit in visits]
    known = [day for day in days if day is not None]
    if len(known) <= sum(visit.months is not None for visit in stated):
        return stated
    return [
        visit if day is None else replace(visit, months=(day - min(known)) / DAYS_PER_MONTH, dated=True)
        for visit, day in zip(visits, days, strict=True)
    ]


def _with_stated_months(records: VisitRecords, visit: Visit) -> Visit:
    column = records.role(MONTHS)
    if records.own_cells(column, visit) and (reading := records.read(column, visit)):
        return replace(visit, months=float(reading.value))
    days = label_days(_label(visit))
    if days is not None:
        return replace(visit, months=days / DAYS_PER_MONTH, dated=True)
    return replace(visit, months=label_months(_label(visit)))
