"""The one table reader: TSV, CSV and xlsx, as people and spreadsheets save them, into rows of text."""

import csv
import io
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from bidsclf.dataset.inputs import open_input
from bidsclf.dataset.workbooks import visible_sheets
from bidsclf.errors import DataError

MAX_BYTES = 100_000_000
MAX_WORKBOOK_XML_BYTES = 300_000_000
MAX_CELLS = 20_000_000
MAX_ROWS = 1_000_000
_ROWS_ABOVE_HEADER = 30
_HEADER_CHARACTERS = 1_000_000
_SEPARATORS = "\t,;|"
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_INVISIBLE = dict.fromkeys([0x0000, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
SAVE_AS_UTF8 = 'Save the table as UTF-8 (in Excel, "CSV UTF-8") or as xlsx.'

Row = tuple[int, list[str]]
IsHeader = Callable[[list[str]], bool]


@dataclass(frozen=True, eq=False)
class Table:
    """`rows` holds each row's number, as an editor or spreadsheet shows it, and its cells as they were written."""

    name: str
    header: tuple[str, ...]
    rows: list[Row]
    separator: str = ""
    conventions: dict[object, Any] = field(default_factory=dict)
    """What has been worked out about how it writes numbers and dates."""

    def column(self, position: int) -> Iterator[str]:
        return (tidy(cells[position]) for _, cells in self.rows if position < len(cells))

    def text(self, row: Row, position: int) -> str:
        """A cell's tidy text. Editors drop a row's last separators, so a short row ends in empty cells."""
        number, cells = row
        if len(cells) > len(self.header) and "".join(cells[len(self.header) :]).strip():
            raise DataError(
                f"{self.name}, row {number}: {len(cells)} cells stand under {len(self.header)} column names. "
                "Name every column, and put quotes around any value that holds the separator."
            )
        return tidy(cells[position]) if position < len(cells) else ""


def tidy(text: str) -> str:
    """One spelling for what looks the same: plain letters and digits, single spaces, nothing invisible."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def read_tables(path: Path, is_header: IsHeader, wanted: str) -> list[Table]:
    """The table of a text file, or that of each sheet of a workbook that has one.

    The header is the first row that `is_header` accepts; `wanted` describes that row to the user.
    """
    if path.suffix.lower() in _OTHER_SPREADSHEETS:
        raise DataError(f"{path}: {path.suffix} files cannot be read. Save it as xlsx or CSV.")
    with open_input(path) as file:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path, f"{MAX_BYTES // 10**6} MB")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _read_workbook(path, file, is_header, wanted)
        # A byte that is not UTF-8 matters only in a cell that is used, and is refused there.
        text = file.read().decode("utf-8-sig", errors="replace")
    return [_read_text(path, text, is_header, wanted)]


def _read_text(path: Path, text: str, is_header: IsHeader, wanted: str) -> Table:
    if not text.strip():
        raise DataError(f"{path} is empty. It needs a row of column names with {wanted}.")
    if "\0" in text[:4] or text.startswith("PK\x03\x04"):
        raise DataError(f"{path} is not UTF-8 text. {SAVE_AS_UTF8} A workbook's name must end in .xlsx.")
    separator = max(_SEPARATORS, key=lambda one: (_header_width(path, text, one, is_header), text.count(one)))
    if text.count(separator) > MAX_CELLS:
        raise _too_large(path, f"{MAX_CELLS:,} cells")
    table = _as_table(str(path), _text_rows(path, text, separator), is_header, separator)
    if table is None:
        raise DataError(
            f"{path} has no row of column names with {wanted}. It begins {tidy(text.lstrip()[:200])[:80]!r}; "
            "columns must be separated by tabs, commas or semicolons."
        )
    return table


def _header_width(path: Path, text: str, separator: str, is_header: IsHeader) -> int:
    try:
        return len(_find_header(_text_rows(path, text[:_HEADER_CHARACTERS], separator), is_header)[1])
    except DataError:
        return 0  # If this is the table's separator after all, reading it reports the fault.


def _text_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = width = 0
    try:
        for cells in reader:
            width = max(width, len(cells))
            # A quoted note may run over several lines, but not over a whole row.
            if reader.line_num > line + 1 and any(_holds_row(cell, separator, width) for cell in cells):
                raise csv.Error("whole rows follow inside one value")
            yield line + 1, cells
            line = reader.line_num
    except csv.Error as fault:
        raise DataError(f"{path}, row {line + 1}: {fault}. Close or remove the quotation mark there.") from None


def _holds_row(cell: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= width - 1 for line in cell.splitlines()[1:])


def _read_workbook(path: Path, file: BinaryIO, is_header: IsHeader, wanted: str) -> list[Table]:
    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_XML_BYTES:
            raise _too_large(path, f"{MAX_WORKBOOK_XML_BYTES // 10**6} MB unpacked")
        with warnings.catch_warnings(action="ignore"):
            sheets = visible_sheets(file)
            tables = [_as_table(f"{path} [{title}]", rows, is_header) for title, rows in sheets.items()]
    except DataError:
        raise
    except Exception as fault:  # openpyxl lets through whatever its zip and XML parsers raise
        raise DataError(
            f"{path} cannot be read as a workbook ({fault}). Save it again as xlsx, without a password."
        ) from None
    if not any(tables):
        raise DataError(f"{path}: no sheet ({', '.join(sheets)}) has a row of column names with {wanted}.")
    return [table for table in tables if table]


def _find_header(rows: Iterable[Row], is_header: IsHeader) -> Row:
    """The header, or no names. A short line above it, such as `Subject, my study`, is not the header."""
    tidied = [(number, [tidy(cell) for cell in cells]) for number, cells in islice(rows, _ROWS_ABOVE_HEADER)]
    candidates = [(sum(map(bool, names)), (number, names)) for number, names in tidied if is_header(names)]
    widest = max((width for width, _ in candidates), default=0)
    return next((row for width, row in candidates if 2 * width > widest), (0, []))


def _as_table(name: str, rows: Iterator[Row], is_header: IsHeader, separator: str = "") -> Table | None:
    top = list(islice(rows, _ROWS_ABOVE_HEADER))
    header_number, header = _find_header(top, is_header)
    if not header:
        return None
    kept: list[Row] = []
    size = 0
    for number, cells in chain(top, rows):
        size += len(cells)
        if size > MAX_CELLS or len(kept) > MAX_ROWS or number > 2 * MAX_ROWS:
            raise _too_large(name, f"{MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
        if number > header_number and any(map(str.strip, cells)):
            kept.append((number, cells))
    return Table(name, tuple(header), kept, separator)


def _too_large(name: Path | str, limit: str) -> DataError:
    return DataError(f"{name} is over the limit of {limit} for a table. Keep only the rows and columns you need.")
