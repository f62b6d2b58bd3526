"""The modalities of a study, and its table columns read for every visit."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bidsclf.dataset.columns import Column
from bidsclf.dataset.models import ColumnCoding, Recipe
from bidsclf.dataset.person_tables import shortened
from bidsclf.dataset.vocabulary import AGE, CONVERSION, CSF_MARKERS, MMSE, SEX, SITE, TIV, Role, Value
from bidsclf.errors import DataError, MissingInputError, UsageError
from bidsclf.levels.cohort.scans import MRI, PET
from bidsclf.levels.cohort.sources import Sources
from bidsclf.levels.cohort.table_features import CodedColumns, LabelGuard, code_columns, read_column
from bidsclf.settings.tables import BUILT_IN_MODALITIES, IMAGE_MODALITIES

_SEX_CODES: dict[Value, float] = {"M": 1.0, "F": 0.0}


class StudyColumns:
    """Every array has a row for each of `sources.visits`. TIV comes from the scans, so as a covariate it is a flag."""

    def __init__(self, sources: Sources, recipe: Recipe | None) -> None:
        self._sources, self._records, settings = sources, sources.records, sources.settings
        outcomes = [sources.label, self._records.role(CONVERSION)]
        self._guard = LabelGuard(self._records, [column for column in outcomes if column])
        self.notes: list[str] = []
        self.tables: dict[str, CodedColumns] = {}
        if recipe:
            self.modalities = recipe.modalities
            self.tables = {name: self._as_in_model(codings) for name, codings in recipe.columns.items()}
            self.tiv_is_covariate = MRI in recipe.preprocessing and _TIV_CODING in recipe.covariates
            self.covariates = self._as_in_model(recipe.covariates[: -1 if self.tiv_is_covariate else None])
        else:
            wanted = settings.modality_columns or dict.fromkeys(BUILT_IN_MODALITIES, ())
            self.modalities = tuple(name for name, columns in wanted.items() if self._add_modality(name, columns))
            self._refuse_no_modality()
            from_scans = MRI in self.modalities and MRI not in self.tables
            if settings.modality and not from_scans and {"vbm", "rfe"} & set(settings.analysis):
                raise UsageError("The analyses vbm and rfe use the grey-matter maps. Add mri to --modality.")
            names = [name for name in settings.covariates if name.casefold() != TIV.name or not from_scans]
            self.tiv_is_covariate = len(names) < len(settings.covariates)
            self.covariates = self._coded(names, "--covariates")

    @property
    def covariate_codings(self) -> tuple[ColumnCoding, ...]:
        return self.covariates.codings + ((_TIV_CODING,) if self.tiv_is_covariate else ())

    @cached_property
    def ages(self) -> np.ndarray:
        return np.array(self._values(AGE), dtype=float)

    @cached_property
    def sexes(self) -> np.ndarray:
        """1 for male and 0 for female. Two numeric codes become 0 and 1 in their order."""
        values = self._values(SEX)
        codes = sorted({value for value in values if isinstance(value, float)})
        if codes and (len(codes) > 2 or _SEX_CODES.keys() & set(values)):
            self.notes.append("Sex is not used: its numeric codes do not tell male from female. Write M and F.")
            return np.full(len(values), np.nan)
        if codes:
            self.notes.append(
                f"Sex is coded by numbers; the report counts {codes[-1]:g} as male. No score depends on it."
            )
        meanings: dict[Value, float] = {code: float(code == codes[-1]) for code in codes} or _SEX_CODES
        return np.array([meanings.get(value) if value is not None else None for value in values], dtype=float)

    @cached_property
    def sites(self) -> list[str | None]:
        values = self._values(SITE, required=self._sources.settings.site_column is not None)
        spellings = {str(site).casefold(): str(site) for site in sorted(filter(None, values), reverse=True)}
        return [spellings[str(site).casefold()] if site else None for site in values]

    def mmse(self, required: bool) -> np.ndarray:
        return np.array(self._values(MMSE, required), dtype=float)

    def _values(self, role: Role, required: bool = True) -> list[Value | None]:
        """A column that only describes the cohort, and so is not `required`, cannot stop the study.

        Nor can one that was found by its usual name and holds something else throughout.
        """
        visits, column = self._sources.visits, self._records.role(role)
        if role in (AGE, SEX) and self._guard.is_label(column):
            return [None] * len(visits)
        try:
            return [reading.value if reading else None for reading in read_column(self._records, column, visits)]
        except DataError as fault:
            if required and (column.given_name or self._records.is_ever_readable(column)):
                raise
            self.notes.append(f"The {role.name} column is not used. {fault}")
            return [None] * len(visits)

    def _add_modality(self, name: str, columns: Sequence[str]) -> bool:
        """Whether anyone has it. One that was asked for by name must be there."""
        if columns:
            coded = self._coded(columns, f"--modality {name}")
            error: Exception = DataError(f"--modality {name}: nobody has a value in {', '.join(columns)}.")
        elif name in IMAGE_MODALITIES:
            return self._has_images(name)
        else:
            coded = code_columns(self._records, self._guard.csf_columns(), self._sources.visits)
            error = DataError(f"--modality csf: {_NO_CSF} {self._records.what_is_there()}")
            found = {coding.name for coding in coded.codings}
            if absent := [role.name for role in CSF_MARKERS if found and role.name not in found]:
                self.notes.append(f"The csf modality lacks {' and '.join(absent)}; see --{absent[0]}-column.")
        if coded.codings:
            self.tables[name] = coded
        elif self._sources.settings.modality:
            raise error
        else:
            self.notes.append(f"The csf modality is left out: {_NO_CSF}")
        return bool(coded.codings)

    def _has_images(self, name: str) -> bool:
        if self._sources.having(name):
            return True
        reasons = {one.lacks[name] for one in self._sources.scans.values() if name in one.lacks}
        why = f"no scan can be used, for example: {max(sorted(reasons), key=len)}." if reasons else _NO_SCANS
        if name == PET and reasons <= {"no processed PET"}:
            why = "there is no processed PET."
        if self._sources.settings.modality:
            raise MissingInputError(f"--modality {name}: {why}")
        self.notes.append(f"The {name} modality is left out: {why}")
        return False

    def _refuse_no_modality(self) -> None:
        if not self.modalities:
            raise MissingInputError(
                f"There is nothing to classify. {self.notes[0]} There are no CSF values either. To classify by other "
                f"columns, use --modality NAME=COLUMN,... {self._records.what_is_there()}"
            )

    def _coded(self, names: Sequence[str], option: str) -> CodedColumns:
        columns, notes = self._guard.columns(names, option)
        coded = code_columns(self._records, columns, self._sources.visits)
        self.notes += notes
        with_values = {coding.name for coding in coded.codings}
        if empty := [column.name for column in columns if column.name not in with_values]:
            if option == "--covariates":
                raise DataError(f"--covariates: nobody has a value in {', '.join(empty)}.")
            self.notes.append(f"{option}: nobody has a value in {shortened(empty)}.")
        return coded

    def _as_in_model(self, codings: Sequence[ColumnCoding]) -> CodedColumns:
        found = {coding.name: self._records.find(coding.name) for coding in codings}
        if absent := [name for name, column in found.items() if column is None]:
            self.notes.append(f"The model uses columns that no table has: {shortened(absent)}.")
        columns = [column or Column(name) for name, column in found.items()]
        return code_columns(self._records, columns, self._sources.visits, codings)


_TIV_CODING = ColumnCoding(name=TIV.name)
_NO_SCANS = "no scan has been processed into the output folder. Run the participant level first, or give --derivatives."
_NO_CSF = "no table has values of amyloid 42, total tau or phosphorylated tau; see --abeta42-column and its like."
