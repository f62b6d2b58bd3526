"""What the T1w and PET stages share: skipping what is finished, locks, workers and the fate of each scan."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from bidsclf.dataset.atomic import locked, remove_partial_files
from bidsclf.dataset.images import read_header
from bidsclf.dataset.inputs import open_input
from bidsclf.dataset.names import AnatNames, PetNames, Visit, digest_cache, visit_stem
from bidsclf.dataset.records import Digests, read_record
from bidsclf.dataset.scan_outputs import discard, has_regions
from bidsclf.dataset.scans import Image
from bidsclf.errors import BidsclfError
from bidsclf.levels.participant.page import update_page
from bidsclf.runtime.parallel import Failure, Workers
from bidsclf.settings import Settings

_BASE_MB, _MB_PER_MILLION_VOXELS = 600, 60


@dataclass(frozen=True)
class Task(ABC):
    """One scan's work, in two stages: the costly one, then a table for each atlas.

    `atlases` holds the digest of each by its name.
    """

    output_dir: Path
    settings: Settings
    atlases: Mapping[str, str | None]

    @property
    @abstractmethod
    def names(self) -> AnatNames | PetNames: ...

    @property
    @abstractmethod
    def inputs(self) -> Sequence[Image]: ...

    @property
    def visits(self) -> set[Visit]:
        """Those whose files it reads or writes."""
        return {self.names.source.visit}

    @abstractmethod
    def recipe(self) -> dict[str, Any]:
        """All that shapes the costly stage, beside the input images. It is kept in the quality file."""

    @abstractmethod
    def outputs(self) -> list[Path]:
        """The images and transforms of the costly stage."""

    @abstractmethod
    def compute(self, provenance: dict[str, Any]) -> None:
        """Run the costly stage and write its files, the quality file last."""

    @abstractmethod
    def add_atlases(self, atlases: list[str]) -> None: ...

    def clear(self) -> None:
        discard(self.names)

    def is_finished(self) -> bool:
        """Quick: no image is read."""
        try:
            return self._is_computed(self._digests().known) and not self._missing_atlases()
        except BidsclfError:
            return False  # `run` meets the same fault, and reports it as this scan's

    def run(self) -> None:
        """The caller holds the locks of `visits`."""
        for image in self.inputs:
            open_input(image.path).close()  # an input that is merely away, as after `datalad drop`, undoes nothing
        for folder in (self.names.folder, self.names.figures_folder):
            remove_partial_files(folder)
        digests = self._digests()
        if not self._is_computed(digests.of):
            self.clear()  # first, so that a failure leaves no result of what the file used to hold
            for image in self.inputs:
                read_header(image.path)  # refuses an absurd file before it is read through
            self.compute({**self.recipe(), "inputs": {image.uri: digests.of(image.path) for image in self.inputs}})
        if missing := self._missing_atlases():
            self.add_atlases(missing)

    def has_atlas(self, atlas: str) -> bool:
        return has_regions(self.names, atlas, self.atlases[atlas])

    def _digests(self) -> Digests:
        return Digests(digest_cache(self.output_dir, self.names.source.visit))

    def _is_computed(self, digest: Callable[[Path], str | None]) -> bool:
        record = read_record(self.names.quality) or {}
        return (
            all(record.get(key) == value for key, value in self.recipe().items())
            and list(record.get("inputs", {}).values()) == [digest(image.path) for image in self.inputs]
            and all(path.exists() for path in (*self.outputs(), *map(self.names.figure, self.names.views)))
        )

    def _missing_atlases(self) -> list[str]:
        return [atlas for atlas in self.atlases if not self.has_atlas(atlas)]


def run_tasks(tasks: Sequence[Task], workers: Workers, label: str) -> list[Failure | None]:
    """Run tasks that come in name order, a visit to a worker. One that fails does not stop the others."""
    visits = [list(runs) for _, runs in groupby(tasks, key=lambda task: task.names.source.visit)]
    run_visit = partial(_run_visit, Workers(stop_on_failure=workers.stop_on_failure))
    outcomes = workers.attempt(run_visit, visits, label, item_mb=max(map(_memory_mb, tasks)))
    return [
        failure
        for runs, outcome in zip(visits, outcomes, strict=True)
        for failure in ([outcome] * len(runs) if isinstance(outcome, Failure) else outcome)
    ]


def _run_visit(serial: Workers, runs: list[Task]) -> list[Failure | None]:
    output_dir = runs[0].output_dir
    with ExitStack() as locks:
        # Every job takes its locks in the same order, so that no two can wait for each other.
        for stem in sorted({visit_stem(*visit) for task in runs for visit in task.visits}):
            locks.enter_context(locked(output_dir / stem))
        failures = serial.attempt(Task.run, runs)
    update_page(output_dir, runs[0].names.source.participant_id)
    return failures


def _memory_mb(task: Task) -> float:
    try:
        x, y, z = read_header(task.inputs[0].path).grid.shape
    except BidsclfError:
        return _BASE_MB  # it will be refused before any voxel is read
    return _BASE_MB + _MB_PER_MILLION_VOXELS * max(x * y * z / 1e6, 8)
