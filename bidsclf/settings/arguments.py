"""The command line, generated from the settings."""

import argparse
from typing import Any, NoReturn

from bidsclf import __version__
from bidsclf.errors import UsageError
from bidsclf.settings.files import nearest, preset_names
from bidsclf.settings.options import OPTIONS, Option

LEVELS = ("participant", "group", "predict")
POSITIONALS = {
    "bids_dir": "The BIDS dataset. It is only read.",
    "output_dir": "The folder for the results. Every level, and any number of jobs, share one.",
    "analysis_level": "participant processes scans, group runs a study, and predict applies a saved model.",
}
CONFIG_HELP = f"A TOML file of settings, or a preset: {', '.join(preset_names())}. Flags overrule it."
COMMAND_FLAGS = {
    "--version": "Print the version. So does -v on its own.",
    "--verbose": "Say more, and show where an unexpected error arose.",
    "--bids-exec-spec": "Print the Boutiques descriptor.",
}

# Other BIDS Apps' options, accepted so that job scripts carry over: how many values each takes, and what we do instead.
WITHOUT_EFFECT: dict[str, tuple[int | str, str]] = {
    "--skip-bids-validation": (0, "the validator is never run"),
    "--skip-bids-validator": (0, "the validator is never run"),
    "--notrack": (0, "no usage data is ever sent"),
    "--bids-database-dir": (1, "each job indexes only its own people"),
    "--omp-nthreads": (1, "each worker has one thread; --nprocs sets their number"),
    "--work-dir": (1, "no working directory is needed"),
    "--clean-workdir": (0, "no working directory is needed"),
    "--output-spaces": ("*", "results are always in native space and in MNI152NLin2009cSym at 1.5 mm"),
    "--sloppy": (0, "there is one quality of processing"),
}


class Parser(argparse.ArgumentParser):
    """Raises on wrong usage, where argparse would exit with a code that belongs to the shell."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def parse_arguments(argv: list[str]) -> dict[str, Any]:
    """What was typed, by key. Options that were not given are absent, so that a settings file can fill them."""
    parser = build_parser()
    # The example BIDS App means --version by -v, and fMRIPrep means --verbose.
    words = ["--version"] if argv == ["-v"] else [_with_hyphens(word) for word in argv]
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        flags = [*(option.flag for option in OPTIONS.values()), *WITHOUT_EFFECT, *COMMAND_FLAGS, "--config"]
        hint = nearest(unknown[0].partition("=")[0], flags) if unknown[0].startswith("-") else ""
        raise UsageError(f"{' '.join(unknown)} is not understood.{hint or ' See bidsclf --help.'}")
    return vars(arguments)


def _with_hyphens(word: str) -> str:
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if word.startswith("--") else word


def build_parser() -> Parser:
    parser = Parser(
        prog="bidsclf",
        usage=f"bidsclf BIDS_DIR OUTPUT_DIR {{{','.join(LEVELS)}}} [options]",
        description="From raw scans to a cross-validated dementia classifier and its report. Each option is also a "
        "key of the --config file, and may be spelled with _ for -.",
        epilog="Exit codes: 0 done; 1 some scans failed and the rest are written; 64 wrong usage; 65 bad data; "
        "66 input missing; 73 output cannot be written.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for key, text in POSITIONALS.items():
        parser.add_argument(key, metavar=key.upper(), help=text, choices=LEVELS if key == "analysis_level" else None)
    parser.add_argument("--config", metavar="FILE_OR_PRESET", help=CONFIG_HELP)
    parser.add_argument(
        "--version", action="version", version=f"bidsclf {__version__}", help=COMMAND_FLAGS["--version"]
    )
    parser.add_argument("-v", "--verbose", action="count", help=COMMAND_FLAGS["--verbose"])
    parser.add_argument("--bids-exec-spec", action=_PrintDescriptor, nargs=0, help=COMMAND_FLAGS["--bids-exec-spec"])
    sections = dict.fromkeys(option.section for option in OPTIONS.values())
    groups = {section: parser.add_argument_group(section) for section in sections}
    for option in OPTIONS.values():
        groups[option.section].add_argument(option.flag, *option.aliases, help=_help(option), **_reading(option))
    foreign = parser.add_argument_group("Other BIDS Apps' options, which have no effect here")
    for flag, (values, reason) in WITHOUT_EFFECT.items():
        reading: dict[str, Any] = {"nargs": values, "metavar": "X"} if values else {"action": "store_true"}
        foreign.add_argument(flag, *(["-w"] if flag == "--work-dir" else []), dest=flag, help=reason, **reading)
    return parser


def _help(option: Option) -> str:
    default = f" Default: {option.default_text}." if option.default_text else ""
    return (option.help + default).replace("`", "").replace("%", "%%")


def _reading(option: Option) -> dict[str, Any]:
    """Values stay text here: the settings convert and check them, as they do a file's."""
    if option.kind is bool:
        return {"action": argparse.BooleanOptionalAction}
    if option.is_list:
        return {"action": "extend", "nargs": "*" if option.default else "+", "metavar": option.metavar}
    return {"metavar": option.metavar}


class _PrintDescriptor(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from bidsclf.settings.boutiques import descriptor_json

        print(descriptor_json(), end="")
        parser.exit()
