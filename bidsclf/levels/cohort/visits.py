"""Every selected visit with what is known of it, and the choice of one visit for each person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bidsclf.dataset.person_tables import shortened
from bidsclf.dataset.visit_records import Reading, Visit
from bidsclf.levels.cohort.cohort import Features
from bidsclf.levels.cohort.scans import MRI, VisitScans


@dataclass(frozen=True, eq=False)
class Candidate:
    """A visit that might stand for its person. `row` is its row in the study's table features."""

    visit: Visit
    row: int
    later: Sequence[Visit]
    diagnosis: Reading | None
    scans: VisitScans | None


@dataclass(frozen=True)
class Choice:
    """The visit that stands for a person, with what it lacks; or, if not `usable`, the visit that came nearest."""

    candidate: Candidate
    usable: bool
    reason: str


@dataclass(frozen=True)
class Needs:
    """What a visit must have: one of the modalities or, if `complete`, all of them; and every covariate."""

    modalities: Sequence[str]
    tables: Mapping[str, Features]
    covariates: Features
    complete: bool
    label: str | None
    """The label column's name; None where no label is needed."""

    def choose(self, candidates: Sequence[Candidate]) -> Choice:
        """The first usable visit. One with images goes first, or a table's rows for earlier visits would hide them."""
        choices = [self._judge(candidate) for candidate in candidates]
        return min(choices, key=lambda choice: (not choice.usable, -self._image_rank(choice)))

    def _image_rank(self, choice: Choice) -> int:
        scans = choice.candidate.scans
        images = [name for name in self.modalities if name not in self.tables]
        if not scans or not images:
            return 0
        return 1 if any(map(scans.has, images)) or not choice.usable else 0

    def _judge(self, candidate: Candidate) -> Choice:
        absent = {name: why for name in self.modalities if (why := self._absence(name, candidate))}
        partial = [
            f"no {_missing_columns(features, candidate.row)}"
            for name, features in self.tables.items()
            if name in self.modalities and name not in absent and np.isnan(features.values[candidate.row]).any()
        ]
        gaps = [*absent.values(), *partial]
        barred = gaps if len(absent) == len(self.modalities) else []
        if self.complete and gaps and not barred:
            barred = [*gaps, "only complete cases are used"]
        if self.label and candidate.diagnosis is None:
            barred = [f"no value in the label column {self.label}", *barred]
        if missing := _missing_columns(self.covariates, candidate.row):
            barred = [*barred, f"no value for the covariate {missing}"]
        return Choice(candidate, not barred, "; ".join(barred or gaps))

    def _absence(self, modality: str, candidate: Candidate) -> str | None:
        if modality in self.tables:
            return f"no {modality} values" if np.isnan(self.tables[modality].values[candidate.row]).all() else None
        if candidate.scans is None:
            return "no processed T1w or map" if modality == MRI else "no processed PET"
        return candidate.scans.lacks.get(modality)


def _missing_columns(features: Features, row: int) -> str:
    missing = np.flatnonzero(np.isnan(features.values[row]))
    return shortened(list(dict.fromkeys(features.names[at].partition("=")[0] for at in missing)), 3)
