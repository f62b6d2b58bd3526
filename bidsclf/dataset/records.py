"""The JSON files that say how a result was made, by which later runs tell finished work from stale."""

import hashlib
import json
from pathlib import Path
from typing import Any

from bidsclf.dataset.atomic import write_json
from bidsclf.dataset.inputs import open_input
from bidsclf.errors import MissingInputError
from bidsclf.formats import FORMAT_VERSION, check_format_version

# Raise one when a release changes the numbers of its stage. Earlier results are then redone, and never pooled with new.
ANATOMY_METHOD = 1
PET_METHOD = 1


def read_record(path: Path) -> dict[str, Any] | None:
    """One of our JSON files. One that is absent, or was cut short by a power failure, vouches for nothing."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError as fault:
        raise MissingInputError(f"Cannot read {path}: {fault.strerror}. Check its permissions.") from None
    if not isinstance(record, dict):
        return None
    check_format_version(record.get("FormatVersion", FORMAT_VERSION), path)
    return record


def write_record(path: Path, content: dict[str, Any]) -> None:
    """Write with the format version, unless the file already says the same."""
    record = content | {"FormatVersion": FORMAT_VERSION}
    if record != read_record(path):
        write_json(path, record)


def file_digest(path: Path) -> str:
    with open_input(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Digests:
    """Checksums of input files, remembered in `cache` so that a rerun reads only the files that were touched."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._known = (read_record(cache) or {}).get("Files", {})

    def known(self, path: Path) -> str | None:
        """The checksum, if it can be told without reading the file."""
        entry = self._known.get(path.name)
        return entry["sha256"] if entry and entry["stamp"] == _stamp(path) else None

    def of(self, path: Path) -> str:
        if not self.known(path):
            self._known[path.name] = {"stamp": _stamp(path), "sha256": file_digest(path)}
            write_record(self._cache, {"Files": self._known})
        return self._known[path.name]["sha256"]


def _stamp(path: Path) -> list[int] | None:
    """The time of the last status change is here because, unlike that of modification, no copy can preserve it."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
