"""Finding T1w and PET images with pybids, in a raw dataset or in another tool's output."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from bidsclf.dataset.cells import Cell, as_day
from bidsclf.dataset.images import IMAGE_EXTENSIONS
from bidsclf.dataset.inputs import read_json_object
from bidsclf.dataset.names import (
    Source,
    describes,
    entities_of,
    is_scan_name,
    visit_folder,
    visit_stem,
    without_extension,
)
from bidsclf.dataset.tables import read_tables
from bidsclf.errors import BidsclfError

_DATATYPES = {"T1w": "anat", "pet": "pet"}
# Whatever is not on the way to a T1w or PET image is never indexed.
_ON_THE_WAY = r"(/ses-[^/]+)?(/(anat|pet)(/[^./][^/]*_(T1w|pet)\.nii(\.gz)?)?)?"


@dataclass(frozen=True)
class Dataset:
    """A folder of people, and the name that links to it in our `dataset_description.json`."""

    name: str
    root: Path


@dataclass(frozen=True)
class Image:
    dataset: Dataset
    path: Path

    @property
    def source(self) -> Source:
        return Source.of(self.path)

    @property
    def entities(self) -> dict[str, str]:
        return entities_of(self.path.name)

    @property
    def suffix(self) -> str:
        return without_extension(self.path).rpartition("_")[2]

    @property
    def uri(self) -> str:
        return f"bids:{self.dataset.name}:{self.path.relative_to(self.dataset.root).as_posix()}"

    @property
    def is_well_named(self) -> bool:
        """Whether the name is BIDS and agrees with the folders, so that there is no doubt whose scan it is."""
        folder = visit_folder(self.dataset.root, *self.source.visit) / _DATATYPES[self.suffix]
        return is_scan_name(self.path.name) and self.path.parent == folder

    def metadata(self) -> dict[str, Any]:
        """Its sidecars, from the top of the dataset down. No other person's are opened."""
        depth = len(self.path.relative_to(self.dataset.root).parents)
        folders = reversed(self.path.parents[:depth])
        sidecars = [path for folder in folders for path in _sidecars(folder, self.suffix) if describes(path, self.path)]
        return {key: value for path in sidecars for key, value in read_json_object(path).items()}

    def acquired_day(self) -> float | None:
        """Its `acq_time` in the visit's scans.tsv, as a count of days, if that is there and can be read."""
        listing = self.path.parent.with_name(f"{visit_stem(*self.source.visit)}_scans.tsv")
        with suppress(BidsclfError):
            table = read_tables(listing, {"filename", "acq_time"}.issubset, "filename and acq_time")[0]
            name, time = table.header.index("filename"), table.header.index("acq_time")
            for row in table.rows:
                if table.text(row, name).endswith(self.path.name):
                    return as_day(Cell(table.text(row, time), table, row[0], time))
        return None


def find_images(dataset: Dataset, people: Collection[str]) -> list[Image]:
    """Every T1w and PET of `people` (`sub-X`), in name order."""
    from bids.layout import BIDSLayout, BIDSLayoutIndexer

    present = [person for person in people if (dataset.root / person).is_dir()]
    if not present:
        return []
    # pybids takes half a second to pass over 5,000 folders, so one person's job starts it inside their own.
    alone = len(present) == 1
    root = dataset.root / present[0] if alone else dataset.root
    person = "" if alone else f"/({'|'.join(map(re.escape, present))})"
    ignore = re.compile(rf"^(?!/$|{person}{_ON_THE_WAY}$)")
    indexer = BIDSLayoutIndexer(validate=False, index_metadata=False, ignore=[ignore])
    layout = BIDSLayout(root, validate=False, config="bids", indexer=indexer)
    _sidecars.cache_clear()
    found = layout.get(suffix=list(_DATATYPES), extension=list(IMAGE_EXTENSIONS), return_type="file")
    images = [Image(dataset, root / Path(path).relative_to(layout.root)) for path in found]
    return sorted(images, key=lambda image: (image.source.order, image.path))


def people_in(root: Path) -> set[str]:
    return {path.name for path in root.glob("sub-*/")}


def sessions_in(root: Path, participant_id: str) -> set[str]:
    return {path.name for path in (root / participant_id).glob("ses-*/")}


@cache
def _sidecars(folder: Path, suffix: str) -> list[Path]:
    """From the general to the specific."""
    names = re.compile(rf"([a-z]+-[^_]+_)*{suffix}\.json")
    return sorted((path for path in folder.glob("*.json") if names.fullmatch(path.name)), key=lambda p: len(p.name))
