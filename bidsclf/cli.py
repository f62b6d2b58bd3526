"""The `bidsclf` command."""

import logging
import os
import sys
from importlib import import_module
from pathlib import Path

from bidsclf.errors import UsageError
from bidsclf.runtime.caches import keep_font_list, temporary_folder
from bidsclf.runtime.command import run_command

logger = logging.getLogger("bidsclf")


def main(argv: list[str] | None = None) -> int:
    return run_command(lambda: run_level(sys.argv[1:] if argv is None else argv))


def run_level(argv: list[str]) -> int:
    """Run the level that a command line asks for."""
    # Imported here, where Ctrl-C is already handled.
    from bidsclf.settings.arguments import WITHOUT_EFFECT, parse_arguments
    from bidsclf.settings.files import load_settings
    from bidsclf.settings.options import OPTIONS

    arguments = parse_arguments(argv)
    if arguments.get("verbose"):
        logger.setLevel(logging.DEBUG)
    for flag in sorted(arguments.keys() & WITHOUT_EFFECT):
        logger.info("%s has no effect: %s.", flag, WITHOUT_EFFECT[flag][1])
    settings = load_settings(arguments.get("config"), {key: arguments[key] for key in arguments.keys() & OPTIONS})
    bids_dir, output_dir = _folder(arguments, "bids_dir"), _folder(arguments, "output_dir")
    _provide_scratch(bids_dir, output_dir)
    keep_font_list()
    return import_module(f"bidsclf.levels.{arguments['analysis_level']}").run(bids_dir, output_dir, settings)


def _folder(arguments: dict[str, str], key: str) -> Path:
    if not arguments[key]:
        raise UsageError(f"{key.upper()} is empty. Is a variable of your script not set?")
    return Path(os.path.realpath(arguments[key]))


def _provide_scratch(bids_dir: Path, output_dir: Path) -> None:
    """Libraries need a temporary folder, and in a read-only container the output may be the only writable place."""
    folder = temporary_folder()
    if folder is None:
        from bidsclf.dataset.output_folder import scratch_folder

        folder = scratch_folder(bids_dir, output_dir)
    os.environ["TMPDIR"] = str(folder)
