"""Where the clinical values come from, and who enters a study."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from bidsclf.settings.base import Section


class TableSettings(Section):
    """Tables and cohort."""

    table: tuple[Path, ...] = ()
    """Clinical tables from outside the dataset: TSV, CSV or xlsx, ADNIMERGE included."""

    label_column: str = "diagnosis"
    """The column that holds the groups. The default also finds DX, DX_bl and the other usual names."""

    label_values: tuple[str, ...] = ()
    """What coded diagnoses mean, as GROUP=VALUE,... (for example CN=1 MCI=2 AD=3)."""

    modality: tuple[str, ...] = ()
    """mri, pet, csf, or NAME=COLUMN,... from any table columns, with * patterns. Default: the built-in ones found."""

    covariates: tuple[str, ...] = ()
    """Columns whose effect is removed from the classifiers' features, such as age, sex or site."""

    site_column: str | None = None
    """The column that names each person's site. Naming it validates by leaving one site out."""

    complete_cases: bool = False
    """Use only people who have every value of every modality, instead of everyone who has one modality."""

    stable_diagnosis: bool = False
    """Train only on people who keep their diagnosis at every later visit."""

    tiv_correction: bool = True
    """Scale regional volumes and grey-matter maps to one intracranial volume."""

    keep_failed: tuple[str, ...] = ()
    """Participants whose scans are used although they failed quality control, or `all`."""

    exclude_participant: tuple[str, ...] = ()
    """Participants to leave out of the study."""

    horizon: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 24
    """Months within which a person with MCI must reach AD to be a converter."""

    date_window: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 3
    """When visits are timed by dates, one this many months from the horizon counts as being at it."""

    conversion_column: str | None = None
    """A column that states who converted (yes/no, 1/0, pMCI/sMCI), used instead of the follow-up visits."""

    id_column: str | None = None
    """The column of participant ids, in tables that have no usual name for it."""

    session_column: str | None = None
    """The column of visit labels, in tables that have no usual name for it."""

    months_column: str | None = None
    """The column of months since baseline, if it has no usual name."""

    date_column: str | None = None
    """The column of visit dates, if it has no usual name."""

    age_column: str | None = None
    """The column of ages in years, if it has no usual name."""

    sex_column: str | None = None
    """The column of sexes, if it has no usual name."""

    mmse_column: str | None = None
    """The column of MMSE scores, if it has no usual name."""

    apoe_column: str | None = None
    """The column of APOE genotypes or e4 counts, if it has no usual name."""

    abeta42_column: str | None = None
    """The column of CSF amyloid 42, if it has no usual name."""

    tau_column: str | None = None
    """The column of CSF total tau, if it has no usual name."""

    ptau_column: str | None = None
    """The column of CSF phosphorylated tau, if it has no usual name."""
