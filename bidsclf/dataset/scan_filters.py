"""The `--bids-filter-file` of fMRIPrep: for each kind of scan, the entities that it must have."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bidsclf.dataset.inputs import read_json_object
from bidsclf.dataset.names import entities_of, without_extension
from bidsclf.errors import DataError, UsageError
from bidsclf.settings.files import nearest

# A file written for fMRIPrep or its kin may also hold these.
_OTHER_KINDS = ("t2w", "flair", "bold", "sbref", "fmap", "roi", "dwi", "asl", "m0scan")
_LONG_NAMES = {
    "subject": "sub",
    "session": "ses",
    "acquisition": "acq",
    "ceagent": "ce",
    "tracer": "trc",
    "reconstruction": "rec",
    "direction": "dir",
}
_INDICES = ("run", "echo", "chunk")
_KEYS = (*_LONG_NAMES.values(), *_INDICES, "task", "part", "desc", "space", "suffix", "datatype", "extension")
_ANY = "*"


@dataclass(frozen=True)
class ScanFilter:
    """For `t1w` and `pet`, each entity's allowed values: None allows its absence and `*` any value."""

    allowed: dict[str, dict[str, set[str | None]]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path | None) -> "ScanFilter":
        if path is None:
            return cls()
        try:
            content = {kind.casefold(): query for kind, query in read_json_object(path).items()}
        except DataError as fault:
            raise UsageError(str(fault)) from None
        for kind in content.keys() - {"t1w", "pet", *_OTHER_KINDS}:
            raise UsageError(
                f'{path}: "{kind}" is not a kind of scan.{nearest(kind, ["t1w", "pet"])} '
                'Write the file as {"t1w": {"acquisition": "mprage"}, "pet": {"reconstruction": null}}.'
            )
        return cls({kind: _allowed_values(content[kind], path) for kind in content.keys() & {"t1w", "pet"}})

    def without(self, kind: str) -> "ScanFilter":
        return ScanFilter(self.allowed | {kind: {"suffix": set()}})

    def accepts(self, scan: Path) -> bool:
        stem = without_extension(scan)
        suffix = stem.rpartition("_")[2]
        rest = {"suffix": suffix, "datatype": scan.parent.name, "extension": scan.name.removeprefix(stem)}
        entities = {key: _plain(key, value) for key, value in (entities_of(scan.name) | rest).items()}
        return all(
            entities.get(key) in values or (key in entities and _ANY in values)
            for key, values in self.allowed.get(suffix.casefold(), {}).items()
        )


def _allowed_values(query: Any, path: Path) -> dict[str, set[str | None]]:
    if not isinstance(query, dict):
        raise UsageError(f'{path}: each kind of scan takes entities in curly brackets, as in {{"run": 1}}.')
    allowed = {}
    for name, values in query.items():
        key = _LONG_NAMES.get(name, name)
        if key not in _KEYS:
            raise UsageError(
                f'{path}: "{name}" is not an entity of a T1w or PET.{nearest(name, [*_LONG_NAMES, *_KEYS])}'
            )
        listed = values if isinstance(values, list) else [values]
        allowed[key] = {None if value is None else _plain(key, str(value)) for value in listed}
    return allowed


def _plain(key: str, value: str) -> str:
    """Run `01` is run 1, `ses-M000` is session `M000` and `.nii` is `nii`."""
    value = value.removeprefix(f"{key}-").removeprefix(".")
    return value.lstrip("0") if key in _INDICES else value
