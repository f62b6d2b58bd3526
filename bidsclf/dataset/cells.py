"""What a cell says: a number or a date in its table's own convention, or an error that names the cell."""

import math
import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from bidsclf.dataset.tables import Table
from bidsclf.errors import DataError

MISSING = frozenset({"", "n/a", "na", "n.a.", "nan", "null", "#n/a", "<na>", ".", "-"})
_LARGEST = 1e30
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_BOUND = re.compile(r"^(?:[<>]=?|[≤≥]) ?|(?<=\d) ?\+$")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_DECIMAL_MARK = re.compile(r"[+-]?[\d ]*([.,])\d+([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", re.ASCII)
_DAY_AND_MONTH = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?: .*)?", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})([/.-]?)(\d\d?)\2(\d\d?)(?:[ T].*)?", re.ASCII)
_SPREADSHEET_EPOCH = date(1899, 12, 30)


class Cell(NamedTuple):
    """A value as it was written, and where."""

    text: str
    table: Table
    row: int
    position: int

    @property
    def column(self) -> str:
        return self.table.header[self.position]

    @property
    def place(self) -> str:
        return f"{self.table.name}, row {self.row}, column {self.column}"

    def fault(self, cause: str) -> DataError:
        return DataError(f"{self.place}: {self.text[:60]!r} {cause}")


def as_number(cell: Cell) -> float:
    number = number_in(cell)
    if number is None:
        raise not_a_number(cell)
    return number


def not_a_number(cell: Cell) -> DataError:
    return cell.fault("is text among numbers. Write a plain number without a unit, or n/a if it is missing.")


def number_in(cell: Cell) -> float | None:
    """The number, or None for text. A bound such as `>1700` or `89+` is that number."""
    text = cell.text
    if not _PLAIN.fullmatch(text):
        text = _without_bound(text)
    if mark := _EITHER_MARK.fullmatch(text):
        text = text.replace(mark[1], "." if _is_decimal_mark(mark[1], cell) else "")
    elif not _PLAIN.fullmatch(text):
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        text = text.replace(",", ".")
        if not _PLAIN.fullmatch(text):
            return None
    number = float(text)
    if not math.isfinite(number) or abs(number) > _LARGEST:
        raise cell.fault("is too large to be a measurement. Write n/a if it is missing.")
    return number


def _without_bound(text: str) -> str:
    return _BOUND.sub("", text).replace("\N{MINUS SIGN}", "-")


def _is_decimal_mark(mark: str, cell: Cell) -> bool:
    """Whether the mark in `1,234` or `1.234` is the decimal one, going by the column and then by the table."""
    table = cell.table
    marks = _decimal_marks(table, cell.position)
    if not marks:
        if "marks" not in table.conventions:
            table.conventions["marks"] = set().union(*(_decimal_marks(table, at) for at in range(len(table.header))))
        marks = table.conventions["marks"]
    if marks == {mark} or (mark == "." and marks != {","}) or (not marks and table.separator == ";"):
        return True
    if mark == "," and marks == {"."} and table.separator == ",":
        return False
    whole = cell.text.replace(mark, "")
    raise cell.fault(f"may be a decimal or mean {whole}. Save the table with one decimal mark and no thousands mark.")


def _decimal_marks(table: Table, position: int) -> set[str]:
    """The marks that are beyond doubt decimal in a column."""
    key = ("marks", position)
    if key not in table.conventions:
        marks = set()
        for text in map(_without_bound, set(table.column(position))):
            if (decimal := _DECIMAL_MARK.fullmatch(text)) and not _EITHER_MARK.fullmatch(text):
                marks.add(decimal[1])
            elif (grouped := _GROUPED.fullmatch(text)) and grouped[3]:
                marks.add(grouped[3][0])
        table.conventions[key] = marks
    return table.conventions[key]


def as_day(cell: Cell) -> float:
    """A date, as a count of days."""
    try:
        return float(_date(cell).toordinal())
    except ValueError:
        raise cell.fault("is not a date. Write dates as YYYY-MM-DD.") from None


def _date(cell: Cell) -> date:
    text = cell.text
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", text, re.ASCII):
        return _SPREADSHEET_EPOCH + timedelta(days=float(text))
    if (match := _YEAR_FIRST.fullmatch(text)) and (match[2] or len(text) >= len("20200131")):
        return date(int(match[1]), int(match[3]), int(match[4]))
    if match := _DAY_AND_MONTH.fullmatch(text):
        day, month = (match[1], match[3]) if match[2] == "." or _day_comes_first(cell) else (match[3], match[1])
        return datetime.strptime(f"{day} {month} {match[4]}", "%d %m %Y" if len(match[4]) == 4 else "%d %m %y").date()
    words = re.split("[ -]", text)[:3]
    return datetime.strptime(" ".join(words), "%d %b %Y" if len(words[-1]) == 4 else "%d %b %y").date()


def _day_comes_first(cell: Cell) -> bool:
    key = ("day", cell.position)
    if key not in cell.table.conventions:
        dates = [match for text in cell.table.column(cell.position) if (match := _DAY_AND_MONTH.fullmatch(text))]
        cell.table.conventions[key] = [any(int(match[part]) > 12 for match in dates) for part in (1, 3)]
    day_first, month_first = cell.table.conventions[key]
    if day_first == month_first:
        raise cell.fault("may have the day or the month first, and its column does not tell. Write it as YYYY-MM-DD.")
    return day_first
