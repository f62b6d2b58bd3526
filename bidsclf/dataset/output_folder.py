"""Claiming a folder as our derivative dataset."""

import atexit
import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bidsclf import __version__
from bidsclf.dataset.atomic import write_json, write_text, writing
from bidsclf.errors import MissingInputError, OutputError, UsageError
from bidsclf.formats import FORMAT_VERSION, check_format_version
from bidsclf.settings.run import RAW

_DESCRIPTION = "dataset_description.json"
# What BIDS has no name for. The validator wants folders without a trailing slash.
_IGNORED = ("*.html", "*_xfm.*", "*_morph.*", "*_stats.*", "figures", "group", "predict", "cache")
_README = """This is a BIDS derivative dataset written by bidsclf, a research tool and not a medical device.

sub-*.html                    each person's report; their images and tables are in sub-*/
group/NAME/report.html        a study, with its settings, scores and saved models beside it
predict/NAME/report.html      a saved model applied to new people
"""
_ELSEWHERE = "Give a new folder as OUTPUT_DIR, such as derivatives/bidsclf in the dataset."


def prepare(bids_dir: Path, output_dir: Path, derivatives: Iterable[tuple[str, Path]] = ()) -> None:
    """Check that `output_dir` may be written, and describe it. Any number of jobs may do so at once."""
    links = {**dict(derivatives), RAW: bids_dir}
    for folder in links.values():
        if not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
            raise MissingInputError(f"{folder} is not a folder that can be read. Check the path and its permissions.")
    _refuse_inputs(bids_dir.resolve(), output_dir.resolve(), [folder.resolve() for folder in links.values()])
    if output_dir.exists() and not (output_dir.is_dir() and os.access(output_dir, os.R_OK | os.W_OK | os.X_OK)):
        raise OutputError(f"{output_dir} is not a folder that can be written. {_ELSEWHERE}")
    earlier = _our_description(output_dir)
    description = earlier | {
        "Name": earlier.get("Name", "bidsclf"),
        "BIDSVersion": "1.11.1",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "bidsclf", "Version": __version__}],
        "DatasetLinks": earlier.get("DatasetLinks", {}) | {name: p.absolute().as_uri() for name, p in links.items()},
        "FormatVersion": FORMAT_VERSION,
    }
    write_json(output_dir / _DESCRIPTION, description)
    for name, text in {".bidsignore": "\n".join(_IGNORED) + "\n", "README": _README}.items():
        if not any(output_dir.glob(f"{name}*")):
            write_text(output_dir / name, text)


def scratch_folder(bids_dir: Path, output_dir: Path) -> Path:
    """A place for temporary files, for a machine that offers none."""
    prepare(bids_dir, output_dir)
    folder = output_dir / "cache" / "tmp"
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # New each time: compiled code is kept in it, and must never be taken from a folder that gets handed around.
        own = tempfile.mkdtemp(dir=folder)
    atexit.register(shutil.rmtree, own, ignore_errors=True)
    return Path(own)


def _refuse_inputs(bids_dir: Path, output_dir: Path, inputs: list[Path]) -> None:
    if output_dir in inputs:
        raise UsageError(f"The output folder {output_dir} is an input, which is never written to. {_ELSEWHERE}")
    if output_dir.is_relative_to(bids_dir) and bids_dir / "derivatives" not in output_dir.parents:
        raise UsageError(f"The output folder {output_dir} lies among the input dataset's own files. {_ELSEWHERE}")


def _our_description(output_dir: Path) -> dict[str, Any]:
    """The description that an earlier run left, or nothing for a fresh folder. Another tool's folder is refused."""
    # Listed first: a job that starts at the same moment writes the description before anything else.
    foreign = [path.name for pattern in ("sub-*/", "subjects/", "*.nii*") for path in output_dir.glob(pattern)]
    path = output_dir / _DESCRIPTION
    if not os.path.lexists(path):
        if foreign:
            raise OutputError(f"{output_dir} holds {min(foreign)}, which bidsclf did not write. {_ELSEWHERE}")
        return {}
    try:
        description = json.loads(path.read_bytes())
        maker = description["GeneratedBy"][0]["Name"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise OutputError(f"{path} does not describe an output of bidsclf. {_ELSEWHERE}") from None
    if maker != "bidsclf":
        raise OutputError(f"{output_dir} holds the output of another tool, {maker}. {_ELSEWHERE}")
    check_format_version(description.get("FormatVersion", FORMAT_VERSION), path)
    return description
