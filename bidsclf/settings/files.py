"""Settings from a TOML file, a preset and flags, and back to TOML."""

import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from bidsclf import __version__
from bidsclf.errors import DataError, MissingInputError, UsageError
from bidsclf.formats import FORMAT_VERSION, check_format_version
from bidsclf.settings import Settings
from bidsclf.settings.options import OPTIONS
from bidsclf.settings.run import MACHINE_KEYS

_PRESETS = Path(__file__).with_name("presets")
_LARGEST_FILE = 2**24


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def load_settings(config: str | Path | None = None, flags: Mapping[str, Any] | None = None) -> Settings:
    """The defaults, overruled by a settings file or preset, overruled by flags."""
    flags = flags or {}
    path = None if config is None else _find(config)
    stored = {key: value for key, value in _read(path).items() if key not in flags} if path else {}
    try:
        return Settings.model_validate({**stored, **flags}, context={key: path.parent for key in stored if path})
    except ValidationError as error:
        sources = {key: f"{path}: {key}" for key in stored}
        raise UsageError("\n".join(_explain(problem, sources) for problem in error.errors())) from None


def settings_to_toml(settings: Settings) -> str:
    """Every setting that bears on the results, such that `load_settings` gives them back."""
    values = settings.model_dump(mode="json", exclude=set(MACHINE_KEYS))
    unset = "".join(f"# {key} is not set\n" for key, value in values.items() if value is None)
    body = tomli_w.dumps({"format_version": FORMAT_VERSION} | {k: v for k, v in values.items() if v is not None})
    return f"# Written by bidsclf {__version__}. Give this file to --config to repeat the run.\n{unset}\n{body}"


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the likeliest meaning of a mistyped word, or nothing."""
    return "".join(f" Did you mean {match}?" for match in get_close_matches(word, list(known), n=1))


def _find(config: str | Path) -> Path:
    if config in preset_names():
        return _PRESETS / f"{config}.toml"
    path = Path(config).absolute()
    if path.exists():
        return path
    fault = MissingInputError if path.suffix or Path(config).parent.name else UsageError
    raise fault(
        f"--config {config} is neither a file nor a preset ({', '.join(preset_names())})."
        + nearest(str(config), preset_names())
    )


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise UsageError(f"{path} is over {_LARGEST_FILE >> 20} MB, too large for a settings file.")
        return tomllib.loads(text)
    except OSError as error:
        raise MissingInputError(f"{path} cannot be read: {error.strerror}. Give --config a TOML file.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not TOML in UTF-8: {error}. Write one setting a line, as in folds = 5 or name = 'pilot'."
        ) from None


def _read(path: Path) -> dict[str, Any]:
    document = _parse(path)
    try:
        check_format_version(document.pop("format_version", FORMAT_VERSION), path)
    except DataError as error:
        raise UsageError(str(error)) from None
    values: dict[str, Any] = {}
    for spelling, value in document.items():
        key = spelling.replace("-", "_")
        if key not in OPTIONS:
            hint = " Settings stand at the top of the file, under no [heading]." if isinstance(value, dict) else ""
            raise UsageError(f"{path}: there is no setting {spelling!r}.{hint or nearest(key, OPTIONS)}")
        if key in values:
            raise UsageError(f"{path} gives {key} twice, with - and with _. Keep one.")
        if isinstance(value, bool) and OPTIONS[key].kind is not bool:
            raise UsageError(f"{path}: {key} cannot be {value}: it takes {OPTIONS[key].metavar}, and is no switch.")
        values[key] = [value] if OPTIONS[key].is_list and not isinstance(value, list) else value
    return values


def _explain(problem: Mapping[str, Any], sources: Mapping[str, str]) -> str:
    cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not problem["loc"]:
        return f"{cause}."
    key = problem["loc"][0]
    source = sources.get(key, f"--{key.replace('_', '-')}")
    return f"{source} cannot be {problem['input']!r}: {cause[0].lower()}{cause[1:]}."
