"""Which scans are processed, and how."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from bidsclf.settings.base import Flag, NameOrPath, Section


class ScanSettings(Section):
    """Participant level: scans."""

    bids_filter_file: Annotated[Path | None, Flag("FILE")] = None
    """JSON file that narrows the scans by entity, as in fMRIPrep: {"t1w": {"acquisition": "mprage"}, "pet": {...}}."""

    denoise: bool = True
    """Denoise each T1w before segmentation."""

    atlas: Annotated[tuple[NameOrPath, ...], Flag("ATLAS")] = ()
    """Atlases beside CerebrA: a label image with its table, or a TemplateFlow name. The group level takes one."""

    tracer: Annotated[str, Field(pattern=r"[A-Za-z]"), Flag("NAME")] = "FDG"
    """The PET tracer to use, by any of its usual names (FDG, AV45, florbetapir, 11CPIB)."""

    pet_reference: Literal["pons", "cerebellum", "brain"] = "pons"
    """Reference region of the SUVR: the pons, the cerebellar grey matter or the whole brain."""

    pet_window: Annotated[tuple[float, ...], Flag("MINUTES")] = (30.0, 60.0)
    """Start and end, in minutes after injection, of the average taken from a dynamic PET."""

    pet_gap_months: Annotated[float, Field(ge=0), Flag("MONTHS")] = 6.0
    """A PET whose visit has no T1w is paired with the nearest one, if that is at most this far away."""

    reports_only: bool = False
    """Process no scan; only bring each person's report and clinical tables up to date."""

    @field_validator("pet_window")
    @classmethod
    def _window_runs_forward(cls, window: tuple[float, ...]) -> tuple[float, ...]:
        if len(window) != 2 or not 0 <= window[0] < window[1]:
            raise ValueError("expected a start and a later end in minutes, such as 30 60")
        return window
