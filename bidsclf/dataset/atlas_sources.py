"""Reading an atlas from a user's label image or from TemplateFlow, and carrying it to the bundled template."""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bidsclf.dataset.atlas_catalogue import find_in_templateflow, template_images
from bidsclf.dataset.images import IMAGE_EXTENSIONS, read_image, read_labels
from bidsclf.dataset.inputs import open_input
from bidsclf.dataset.names import describes, entities_of, without_extension
from bidsclf.dataset.records import file_digest
from bidsclf.dataset.tables import read_tables
from bidsclf.errors import DataError, MissingInputError, UsageError
from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.volume import Volume
from bidsclf.templates.bundled import SPACE, load_cerebra, load_template

logger = logging.getLogger(__name__)

_TABLE_EXTENSIONS = (".tsv", ".csv", ".xlsx")
_CODE_COLUMNS = ("index", "id", "code", "value", "roi_id", "label_id", "roi_value", "number", "label")
_NAME_COLUMNS = ("name", "label_name", "roi_name", "region", "structure", "label")
_LONGEST_NAME = 60
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class FileAtlas:
    image: Path

    @property
    def name(self) -> str:
        entities = entities_of(self.image.name)
        own = entities.get("atlas") or entities.get("seg")
        if own is None:
            own = re.sub(r"(^|_)(tpl|space|res)-[^_]+|_dseg$|desc-", "", without_extension(self.image))
        return _as_label(own, str(self.image))

    @cached_property
    def table(self) -> Path:
        """The table of the same name, else the most specific one that BIDS inheritance offers."""
        stem = without_extension(self.image)
        beside = [
            self.image.with_name(stem + ending + kind) for ending in ("", "_labels") for kind in _TABLE_EXTENSIONS
        ]
        inherited = [
            table
            for folder in self.image.parents[: 3 if self.image.parent.name == "anat" else 1]
            for table in sorted(folder.glob("*dseg.tsv"), key=lambda path: -len(path.name))
            if describes(table, self.image) and (entities_of(table.name) or table.name == "dseg.tsv")
        ]
        for table in (*beside, *inherited):
            if table.is_symlink() or table.exists():
                return table
        raise MissingInputError(
            f"The atlas {self.image} needs its table, {beside[0]}, with the columns index and name."
        )

    @cached_property
    def origin(self) -> dict[str, Any]:
        return {
            "Image": file_digest(self.image),
            "Table": file_digest(self.table),
            "Template": _template_of(self.image),
        }

    def made(self, origin: dict[str, Any]) -> bool:
        return origin == self.origin

    def load(self) -> tuple[Atlas, dict[str, Any]]:
        return _import_atlas(self.name, self.image, self.table), self.origin


@dataclass(frozen=True)
class NamedAtlas:
    """`spec` is a name such as `MASSP20`, or TemplateFlow's entities such as `atlas-HOCPA_desc-th25`."""

    spec: str

    @property
    def name(self) -> str:
        parts = [value for key, value in entities_of(self.spec).items() if key not in ("tpl", "res")]
        return _as_label("".join(parts) or self.spec, self.spec)

    def made(self, origin: dict[str, Any]) -> bool:
        """A bare name is content with whatever the output folder holds under it."""
        return self.spec in (self.name, origin.get("Request"))

    def load(self) -> tuple[Atlas, dict[str, Any]]:
        image, table = find_in_templateflow(self.spec)
        if table is None:
            logger.warning("TemplateFlow has no table for %s, so its regions are named by their codes.", image.name)
        return _import_atlas(self.name, image, table), {"Request": self.spec, "TemplateFlow": image.name}


def atlas_source(spec: str) -> FileAtlas | NamedAtlas:
    if spec.endswith(IMAGE_EXTENSIONS):
        open_input(Path(spec)).close()
        return FileAtlas(Path(spec))
    if not re.fullmatch(r"[\w+-]+", spec):
        raise UsageError(f"--atlas {spec} is neither a label image (.nii or .nii.gz) nor an atlas's name.")
    return NamedAtlas(spec)


def _as_label(text: str, spec: str) -> str:
    label = re.sub(r"[^a-zA-Z0-9]", "", text)[:_LONGEST_NAME]
    if not label or label.casefold() == "cerebra":
        raise UsageError(f"--atlas {spec} needs a name other than CerebrA. Call it like atlas-Mine_dseg.nii.gz.")
    return label


def _template_of(image: Path) -> str | None:
    entities = entities_of(image.name)
    return entities.get("space") or entities.get("tpl")


def _import_atlas(name: str, image: Path, table: Path | None) -> Atlas:
    from bidsclf.imaging.atlas_transfer import describe_regions, overlap_with_brain

    labels = read_labels(image)
    codes = [int(code) for code in np.flatnonzero(np.bincount(labels.data.ravel("K"))) if code]
    names = _region_names(table, codes, image) if table else {code: f"{name} {code}" for code in codes}
    space = _template_of(image)
    if space is None:
        logger.info("%s names no template (space-NAME), so it is taken to lie on %s.", image.name, SPACE)
    elif space != SPACE:
        logger.info("Registering %s to %s for the atlas %s. This is done once.", space, SPACE, name)
        labels = _carry(Atlas(name, labels, ()), image, space)
    if overlap_with_brain(labels, load_template()) < _LEAST_OVERLAP:
        raise DataError(
            f"The atlas {image} lies mostly outside the brain of {space or SPACE}. "
            "Check its header, and name its template in the file's name, as in space-MNI152NLin6Asym."
        )
    return Atlas(name, labels, describe_regions(labels, names, load_template(), load_cerebra()))


def _carry(atlas: Atlas, image: Path, space: str) -> Volume:
    from bidsclf.imaging.atlas_transfer import carry_atlas
    from bidsclf.imaging.resample import resample

    t1w_file, mask_file = template_images(space, beside=image)
    template = load_template()
    theirs, ours = read_image(t1w_file), template.t1w
    if mask_file:
        theirs = theirs.like(theirs.data * (resample(read_image(mask_file), theirs.grid).data > 0.5))
    if mask_file or "desc-brain" in t1w_file.name:
        ours = ours.like(ours.data * template.brain_mask.data)
    return carry_atlas(atlas, theirs, ours).labels


def _region_names(path: Path, codes: list[int], image: Path) -> dict[int, str]:
    """The table's names for the codes that the image holds, made distinct."""
    table = read_tables(path, lambda header: _columns(header) is not None, "index and name")[0]
    code_column, name_column = _columns(list(table.header)) or (0, 1)
    listed: dict[int, str] = {}
    for row in table.rows:
        code, name = table.text(row, code_column), table.text(row, name_column)
        if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", code) or listed.setdefault(int(float(code)), name) != name:
            raise DataError(f"{path}, row {row[0]}: {code!r} must be a whole number that no other region has.")
    if unnamed := [code for code in codes if not listed.get(code)]:
        raise DataError(
            f"{image} holds codes that {path} does not name: {', '.join(map(str, unnamed[:10]))}. "
            "Add their rows, or check that the table does not count from another number."
        )
    uses = Counter(listed[code] for code in codes)
    return {code: listed[code] if uses[listed[code]] == 1 else f"{listed[code]} {code}" for code in codes}


def _columns(header: list[str]) -> tuple[int, int] | None:
    names = [name.casefold().replace(" ", "_") for name in header]
    code = next((names.index(name) for name in _CODE_COLUMNS if name in names), None)
    name = next((names.index(name) for name in _NAME_COLUMNS if name in names), None)
    return None if code is None or name is None or code == name else (code, name)
