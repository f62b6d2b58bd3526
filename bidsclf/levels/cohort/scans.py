"""The scans that a study may use: ours or another tool's, past quality control, and all made alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bidsclf.dataset.external_maps import (
    CAT12,
    ExternalMap,
    MapSource,
    find_external_maps,
    read_cat_report,
)
from bidsclf.dataset.images import read_header, read_image
from bidsclf.dataset.names import Visit as VisitId
from bidsclf.dataset.person_tables import shortened
from bidsclf.dataset.processed import ProcessedPet, ProcessedT1w, ProcessedVisit, read_processed
from bidsclf.dataset.visit_labels import visit_key
from bidsclf.errors import DataError
from bidsclf.imaging.regions import Atlas, regional_sums
from bidsclf.settings import Settings
from bidsclf.templates.bundled import SPACE

MRI, PET = "mri", "pet"
NOT_SELECTED = "not in --participant-label"
OUR_MAPS = MapSource("bidsclf", SPACE)


@dataclass(frozen=True, eq=False)
class VisitScans:
    """`processed` holds our results whether or not they passed. `lacks` says why `mri` or `pet` cannot be used."""

    participant_id: str
    session_id: str | None
    processed: ProcessedVisit | None = None
    external: ExternalMap | None = None
    lacks: Mapping[str, str] = field(default_factory=dict)

    @property
    def t1w(self) -> ProcessedT1w | None:
        return self.processed.t1w if self.processed and not self.external and self.has(MRI) else None

    @property
    def pet(self) -> ProcessedPet | None:
        return self.processed.pet if self.processed and self.has(PET) else None

    @property
    def gm_map(self) -> Path | None:
        if self.external and self.has(MRI):
            return self.external.path
        return self.t1w.names.modulated_gm if self.t1w else None

    def has(self, modality: str) -> bool:
        return modality not in self.lacks

    def without(self, modality: str, reason: str) -> "VisitScans":
        return replace(self, lacks={**self.lacks, modality: reason})

    def regional(self, modality: str, atlas: Atlas) -> np.ndarray:
        """GM volumes in cubic mm, or SUVRs, in the order of `atlas.regions`."""
        if self.external and modality == MRI:
            gm = read_image(self.external.path)
            return regional_sums(atlas.labels, gm, atlas) * gm.grid.voxel_mm3
        scan = self.t1w if modality == MRI else self.pet
        return scan.regional(atlas) if scan else np.full(len(atlas.regions), np.nan)

    @cached_property
    def making(self) -> dict[str, dict[str, Any]]:
        """For each usable modality, everything about how it was made that must be alike within one model."""
        made = {PET: self.pet.preprocessing} if self.pet else {}
        if self.t1w:
            made[MRI] = {"tool": str(OUR_MAPS), **self.t1w.preprocessing}
        elif self.external and self.has(MRI):
            made[MRI] = _external_making(self.external)
        return made


def _external_making(external: ExternalMap) -> dict[str, Any]:
    grid = read_header(external.path).grid
    rows = "; ".join(" ".join(f"{value:g}" for value in row) for row in grid.affine[:3].round(2) + 0.0)
    made = {"tool": str(external.source), "grid": f"{'x'.join(map(str, grid.shape))} with affine [{rows}]"}
    if external.source.tool == CAT12:
        for (report,) in external.tiv_files.values():
            made["version"] = read_cat_report(report, "software/version_cat") or ""
    return {key: value for key, value in made.items() if value}


def is_selected(visit: VisitId, settings: Settings) -> bool:
    person, session = visit
    return not person_left_out(person, settings) and is_selected_session(session, settings)


def person_left_out(person: str, settings: Settings) -> str | None:
    label = person.removeprefix("sub-")
    if label in settings.exclude_participant:
        return "left out by --exclude-participant"
    return NOT_SELECTED if settings.participant_label and label not in settings.participant_label else None


def is_selected_session(session_id: str | None, settings: Settings) -> bool:
    wanted = {visit_key(label) for label in settings.session_label}
    return not wanted or (session_id is not None and visit_key(session_id.removeprefix("ses-")) in wanted)


def find_scans(output_dir: Path, settings: Settings) -> dict[VisitId, VisitScans]:
    """Where --derivatives holds another tool's maps, they take the place of ours for everyone."""
    people = [f"sub-{label}" for label in settings.participant_label] or None
    processed = read_processed(output_dir, people, settings.tracer)
    external = find_external_maps(
        settings.derivative_folders, lambda visit: is_selected(visit, settings), settings.caps_group
    )
    tool = next((found.source.tool for found in external.values()), None)
    scans = {}
    for visit in sorted({*processed, *external}, key=lambda visit: (visit[0], visit[1] or "")):
        ours = processed.get(visit)
        overruled = bool({"all", visit[0].removeprefix("sub-")} & set(settings.keep_failed))
        lacks = _our_faults(ours or ProcessedVisit(*visit), overruled)
        if tool:
            lacks[MRI] = "" if visit in external else f"no {tool} map"
        scans[visit] = VisitScans(*visit, ours, external.get(visit), {key: why for key, why in lacks.items() if why})
    return scans


