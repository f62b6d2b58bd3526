"""Writing such that a kill or a full disk leaves the old file or the new one, never a part of either."""

import csv
import io
import json
import logging
import math
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from filelock import FileLock, Timeout

from bidsclf.errors import OutputError

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

Table: TypeAlias = "pd.DataFrame | Iterable[Mapping[str, Any]]"

_PARTIAL = ".partial-"
_FORMULA = re.compile(r"\s*(?![+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$)[=+\-@]")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into an error for the user."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written: {error.strerror or error}. "
            "Free some space or mend the folder's permissions, then run the same command again."
        ) from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same extension, and move what is written there to `path`."""
    # The name keeps nothing but the extension, so that no search for results can match it.
    extension = "".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix
    partial = path.with_name(f"{_PARTIAL}{secrets.token_hex(8)}{extension}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_directory(path: Path) -> Iterator[Path]:
    """Yield an empty hidden sibling of `path`, which replaces it only if the block ends well. Takes the lock."""
    staging, previous = (path.with_name(f".{path.name}.{state}") for state in ("partial", "previous"))
    with locked(path):
        with writing(path):
            _settle(path, previous)
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
        try:
            yield staging
            with writing(path):
                if path.exists():
                    path.rename(previous)
                staging.rename(path)
        finally:
            _settle(path, previous)
            shutil.rmtree(staging, ignore_errors=True)


def _settle(path: Path, previous: Path) -> None:
    """Finish or undo a swap: two renames are not one step, and a kill may have come between them."""
    if previous.exists() and not path.exists():
        previous.rename(path)
    elif previous.is_symlink():
        previous.unlink()
    shutil.rmtree(previous, ignore_errors=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only job that works on `path`. The system frees the lock when its holder dies."""
    lock_file = path.parent / ".locks" / path.name
    with ExitStack() as stack:
        with writing(path):
            lock_file.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(lock_file)
            try:
                stack.enter_context(lock.acquire(blocking=False))
            except Timeout:
                logger.warning("Another job is working on %s. Waiting for it.", path)
                stack.enter_context(lock)
        yield


def remove_partial_files(folder: Path) -> None:
    """Clear what a killed job left under `folder`. Hold its lock."""
    with writing(folder):
        for partial in folder.rglob(f"{_PARTIAL}*"):
            partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write atomically. A file that holds `content` already is left alone, so that a rerun touches nothing."""
    with suppress(OSError):
        if path.stat().st_size == len(content) and path.read_bytes() == content:
            return
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write strict JSON. NumPy values and paths are converted; NaN and infinity become null."""
    write_text(path, json.dumps(_plain(content), indent=2, ensure_ascii=False) + "\n")


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_tsv(path: Path, table: Table, digits: int = 8, columns: Sequence[str] = ()) -> None:
    write_text(path, tsv_text(table, digits, columns))


def tsv_text(table: Table, digits: int = 8, columns: Sequence[str] = ()) -> str:
    """A BIDS table from a data frame or from rows, with `n/a` for what is missing and `digits` significant digits.

    `columns` is the header for rows, of which there may be none.
    """
    if hasattr(table, "columns"):
        frame = cast("pd.DataFrame", table)
        names, rows = list(frame.columns), frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    else:
        records = list(table)
        names = list(columns or dict.fromkeys(name for record in records for name in record))
        rows = [[record.get(name) for name in names] for record in records]
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([_cell(value, digits) for value in row] for row in [names, *rows])
    return text.getvalue()


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, str):
        return _as_text(value)
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float):
        return "n/a" if math.isnan(value) else f"{value:.{digits}g}"
    if isinstance(value, int):
        return str(value).lower()
    return "n/a" if value is None else _as_text(str(value))


@lru_cache(maxsize=2**14)
def _as_text(cell: str) -> str:
    """Keep a cell on its line and column, and keep a spreadsheet from running it as a formula."""
    text = re.sub(r"[\t\r\n\0]+", " ", cell) or "n/a"
    return f"'{text}" if _FORMULA.match(text) else text
