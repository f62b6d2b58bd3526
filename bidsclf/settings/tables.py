"""Where the clinical values come from, and who enters a study."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from bidsclf.settings.base import Flag, Section

ColumnName = Annotated[str | None, Flag("COLUMN")]
IMAGE_MODALITIES = ("mri", "pet")
BUILT_IN_MODALITIES = (*IMAGE_MODALITIES, "csf")


class TableSettings(Section):
    """Tables and the cohort."""

    table: Annotated[tuple[Path, ...], Flag("FILE")] = ()
    """Clinical tables from outside the dataset: TSV, CSV or xlsx, ADNIMERGE included."""

    ignore_table: Annotated[tuple[str, ...], Flag("PATTERN")] = ()
    """Tables inside the dataset to pass over, as in `phenotype/old.tsv` or `*_sessions.tsv`."""

    label_column: Annotated[str, Flag("COLUMN")] = "diagnosis"
    """The column that holds the groups. The default also finds DX, DX_bl and the other usual names."""

    label_values: Annotated[tuple[str, ...], Flag("GROUP=VALUE,...")] = ()
    """What coded diagnoses mean, as GROUP=VALUE,... (for example CN=1 MCI=2 AD=3)."""

    modality: Annotated[tuple[str, ...], Flag("NAME[=COLUMN,...]")] = ()
    """mri, pet, csf, or NAME=COLUMN,... from any table columns, with * patterns. Default: the built-in ones found."""

    covariates: Annotated[tuple[str, ...], Flag("COLUMN")] = ()
    """Columns whose effect is removed from the classifiers' features, such as age, sex or site."""

    site_column: ColumnName = None
    """The column that names each person's site. Naming it validates by leaving one site out."""

    complete_cases: bool = False
    """Use only people who have every value of every modality, instead of everyone who has one modality."""

    stable_diagnosis: bool = False
    """Train only on people who keep their diagnosis at every later visit."""

    tiv_correction: bool = True
    """Correct regional volumes and grey-matter maps for intracranial volume."""

    include_cerebellum: bool = False
    """Use the cerebellum's regions as mri and pet features too."""

    caps_group: Annotated[str | None, Flag("LABEL")] = None
    """The DARTEL group to take maps from, in a CAPS folder that holds several."""

    keep_failed: Annotated[tuple[str, ...], Flag("LABEL")] = ()
    """Participants whose scans are used although they failed quality control, or `all`."""

    exclude_participant: Annotated[tuple[str, ...], Flag("LABEL")] = ()
    """Participants to leave out of the study."""

    horizon: Annotated[float, Field(gt=0), Flag("MONTHS")] = 24
    """Months within which a person with MCI must reach AD to be a converter."""

    date_window: Annotated[float, Field(ge=0), Flag("MONTHS")] = 3
    """When visits are timed by dates, one this many months from the horizon counts as being at it."""

    conversion_column: ColumnName = None
    """A column that states who converted (yes/no, 1/0, pMCI/sMCI), used instead of the follow-up visits."""

    id_column: ColumnName = None
    """The column of participant ids, in tables that have no usual name for it."""

    session_column: ColumnName = None
    """The column of visit labels, in tables that have no usual name for it."""

    months_column: ColumnName = None
    """The column of months since baseline, if it has no usual name."""

    date_column: ColumnName = None
    """The column of visit dates, if it has no usual name."""

    age_column: ColumnName = None
    """The column of ages in years, if it has no usual name."""

    sex_column: ColumnName = None
    """The column of sexes, if it has no usual name."""

    mmse_column: ColumnName = None
    """The column of MMSE scores, if it has no usual name."""

    apoe_column: ColumnName = None
    """The column of APOE genotypes or e4 counts, if it has no usual name."""

    tiv_column: ColumnName = None
    """The column of intracranial volumes, for another tool's maps that come without one, if it has no usual name."""

    abeta42_column: ColumnName = None
    """The column of CSF amyloid 42, if it has no usual name."""

    tau_column: ColumnName = None
    """The column of CSF total tau, if it has no usual name."""

    ptau_column: ColumnName = None
    """The column of CSF phosphorylated tau, if it has no usual name."""

    @field_validator("modality", "label_values")
    @classmethod
    def _named_lists(cls, entries: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        pairs = [_split(entry) for entry in dict.fromkeys(entries)]
        for name, items in pairs:
            if info.field_name == "label_values":
                if not (name and items):
                    raise ValueError("write each as GROUP=VALUE,..., such as AD=3")
            elif not re.fullmatch(r"\w[\w.+-]{0,39}", name):
                raise ValueError(f"{name!r} cannot name a modality: use up to 40 letters, digits and . + - _")
            elif not items and name.lower() not in BUILT_IN_MODALITIES:
                raise ValueError(f"{name} is not built in (mri, pet, csf). Name its columns, as in {name}=COLUMN,...")
        if len({name.lower() for name, _ in pairs}) < len(pairs):
            raise ValueError("a name is given twice")
        return tuple(dict.fromkeys(entries))

    @field_validator("keep_failed", "exclude_participant")
    @classmethod
    def _without_prefix(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(label.removeprefix("sub-") for label in re.findall(r"[^\s,]+", " ".join(labels)))

    @property
    def modality_columns(self) -> dict[str, tuple[str, ...]]:
        """Each `--modality` with its columns and patterns; a built-in one has none."""
        return {name if items else name.lower(): items for name, items in map(_split, self.modality)}

    @property
    def label_codes(self) -> dict[str, tuple[str, ...]]:
        return dict(map(_split, self.label_values))


def _split(entry: str) -> tuple[str, tuple[str, ...]]:
    name, _, listed = entry.partition("=")
    return name.strip(), tuple(item.strip() for item in listed.split(",") if item.strip())
