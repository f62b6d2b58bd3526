"""What every analysis of a study is given, and how it validates a learner."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bidsclf.dataset.inputs import read_json_object
from bidsclf.dataset.study_names import StudyNames
from bidsclf.errors import BidsclfError, DataError
from bidsclf.learning.validation import Fold, Learner, Validation, cross_validate, stratified_folds
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.cohort.study import StudyData
from bidsclf.settings import Settings

_FEWEST = 4  # of a group: even two folds then leave two to train on


@dataclass(frozen=True)
class Study:
    """`folder` is hidden until the whole study is done, and then becomes `group/<name>`."""

    settings: Settings
    data: StudyData
    bids_dir: Path
    output_dir: Path
    folder: Path

    @property
    def names(self) -> StudyNames:
        return StudyNames(self.folder)

    @property
    def dataset_name(self) -> str:
        """What the dataset calls itself, or else its folder's name."""
        with suppress(BidsclfError):
            return str(read_json_object(self.bids_dir / "dataset_description.json").get("Name") or self.bids_dir.name)
        return self.bids_dir.name

    def too_few(self, cohort: Cohort) -> str | None:
        """Why the cohort cannot fill the folds, if it cannot."""
        sizes = [int(np.count_nonzero(cohort.labels == label)) for label in (1, 0)]
        folds, smallest = self.settings.folds, min(sizes)
        if smallest >= max(folds, _FEWEST):
            return None
        found = " and ".join(f"{size} {group}" for size, group in zip(sizes, cohort.groups, strict=True))
        if smallest < _FEWEST:
            return f"{cohort.contrast} has {found}, and cross-validation needs at least {_FEWEST} people in each group."
        return f"{cohort.contrast} has {found}, too few for {folds} folds. Use --folds {smallest} or fewer."

    def folds(self, cohort: Cohort) -> list[Fold]:
        """The study's folds: the same for every model of one cohort."""
        if reason := self.too_few(cohort):
            raise DataError(reason)
        settings = self.settings
        return stratified_folds(cohort.labels == 1, settings.folds, settings.repeats, settings.random_seed)

    def validate(
        self, learner: Learner, cohort: Cohort, label: str, extra: Cohort | None = None, item_mb: float = 0
    ) -> Validation:
        """Cross-validate on `cohort`. The learner's rows are its people, followed by those of `extra`."""
        extra_labels = None if extra is None else extra.labels == 1
        return cross_validate(
            learner, self.folds(cohort), cohort.labels == 1, extra_labels, self.spread(label, item_mb)
        )

    def spread(self, label: str, item_mb: float = 0) -> Callable[..., list[Any]]:
        """A map over the run's workers that shows progress under `label`. One batch needs `item_mb`."""
        return partial(self.settings.workers.map, label=label, item_mb=item_mb, threads=True)
