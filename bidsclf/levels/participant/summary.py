"""What the user is told at the end of a participant run."""

import logging
from collections import Counter
from collections.abc import Sequence

from bidsclf.dataset.person_tables import shortened
from bidsclf.dataset.records import read_record
from bidsclf.dataset.scan_log import T1W
from bidsclf.levels.participant.selection import Person
from bidsclf.levels.participant.work import Task

logger = logging.getLogger(__name__)

_MOST_NOTES = 20


def log_summary(people: Sequence[Person], tasks: Sequence[Task]) -> None:
    """From the mildest to the gravest, so that failures are the last thing on the screen."""
    entries = [entry for person in people for entry in person.log]
    log_notes([note for person in people for note in _notes_on_choices(person)], logging.INFO)
    log_notes([entry.reason for entry in entries if entry.reason and not entry.failed], logging.WARNING)
    without = [person.participant_id for person in people if not any(entry.kind == T1W for entry in person.log)]
    if without:
        logger.warning("No T1w was found for %d of %d people: %s.", len(without), len(people), shortened(without))
    tools = Counter(scan.segmentation for person in people for scan in person.t1ws)
    if len(tools) > 1:
        counts = ", ".join(f"{count} by {tool}" for tool, count in tools.items())
        logger.warning("The T1w scans are segmented by different tools (%s), and one model cannot pool them.", counts)
    for task in tasks:
        quality = read_record(task.names.quality)
        if quality and not quality["passed"]:
            logger.warning("%s failed quality control. %s", task.inputs[0].path.name, " ".join(quality["problems"]))
    failures = list(dict.fromkeys(entry.reason for entry in entries if entry.failed))
    for reason in failures:
        logger.error("%s", reason)
    if failures:
        written = sum(not entry.reason for entry in entries)
        logger.error("%d of the scans failed, and %d are written.", sum(entry.failed for entry in entries), written)


def _notes_on_choices(person: Person) -> list[str]:
    notes = []
    for sources in ([scan.source for scan in person.t1ws], [pet.source for pet in person.pets]):
        for visit, count in Counter(source.visit for source in sources).items():
            if count > 1:
                runs = ", ".join(source.stem for source in sources if source.visit == visit)
                notes.append(f"One visit has {count} runs ({runs}). Studies use the first that passes quality control.")
    for pet in person.pets:
        if pet.passed_over:
            notes.append(f"{pet.image.path.name} is preferred to {', '.join(pet.passed_over)}.")
        if pet.tracer is None:
            notes.append(f"{pet.image.path.name} states no tracer. It is taken for FDG if its image looks like FDG.")
    return notes


def log_notes(notes: list[str], level: int) -> None:
    distinct = list(dict.fromkeys(notes))
    for note in distinct[:_MOST_NOTES]:
        logger.log(level, "%s", note)
    if len(distinct) > _MOST_NOTES:
        logger.log(
            level,
            "There are %d more such notes; --participant-label shows those of one person.",
            len(distinct) - _MOST_NOTES,
        )
