"""The participant level: from each person's scans to maps, regional values and a report."""

import logging
from collections.abc import Sequence
from pathlib import Path

from bidsclf.dataset import output_folder
from bidsclf.dataset.atlases import CEREBRA, atlas_digest, describe_cerebra, load_atlas
from bidsclf.dataset.names import AnatNames, person_report
from bidsclf.dataset.processed import chosen_run, read_t1w
from bidsclf.dataset.scan_log import T1W, LogEntry, update_log
from bidsclf.dataset.tracers import tracer_name
from bidsclf.dataset.visit_records import VisitRecords
from bidsclf.errors import UsageError
from bidsclf.levels.participant.clinical import write_clinical_tables
from bidsclf.levels.participant.page import update_page
from bidsclf.levels.participant.pairing import pair_and_narrow
from bidsclf.levels.participant.selection import Person, find_people, read_tables
from bidsclf.levels.participant.summary import log_summary
from bidsclf.levels.participant.tasks import PetTask, T1wTask
from bidsclf.levels.participant.withdrawal import withdraw_deleted
from bidsclf.levels.participant.work import Task, run_tasks
from bidsclf.settings import Settings

logger = logging.getLogger(__name__)


def run(bids_dir: Path, output_dir: Path, settings: Settings, pet: bool = True) -> int:
    """Process whatever is not finished, PET only if `pet`. Returns 1 if some scan failed, and 0 otherwise."""
    output_folder.prepare(bids_dir, output_dir, settings.derivative_folders)
    tables = read_tables(bids_dir, settings)
    people = find_people(bids_dir, tables.people, settings, with_pet=pet)
    months = write_clinical_tables(VisitRecords(tables, settings), people, output_dir, settings)
    for person in people:
        pair_and_narrow(person, months, settings)
    if not settings.reports_only:
        _process(people, bids_dir, output_dir, settings)
    reported = [person.participant_id for person in people if person.log or person.t1ws]
    for participant_id in reported:
        update_page(output_dir, participant_id)
    if reported:
        logger.info("Report: %s", person_report(output_dir, reported[0] if len(reported) == 1 else "sub-*"))
    return int(not settings.reports_only and any(entry.failed for person in people for entry in person.log))


def _process(people: list[Person], bids_dir: Path, output_dir: Path, settings: Settings) -> None:
    """Every T1w, then every PET, which needs to know the T1w runs that passed."""
    shared = (output_dir, settings, _prepare_atlases(settings.atlas, output_dir))
    t1w_tasks = [T1wTask(*shared, scan) for person in people for scan in person.t1ws]
    _complete(t1w_tasks, T1W, people, settings)
    pet_tasks = [task for person in people for task in _pet_tasks(person, *shared)]
    _complete(pet_tasks, tracer_name(settings.tracer), people, settings)
    for person in people:
        withdraw_deleted(person, bids_dir, output_dir, settings)
        update_log(output_dir, person.participant_id, person.log, person.present)
    log_summary(people, [*t1w_tasks, *pet_tasks])


def _prepare_atlases(specs: Sequence[str], output_dir: Path) -> dict[str, str | None]:
    """Each atlas's digest by its name. From here on, workers find them in the output folder."""
    describe_cerebra(output_dir)
    digests: dict[str, str | None] = {CEREBRA: None}
    for spec in specs:
        if spec.casefold() != CEREBRA.casefold():
            atlas = load_atlas(spec, output_dir)
            if digests.setdefault(atlas.name, atlas_digest(atlas)) != atlas_digest(atlas):
                raise UsageError(f"--atlas gives two atlases called {atlas.name}. Rename one, as in atlas-Other_dseg.")
    return digests


def _complete(tasks: Sequence[Task], kind: str, people: list[Person], settings: Settings) -> None:
    """Run the tasks that are not finished, and add the fate of all to their person's log."""
    pending = [task for task in tasks if not task.is_finished()]
    if tasks:
        logger.info("%s: %d to process, %d already finished.", kind, len(pending), len(tasks) - len(pending))
    outcomes = run_tasks(pending, settings.workers, kind) if pending else []
    failures = {task.names.source: failure.message for task, failure in zip(pending, outcomes, strict=True) if failure}
    logs = {person.participant_id: person.log for person in people}
    for task in tasks:
        source, path = task.names.source, task.inputs[0].path
        reason = failures.get(source, "")
        if reason and source.stem not in reason:
            reason = f"{path}: {reason}"
        logs[source.participant_id].append(LogEntry(source.stem, kind, reason, failed=bool(reason)))


def _pet_tasks(person: Person, output_dir: Path, settings: Settings, atlases: dict[str, str | None]) -> list[PetTask]:
    """Each PET rests on the run of its T1w visit that studies will use."""
    tasks = []
    for pet in person.pets:
        session = person.t1w_session_of[pet.source]
        runs = [read_t1w(AnatNames(output_dir, s.source)) for s in person.t1ws if s.source.session_id == session]
        if t1w := chosen_run([run for run in runs if run]):
            tasks.append(PetTask(output_dir, settings, atlases, pet, t1w.names.source))
        else:
            reason = f"{pet.image.path.name} is not used: its T1w could not be processed."
            person.log.append(LogEntry(pet.source.stem, tracer_name(settings.tracer), reason))
    return tasks
