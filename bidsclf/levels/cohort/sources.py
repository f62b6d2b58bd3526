"""A study's tables and scans, joined by participant and session id into one list of visits."""

from collections import defaultdict
from pathlib import Path

from bidsclf.dataset.diagnoses import diagnoses, label_column
from bidsclf.dataset.models import Recipe
from bidsclf.dataset.person_tables import shortened
from bidsclf.dataset.study_tables import StudyTables
from bidsclf.dataset.t1w_scans import OWN_SEGMENTATION
from bidsclf.dataset.timeline import visits_of
from bidsclf.dataset.visit_records import Visit, VisitRecords
from bidsclf.dataset.vocabulary import DIAGNOSIS
from bidsclf.errors import DataError, MissingInputError, UsageError
from bidsclf.levels.cohort.head_size import HeadSizes
from bidsclf.levels.cohort.scans import MRI, VisitScans, find_scans, is_selected_session, person_left_out
from bidsclf.levels.cohort.visits import Candidate
from bidsclf.settings import Settings
from bidsclf.settings.files import nearest


class Sources:
    """`candidates` holds each selected person's selected visits in order of time; `visits` holds them all by row.

    With the `recipe` of a saved model, labels are optional and its rule for TIV holds.
    """

    def __init__(self, bids_dir: Path, output_dir: Path, settings: Settings, recipe: Recipe | None) -> None:
        self.settings = settings
        self.scans = find_scans(output_dir, settings)
        labelled = [f"sub-{label}" for label in settings.participant_label]
        tables = StudyTables(bids_dir, settings, {person for person, _ in self.scans}, only=labelled or None)
        for fault in tables.faults:
            raise fault
        self.records = VisitRecords(tables, settings)
        self.people = sorted(tables.people)
        self._check_people(bids_dir)
        self.label = label_column(self.records, settings.label_column)
        if self.label:
            self.records.check(self.label)
        elif recipe is None:
            self._refuse_missing_labels()

        timelines = self._timelines()
        self.visits = [v for visits in timelines for v in visits if is_selected_session(v.session_id, settings)]
        if settings.session_label and not self.visits:
            known = sorted({visit.session_id or "none" for visits in timelines for visit in visits})
            raise MissingInputError(f"--session-label: nobody has such a visit. The sessions are: {shortened(known)}.")
        scans = {
            visit: one for visit in self.visits if (one := self.scans.get((visit.participant_id, visit.session_id)))
        }
        self.head_sizes = HeadSizes(self.records, scans, recipe)
        self.candidates = self._candidates(timelines, {v: self.head_sizes.admitted(one) for v, one in scans.items()})
        self.notes = [*tables.strays(), *self._unmatched_sessions(scans)]
        self._check_derivatives()

    def having(self, modality: str) -> list[Candidate]:
        everyones = (candidate for candidates in self.candidates.values() for candidate in candidates)
        return [candidate for candidate in everyones if candidate.scans and candidate.scans.has(modality)]

    def _timelines(self) -> list[list[Visit]]:
        sessions = defaultdict(list)
        for person, session in self.scans:
            sessions[person].append(session)
        selected = (person for person in self.people if not person_left_out(person, self.settings))
        return [visits_of(self.records, person, sessions[person]) for person in selected]

    def _candidates(self, timelines: list[list[Visit]], scans: dict[Visit, VisitScans]) -> dict[str, list[Candidate]]:
        rows = {visit: row for row, visit in enumerate(self.visits)}
        candidates = {}
        for visits in timelines:
            labels = diagnoses(self.records, self.label, visits) if self.label else [None] * len(visits)
            candidates[visits[0].participant_id] = [
                Candidate(visit, rows[visit], visits[position + 1 :], labels[position], scans.get(visit))
                for position, visit in enumerate(visits)
                if visit in rows
            ]
        return candidates

    def _check_people(self, bids_dir: Path) -> None:
        if not self.people:
            raise MissingInputError(
                f"{bids_dir} holds no sub-* folder and lists nobody. Give the top folder of a BIDS dataset, or --table."
            )
        for option in ("participant_label", "exclude_participant", "keep_failed"):
            for label in getattr(self.settings, option):
                if f"sub-{label}" not in self.records.tables.people and (option, label) != ("keep_failed", "all"):
                    raise MissingInputError(
                        f"--{option.replace('_', '-')}: {bids_dir} has no sub-{label}."
                        f"{nearest(f'sub-{label}', self.people)}"
                    )

    def _check_derivatives(self) -> None:
        """One settings file may serve both levels, so fMRIPrep's folder beside our own results is no mistake."""
        if self.settings.derivatives and not self.scans:
            raise MissingInputError(
                f"--derivatives: {', '.join(self.settings.derivatives)} holds no modulated grey-matter map of these "
                "people (CAT12's mwp1*, SPM's mwc1*, Clinica's *_modulated-on_probability). fMRIPrep's and PETPrep's "
                "output goes through the participant level first."
            )
        theirs = (
            one.external or (one.t1w and one.t1w.preprocessing.get("segmentation") != OWN_SEGMENTATION)
            for one in self.scans.values()
        )
        if self.settings.derivatives and not any(theirs):
            self.notes.append("--derivatives holds no CAT12, SPM or CAPS map, so the output folder's maps are used.")

    def _refuse_missing_labels(self) -> None:
        name = self.settings.label_column
        error = DataError if name == DIAGNOSIS.name else UsageError
        raise error(
            f"No table has the label column {name!r}.{nearest(name, self.records.column_names)} "
            f"{self.records.what_is_there()} Name the column of groups with --label-column, or add a --table."
        )

    def _unmatched_sessions(self, scans: dict[Visit, VisitScans]) -> list[str]:
        """A table whose visits are never those of the scans is most likely labelled in another way."""
        scanned = {visit.key: visit.session_id or "" for visit, one in scans.items() if visit.key and one.has(MRI)}
        return [
            f"{table.table.name}: none of its visits ({shortened(sorted(table.session_ids.values()), 4)}) is one with "
            f"a scan ({shortened(sorted(scanned.values()), 4)}), so its visits' values are not joined to the scans."
            for table in self.records.tables.shared
            if scanned and any(key for visits in table.rows.values() for key in visits)
            if not scanned.keys() & table.session_ids.keys()
        ]
