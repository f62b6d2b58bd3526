"""From the dataset and the settings to the people and scans of this run."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from bidsclf.dataset.names import Source
from bidsclf.dataset.pet_scans import PetScan, choose_pet_scans
from bidsclf.dataset.scan_filters import ScanFilter
from bidsclf.dataset.scan_log import T1W, LogEntry
from bidsclf.dataset.scans import Dataset, Image, find_images, people_in, sessions_in
from bidsclf.dataset.study_tables import StudyTables
from bidsclf.dataset.t1w_scans import T1wScan, choose_t1w_scans
from bidsclf.dataset.tracers import tracer_name
from bidsclf.errors import MissingInputError
from bidsclf.settings import Settings
from bidsclf.settings.files import nearest
from bidsclf.settings.run import RAW

logger = logging.getLogger(__name__)


@dataclass
class Person:
    """`present` holds all of their scans, chosen or not. `log` gathers what became of the chosen."""

    participant_id: str
    sessions: set[str | None]
    present: set[Source]
    t1ws: list[T1wScan]
    pets: list[PetScan]
    log: list[LogEntry]
    t1w_session_of: dict[Source, str | None] = field(default_factory=dict)


def read_tables(bids_dir: Path, settings: Settings) -> StudyTables:
    """The tables of the chosen people, some of whom may be in `--derivatives` alone."""
    elsewhere = {person for _, folder in settings.derivative_folders for person in people_in(folder)}
    return StudyTables(bids_dir, settings, elsewhere, only=_labelled(settings) or None)


def find_people(bids_dir: Path, known: set[str], settings: Settings, with_pet: bool) -> list[Person]:
    """The chosen people, with the scans of all of their visits."""
    scan_filter = ScanFilter.read(settings.bids_filter_file)
    if not with_pet:
        scan_filter = scan_filter.without("pet")
    datasets = [Dataset(RAW, bids_dir), *(Dataset(*folder) for folder in settings.derivative_folders)]
    chosen = _chosen_people(known, bids_dir, settings)
    images = _images_by_person(datasets, chosen)
    paths = [image.path for own in images.values() for image in own]
    if (
        paths
        and settings.bids_filter_file
        and not settings.participant_label
        and not any(map(scan_filter.accepts, paths))
    ):
        raise MissingInputError(
            f"No scan passes {settings.bids_filter_file}. Compare its entities with names such as {paths[0].name}."
        )
    people = [_person(name, images[name], datasets, scan_filter, tracer_name(settings.tracer)) for name in chosen]
    _check_sessions(people, datasets, settings)
    return people


def is_selected(session_id: str | None, settings: Settings) -> bool:
    return not settings.session_label or (session_id or "").removeprefix("ses-") in settings.session_label


def _labelled(settings: Settings) -> list[str]:
    return sorted(f"sub-{label}" for label in settings.participant_label)


def _chosen_people(known: set[str], bids_dir: Path, settings: Settings) -> list[str]:
    labelled = _labelled(settings)
    if not known:
        raise MissingInputError(f"{bids_dir} holds no sub-* folder and lists nobody. Give a BIDS dataset's top folder.")
    for person in labelled:
        if person not in known:
            raise MissingInputError(f"--participant-label: {bids_dir} has no {person}.{nearest(person, known)}")
    return labelled or sorted(known)


def _images_by_person(datasets: list[Dataset], people: list[str]) -> dict[str, list[Image]]:
    by_person = defaultdict(list)
    for dataset in datasets:
        images = find_images(dataset, people)
        if dataset.name != RAW and not any(image.entities.get("desc") == "preproc" for image in images):
            logger.warning("%s holds no preprocessed T1w or PET of the people in this run.", dataset.root)
        for image in images:
            by_person[image.path.relative_to(dataset.root).parts[0]].append(image)
    return by_person


def _person(name: str, images: list[Image], datasets: list[Dataset], scan_filter: ScanFilter, tracer: str) -> Person:
    folders = {session for dataset in datasets for session in sessions_in(dataset.root, name)}
    accepted = [image for image in images if scan_filter.accepts(image.path)]
    usable = [image for image in accepted if image.is_well_named]
    t1ws, log = choose_t1w_scans(usable, folders)
    log += [_misnamed(image, tracer) for image in accepted if image not in usable]
    pets = []
    for visit in dict.fromkeys(image.source.visit for image in usable if image.suffix == "pet"):
        chosen, left_out = choose_pet_scans([i for i in usable if (i.suffix, i.source.visit) == ("pet", visit)], tracer)
        pets += chosen
        log += left_out
    sessions = {*folders, *(scan.source.session_id for scan in t1ws), *(scan.source.session_id for scan in pets)}
    return Person(name, sessions, {image.source for image in images}, t1ws, pets, log)


def _misnamed(image: Image, tracer: str) -> LogEntry:
    stem = "_".join(part for part in image.path.relative_to(image.dataset.root).parts[:-1] if "-" in part)
    reason = (
        f"Cannot use {image.path}: its name is not BIDS, or does not agree with its folders. It must begin with "
        f"{stem} and lie in anat or pet, and each label may hold only letters and digits."
    )
    return LogEntry(stem, T1W if image.suffix == T1W else tracer, reason, failed=True)


def _check_sessions(people: list[Person], datasets: list[Dataset], settings: Settings) -> None:
    """In a job array one person may well lack a visit. A label that nobody has is a mistake."""
    seen = {session for person in people for session in person.sessions}
    for session in (f"ses-{label}" for label in settings.session_label):
        if session not in seen:
            known = sorted({path.name for dataset in datasets for path in dataset.root.glob("sub-*/ses-*/")})
            if session not in known:
                raise MissingInputError(
                    f"--session-label: nobody has {session}.{nearest(session, known)} "
                    f"The dataset's sessions are: {', '.join(known[:20]) or 'none'}."
                )
