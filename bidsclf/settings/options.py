"""The settings as a user meets them: the one description behind the flags, the manual and the Boutiques descriptor."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from bidsclf.settings import Settings
from bidsclf.settings.base import Flag, Section

_METAVARS = {int: "N", float: "X", Path: "PATH"}


@dataclass(frozen=True)
class Option:
    key: str
    section: str
    help: str
    default: Any
    kind: type
    is_list: bool
    choices: tuple[Any, ...]
    metavar: str
    aliases: tuple[str, ...]

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def default_text(self) -> str:
        """The default as it would be typed; empty where there is none to state."""
        if self.kind is bool and self.default is not None:
            return "on" if self.default else "off"
        values = self.default if self.is_list else [self.default]
        return " ".join(f"{v:g}" if isinstance(v, float) else str(v) for v in values or () if v is not None)


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from _parts(argument)


def _describe(key: str, field: FieldInfo, section: type[Section]) -> Option:
    parts = list(_parts(field.annotation))
    kinds = [kind for kind in (str, Path, float, int, bool) if kind in parts]
    choices = tuple(choice for part in parts if get_origin(part) is Literal for choice in get_args(part))
    kind = kinds[0] if kinds and not choices else str
    flag = next((item for item in field.metadata if isinstance(item, Flag)), Flag())
    words = [_METAVARS.get(kinds[0], key.rpartition("_")[2].upper())] if kinds else []
    return Option(
        key=key,
        section=(section.__doc__ or "").splitlines()[0].rstrip("."),
        help=" ".join((field.description or "").split()),
        default=field.get_default(call_default_factory=True),
        kind=kind,
        is_list=any(get_origin(part) is tuple for part in parts),
        choices=() if kinds else choices,
        metavar=flag.metavar or "|".join([*words, *map(str, choices)]),
        aliases=flag.aliases,
    )


OPTIONS = {
    key: _describe(key, field, section)
    for section in reversed(Settings.__bases__)
    if issubclass(section, Section)
    for key, field in section.model_fields.items()
}
