"""Whom to run, under what name, and on what resources."""

import re
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from bidsclf.settings.base import Flag, Section, absolute

if TYPE_CHECKING:
    from bidsclf.runtime.parallel import Workers

# These decide how a run is carried out and never its numbers, so a study does not record them.
MACHINE_KEYS = frozenset({"nprocs", "mem", "scheduler", "stop_on_first_crash", "reports_only"})
RAW = "raw"
"""The name of BIDS_DIR among the datasets that outputs cite."""

_MEGABYTES = {"K": 1 / 1024, "": 1, "M": 1, "G": 1024, "T": 1024**2}
_NAMED_PATH = re.compile(r"(?:([\w.-]+)=)?(.*)", re.DOTALL)


class RunSettings(Section):
    """Every level."""

    participant_label: Annotated[tuple[str, ...], Flag("LABEL")] = ()
    """The people to include, with or without `sub-`. Everyone if not given."""

    session_label: Annotated[tuple[str, ...], Flag("LABEL")] = ()
    """The visits to include, with or without `ses-`. All if not given."""

    derivatives: Annotated[tuple[str, ...], Flag("[NAME=]PATH", ("-d",))] = ()
    """Other tools' output to build on: fMRIPrep, sMRIPrep or PETPrep at the participant level; CAT12, SPM or Clinica's
    CAPS at the group level."""

    name: Annotated[str, Flag("NAME")] = "main"
    """The folder under `group/` or `predict/` that takes the results."""

    random_seed: Annotated[int, Field(ge=0, lt=2**32), Flag("N")] = 0
    """The seed of every random choice. The same data and seed give the same numbers."""

    nprocs: Annotated[int | None, Field(ge=1), Flag("N", ("--nthreads", "--n-cpus"))] = None
    """The most CPUs to use. If not given, all that the machine, container or Slurm job grants."""

    mem: Annotated[int | None, Field(ge=1), Flag("SIZE", ("--mem-mb",))] = None
    """The memory to plan for, in MB or with a unit as in `8G`; fewer scans or folds run at once to fit it. If not
    given, what the machine, container or Slurm job grants."""

    scheduler: Annotated[str | None, Flag("ADDRESS")] = None
    """A Dask scheduler, as in `tcp://host:8786`, whose workers run the scans and folds. Needs the `dask` extra."""

    stop_on_first_crash: bool = False
    """Stop at the first scan that fails, instead of naming it and going on with the others."""

    @field_validator("participant_label", "session_label")
    @classmethod
    def _bare_labels(cls, labels: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        prefix = "sub-" if info.field_name == "participant_label" else "ses-"
        # Platforms that launch BIDS Apps often pass several labels as one word.
        words = re.findall(r"[^\s,]+", " ".join(labels))
        bare = [word.removeprefix(prefix).rstrip("/") for word in words]
        if labels and not bare:
            raise ValueError("the label is empty")
        for label in bare:
            if not re.fullmatch(r"[\w+][\w+.-]*", label):
                raise ValueError(f"{label!r} is not a BIDS label, which has letters and digits as in {prefix}01")
        return tuple(dict.fromkeys(bare))

    @field_validator("derivatives")
    @classmethod
    def _anchor_derivatives(cls, entries: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        pairs = [(name, absolute(path, info)) for name, path in map(_split_name, entries)]
        return tuple(f"{name}={path}" if name else str(path) for name, path in pairs)

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w .+-]{0,59}", name):
            raise ValueError(
                "a name is one folder: up to 60 letters, digits, spaces and . + - _, a letter or digit first"
            )
        return name

    @field_validator("mem", mode="before")
    @classmethod
    def _megabytes(cls, size: Any) -> Any:
        if not isinstance(size, str):
            return size
        match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", size.strip().upper())
        if not match:
            raise ValueError("give megabytes as in 8000, or a unit as in 8G")
        return round(float(match[1]) * _MEGABYTES[match[2]])

    @property
    def derivative_folders(self) -> tuple[tuple[str, Path], ...]:
        """Each `--derivatives` as (name, folder). One given without a name takes its folder's.

        Sidecars cite their sources by these names, so one that is taken gets a number.
        """
        folders: dict[str, Path] = {}
        for given, path in map(_split_name, dict.fromkeys(self.derivatives)):
            name = given or Path(path).name
            names = chain([name], (f"{name}-{number}" for number in count(2)))
            folders[next(one for one in names if one != RAW and one not in folders)] = Path(path)
        return tuple(folders.items())

    @property
    def workers(self) -> "Workers":
        from bidsclf.runtime.parallel import Workers
        from bidsclf.runtime.resources import granted_cpus, granted_memory_mb

        return Workers(
            nprocs=min(self.nprocs or granted_cpus(), granted_cpus()),
            mem_mb=min(self.mem or granted_memory_mb(), granted_memory_mb()),
            scheduler=self.scheduler,
            stop_on_failure=self.stop_on_first_crash,
        )


def _split_name(entry: str) -> tuple[str, str]:
    return _NAMED_PATH.findall(entry)[0]