def _our_faults(visit: ProcessedVisit, overruled: bool) -> dict[str, str]:
    def fault(scan: ProcessedT1w | ProcessedPet | None, kind: str, why_absent: str) -> str:
        if scan is None:
            return f"no processed {kind}" + (f" ({why_absent.rstrip('.')})" if why_absent else "")
        if scan.passed or overruled:
            return ""
        return f"the {kind} failed quality control ({' '.join(scan.problems).rstrip('.') or 'see its report'})"

    faults = {MRI: fault(visit.t1w, "T1w", visit.t1w_reason), PET: fault(visit.pet, "PET", visit.pet_reason)}
    if faults[MRI] and not faults[PET] and visit.t1w and visit.pet and visit.pet.paired_with == visit.t1w.names.source:
        faults[PET] = "the PET's regions come from a T1w that failed quality control"
    return faults


def common_making(scans: Sequence[VisitScans], modality: str) -> dict[str, Any]:
    """How a modality was made, which must be the same for all who have it."""
    made = [(one.participant_id, one.making[modality]) for one in scans if one.has(modality)]
    differences = []
    for key in sorted({key for _, making in made for key in making}):
        people = defaultdict(list)
        for person, making in made:
            if key in making or key != "version":  # A report that is absent says nothing of the version.
                people[str(making.get(key, "not recorded"))].append(person)
        if len(people) > 1:
            kinds = " and ".join(f"{value} ({shortened(ids, 3)})" for value, ids in people.items())
            differences.append(f"{key} differs: {kinds}")
    if differences:
        raise DataError(
            f"The {modality} maps were not all made alike, so they cannot be pooled in one model. "
            f"Their {'; their '.join(differences)}. Process everyone with the same tool and settings, or choose one "
            "set of people with --participant-label."
        )
    return {key: value for _, making in made for key, value in making.items()}


def refuse_other_making(scans: Sequence[VisitScans], modality: str, expected: Mapping[str, Any]) -> None:
    """Refuse scans that were not made as a saved model's were. A model that saw none of a modality expects nothing."""
    for one in (one for one in scans if one.has(modality) and expected):
        found = one.making[modality]
        keys = sorted(key for key in {*found, *expected} if key != "version" or (key in found and key in expected))
        differences = [
            f"{key} is {found.get(key, 'not recorded')}, and the model's is {expected.get(key, 'not recorded')}"
            for key in (["tool"] if found.get("tool") != expected.get("tool") else keys)
            if found.get(key) != expected.get(key)
        ]
        if differences:
            raise DataError(
                f"The {modality} features of {one.participant_id} were made in another way than the model's: "
                f"{'; '.join(differences)}. Give predict a new output folder, where it processes the scans with the "
                "model's settings; for a model of another tool's output, give that tool's folder with --derivatives."
            )
