"""What every group of settings shares."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, field_validator


@dataclass(frozen=True)
class Flag:
    """How a field looks on the command line, as in `Annotated[str, Flag("COLUMN")]`."""

    metavar: str | None = None
    aliases: tuple[str, ...] = ()


def absolute(path: str | Path, info: ValidationInfo) -> Path:
    """Anchor a path at the settings file that gave it, or else at the working directory."""
    folder = (info.context or {}).get(info.field_name, Path.cwd())
    # Not resolved: an annexed file is a link, and the name and neighbours that count are the link's.
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111 (Path raises with no home)


def _anchor_if_path(text: str, info: ValidationInfo) -> str:
    return str(absolute(text, info)) if os.sep in text or text.endswith((".nii", ".nii.gz")) else text


NameOrPath = Annotated[str, AfterValidator(_anchor_if_path)]


class Section(BaseModel):
    """Each field is a key of the settings file and a flag; the docstring below it is its help."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @field_validator("*")
    @classmethod
    def _anchor_paths(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, tuple) and any(isinstance(item, Path) for item in value):
            return tuple(absolute(item, info) for item in value)
        return absolute(value, info) if isinstance(value, Path) else value
