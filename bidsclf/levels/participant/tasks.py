"""What decides whether a T1w or a PET is finished. The numerics are imported only when there is work for them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bidsclf.dataset.names import TISSUES, AnatNames, PetNames, Source, Visit
from bidsclf.dataset.pet_scans import PetScan
from bidsclf.dataset.pet_timing import TIMING_KEYS
from bidsclf.dataset.processed import finished_scans
from bidsclf.dataset.records import ANATOMY_METHOD, PET_METHOD, read_record
from bidsclf.dataset.scan_outputs import discard
from bidsclf.dataset.scans import Image
from bidsclf.dataset.t1w_scans import T1wScan
from bidsclf.dataset.tracers import tracer_name
from bidsclf.levels.participant.work import Task


@dataclass(frozen=True)
class T1wTask(Task):
    scan: T1wScan

    @property
    def names(self) -> AnatNames:
        return AnatNames(self.output_dir, self.scan.source)

    @property
    def inputs(self) -> Sequence[Image]:
        return self.scan.inputs

    def recipe(self) -> dict[str, Any]:
        denoise = self.settings.denoise and not self.scan.maps
        return {"preprocessing": {"method": ANATOMY_METHOD, "segmentation": self.scan.segmentation, "denoise": denoise}}

    def outputs(self) -> list[Path]:
        names = self.names
        images = [names.corrected, names.brain_mask, *map(names.tissue, TISSUES), names.modulated_gm]
        return [*images, names.to_native, names.to_template]

    def has_atlas(self, atlas: str) -> bool:
        return super().has_atlas(atlas) and self.names.labels(atlas).exists()

    def clear(self) -> None:
        """The PET results that rest on this anatomy go with it."""
        _, pets = finished_scans(self.output_dir, self.scan.source.participant_id, log=[])
        for pet in pets:
            if pet.paired_with == self.scan.source:
                discard(pet.names)
        super().clear()

    def compute(self, provenance: dict[str, Any]) -> None:
        from bidsclf.levels.participant import t1w

        t1w.process(self.scan, self.names, provenance)

    def add_atlases(self, atlases: list[str]) -> None:
        from bidsclf.levels.participant import t1w

        t1w.add_atlases(self.names, atlases)


@dataclass(frozen=True)
class PetTask(Task):
    scan: PetScan
    t1w: Source

    @property
    def names(self) -> PetNames:
        return PetNames(self.output_dir, self.scan.source)

    @property
    def anat(self) -> AnatNames:
        return AnatNames(self.output_dir, self.t1w)

    @property
    def inputs(self) -> Sequence[Image]:
        return [self.scan.image]

    @property
    def visits(self) -> set[Visit]:
        return {self.scan.source.visit, self.t1w.visit}

    def recipe(self) -> dict[str, Any]:
        anatomy = read_record(self.anat.quality) or {}
        made_from = [anatomy.get("preprocessing"), list(anatomy.get("inputs", {}).values())]
        sidecar = [self.scan.tracer, *map(self.scan.metadata.get, TIMING_KEYS)]
        preprocessing = {
            "method": PET_METHOD,
            "tracer": tracer_name(self.settings.tracer),
            "pet_reference": self.settings.pet_reference,
            "pet_window": list(self.settings.pet_window),
        }
        context = hashlib.sha256(json.dumps([made_from, sidecar]).encode()).hexdigest()
        return {"preprocessing": preprocessing, "t1w": self.t1w.stem, "t1w_and_sidecar_digest": context}

    def outputs(self) -> list[Path]:
        return [self.names.suvr, self.names.aligned, self.names.to_pet]

    def compute(self, provenance: dict[str, Any]) -> None:
        from bidsclf.levels.participant import pet

        pet.process(self.scan, self.names, self.anat, provenance)

    def add_atlases(self, atlases: list[str]) -> None:
        from bidsclf.levels.participant import pet

        pet.add_atlases(self.names, self.anat, atlases)
