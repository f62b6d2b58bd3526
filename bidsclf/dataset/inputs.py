"""Opening files that a user brought."""

import json
from io import BufferedReader
from pathlib import Path
from typing import Any

from bidsclf.errors import DataError, MissingInputError

MAX_JSON_BYTES = 20_000_000
_POINTERS = {
    b"/annex/objects/": "its annex content is missing. Fetch it with `datalad get` or `git annex get`.",
    b"version https://git-lfs": "it is a Git LFS pointer without its content. Fetch it with `git lfs pull`.",
}


def open_input(path: Path) -> BufferedReader:
    """Open for reading, or say why there is nothing to read."""
    try:
        if not path.is_file():
            raise MissingInputError(f"Cannot read {path}: {_why_absent(path)}")
        file = path.open("rb")
        start = file.peek(64)
    except OSError as fault:
        raise MissingInputError(f"Cannot read {path}: {fault.strerror}. Check the file and its permissions.") from None
    for pointer, cause in _POINTERS.items():
        if start.startswith(pointer):
            file.close()
            raise MissingInputError(f"Cannot read {path}: {cause}")
    return file


def read_json_object(path: Path) -> dict[str, Any]:
    with open_input(path) as file:
        text = file.read(MAX_JSON_BYTES + 1)
    if len(text) > MAX_JSON_BYTES:
        raise DataError(f"Cannot use {path}: it is over the limit of {MAX_JSON_BYTES:,} bytes for a JSON file.")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as fault:
        raise DataError(f"Cannot use {path}: it is not valid JSON ({fault}). Correct it in a text editor.") from None
    if not isinstance(content, dict):
        raise DataError(f"Cannot use {path}: it must hold a JSON object, in curly brackets.")
    return content


def _why_absent(path: Path) -> str:
    if not path.is_symlink() or path.exists():
        return "there is no such file. Check the path."
    target = path.readlink()
    if "annex/objects" in target.as_posix():
        return _POINTERS[b"/annex/objects/"]
    return f"it is a link to {target}, which does not exist. In a container, mount the link's target too."
