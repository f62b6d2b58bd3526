"""The `bidsclf-demo` command."""

import logging
import shlex
from pathlib import Path

from bidsclf import __version__
from bidsclf.cli import run_level
from bidsclf.runtime.command import run_command
from bidsclf.settings.arguments import Parser
from bidsclf.settings.files import load_settings
from bidsclf.settings.options import OPTIONS

logger = logging.getLogger(__name__)

_SHARED = ("nprocs", "random_seed")
_STEPS = (["participant"], ["group", "--repeats", "2"])


def main(argv: list[str] | None = None) -> int:
    return run_command(lambda: _demo(argv))


def _demo(argv: list[str] | None) -> int:
    arguments = vars(_parser().parse_args(argv))
    flags = {key: arguments[key] for key in _SHARED if arguments[key] is not None}
    settings = load_settings(flags=flags)
    bids_dir, output_dir = arguments["dir"].absolute() / "bids", arguments["dir"].absolute() / "out"

    from bidsclf.demo.cohort import NOTICE, simulate_cohort
    from bidsclf.demo.people import Design

    logger.info(NOTICE)
    simulate_cohort(bids_dir, Design(), settings.random_seed, settings.workers)
    options = [f"{OPTIONS[key].flag}={value}" for key, value in flags.items()]
    for step in _STEPS:
        words = [str(bids_dir), str(output_dir), *step, *options]
        logger.info("Running: bidsclf %s", shlex.join(words))
        if exit_code := run_level(words):
            return exit_code
    return 0


def _parser() -> Parser:
    parser = Parser(
        prog="bidsclf-demo",
        description="Simulate a small dementia study into DIR/bids, run both levels into DIR/out and print the "
        "report's path. The data are simulated, and nothing is downloaded.",
    )
    parser.add_argument("dir", metavar="DIR", type=Path, help="A folder for the demo, made if need be.")
    parser.add_argument("--version", action="version", version=f"bidsclf {__version__}")
    for key in _SHARED:
        parser.add_argument(OPTIONS[key].flag, metavar=OPTIONS[key].metavar, help=OPTIONS[key].help)
    return parser
