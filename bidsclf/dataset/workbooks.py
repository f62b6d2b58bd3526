"""The visible sheets of an xlsx workbook, as the text that a spreadsheet shows."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, BinaryIO

UNCOMPUTED = "=..."

NumberedRows = Iterator[tuple[int, list[str]]]


def visible_sheets(file: BinaryIO) -> dict[str, NumberedRows]:
    """Each sheet's rows by its title. They are read as they are asked for."""
    import openpyxl

    sheets = openpyxl.load_workbook(file, read_only=True).worksheets
    computed = cache(lambda: openpyxl.load_workbook(file, read_only=True, data_only=True))
    return {sheet.title: _sheet_rows(sheet, computed) for sheet in sheets if sheet.sheet_state == "visible"}


def _sheet_rows(sheet: Any, computed: Callable[[], Any]) -> NumberedRows:
    """openpyxl gives either the formulas or their results, so a sheet that has formulas is read twice."""
    results = None
    for number, cells in _numbered_rows(sheet):
        if any(cell.data_type == "f" for cell in cells):
            results = results or _numbered_rows(computed()[sheet.title])
            yield number, list(map(_result_of, cells, next(row for at, row in results if at == number)))
        else:
            yield number, list(map(_as_shown, cells))


def _numbered_rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # The size that a sheet states is often wrong.
    return enumerate(sheet.iter_rows(), start=1)


def _result_of(written: Any, result: Any) -> str:
    """A program that writes formulas does not work them out, and they must not pass for missing values."""
    if written.data_type == "f" and result.value is None and result.data_type != "str":
        return UNCOMPUTED
    return _as_shown(result)


def _as_shown(cell: Any) -> str:
    if cell.value is None:
        return ""
    if type(cell.value) is int and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))  # An id stored as 7 and shown as 007.
    return str(cell.value).removesuffix(" 00:00:00")
