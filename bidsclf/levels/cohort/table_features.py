"""Table columns as numbers: which columns make each modality, and how text becomes 0/1 columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidsclf.dataset.cells import not_a_number
from bidsclf.dataset.columns import Column, column_key
from bidsclf.dataset.models import ColumnCoding
from bidsclf.dataset.person_tables import shortened
from bidsclf.dataset.visit_records import Reading, Visit, VisitRecords
from bidsclf.dataset.vocabulary import AGE, CSF_MARKERS, Value, role_of
from bidsclf.errors import DataError, UsageError
from bidsclf.levels.cohort.cohort import Features

MAX_CATEGORIES = 200
_FEWEST_TO_JUDGE_REPEATS = 12


@dataclass(frozen=True)
class CodedColumns:
    """`features` has a row for each visit; `codings` lets a saved model code another cohort's columns alike."""

    features: Features
    codings: tuple[ColumnCoding, ...]


@dataclass(frozen=True)
class LabelGuard:
    """Keeps what is to be predicted out of what it is predicted from."""

    records: VisitRecords
    outcomes: Sequence[Column]

    def is_label(self, column: Column) -> bool:
        """True of the label's columns under any name, and of every other diagnosis column when it is one."""
        names = self.records.names_of(column)
        for outcome in self.outcomes:
            outcome_names = self.records.names_of(outcome)
            roles = {role_of(name) for name in outcome_names} & {role_of(name) for name in names}
            if roles - {None} or {*map(column_key, names)} & {*map(column_key, outcome_names)}:
                return True
        return False

    def columns(self, names: Sequence[str], option: str) -> tuple[list[Column], list[str]]:
        """The columns that names and patterns stand for, and a note for each label that a pattern took in."""
        columns: dict[str, Column] = {}
        notes = []
        for name in names:
            found = self.records.matching(name) if "*" in name else [self.records.named(name, option)]
            if not found:
                raise UsageError(f"{option}: no column fits the pattern {name!r}. {self.records.what_is_there()}")
            labels = [column for column in found if self.is_label(column)]
            if labels == found:
                raise UsageError(
                    f"{option}: {labels[0].name} holds the label that the study predicts, so using it would leak the "
                    "answer. Leave it out."
                )
            notes += [f"{option}: {label.name} fits {name} but holds the label, so it is not used." for label in labels]
            columns |= {column_key(column.name): column for column in found if column not in labels}
        return list(columns.values()), notes

    def csf_columns(self) -> list[Column]:
        columns = [self.records.role(role) for role in CSF_MARKERS]
        return [column for column in columns if self.records.has(column) and not self.is_label(column)]


def read_column(records: VisitRecords, column: Column, visits: Sequence[Visit]) -> list[Reading | None]:
    """An age at baseline is moved on to the visit."""
    records.check(column)
    readings = [records.read(column, visit) for visit in visits]
    if column.role is AGE and column.name == AGE.name:
        for row, (visit, reading) in enumerate(zip(visits, readings, strict=True)):
            if reading and reading.at_baseline and visit.months:
                readings[row] = reading._replace(value=float(reading.value) + visit.months / 12)
    return readings


def code_columns(
    records: VisitRecords, columns: Sequence[Column], visits: Sequence[Visit], fixed: Sequence[ColumnCoding] = ()
) -> CodedColumns:
    """With `fixed`, a saved model's coding of each column: a category that it never saw is 0 in every column."""
    blocks, codings = [np.empty((len(visits), 0))], []
    for position, column in enumerate(columns):
        readings = read_column(records, column, visits)
        found = [reading for reading in readings if reading]
        if fixed or found:
            codings.append(fixed[position] if fixed else ColumnCoding(name=column.name, categories=_categories(found)))
            blocks.append(_coded(readings, codings[-1]))
    names = tuple(name for coding in codings for name in coding.feature_names)
    return CodedColumns(Features(names, np.hstack(blocks)), tuple(codings))


def _categories(readings: Sequence[Reading]) -> tuple[str, ...]:
    """None for a column of numbers, which is one where most cells, or most different values, are numbers."""
    texts = [reading for reading in readings if isinstance(reading.value, str)]
    different = {reading.value for reading in readings}
    if 2 * len(texts) <= len(readings) or 2 * len({reading.value for reading in texts}) < len(different):
        return ()
    spellings = sorted({_category(reading.value) for reading in readings}, reverse=True)
    categories = {spelling.casefold(): spelling for spelling in spellings}
    if len(categories) > min(MAX_CATEGORIES, max(_FEWEST_TO_JUDGE_REPEATS, len(readings) // 2)):
        raise DataError(
            f"{texts[0].cell.place}: the column has {len(categories)} different texts, too many for categories: "
            f"{shortened(spellings, 3)}. If they are measurements, write plain numbers without units; if they are "
            "names, dates or notes, leave the column out."
        )
    return tuple(categories[key] for key in sorted(categories))


def _category(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _coded(readings: Sequence[Reading | None], coding: ColumnCoding) -> np.ndarray:
    values = np.full((len(readings), len(coding.feature_names)), np.nan)
    categories = np.array([category.casefold() for category in coding.categories], dtype=object)
    for row, reading in enumerate(readings):
        if reading and coding.categories:
            values[row] = categories == _category(reading.value).casefold()
        elif reading:
            if isinstance(reading.value, str):
                raise not_a_number(reading.cell)
            values[row, 0] = reading.value
    return values
