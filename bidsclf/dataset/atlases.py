"""Atlases on the bundled template. The output folder keeps each one, so that it is fetched and carried over once."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bidsclf.dataset.atomic import locked, write_tsv, writing
from bidsclf.dataset.images import read_labels, write_image
from bidsclf.dataset.inputs import read_json_object
from bidsclf.dataset.names import AtlasNames, sidecar_of
from bidsclf.dataset.records import read_record, write_record
from bidsclf.errors import UsageError
from bidsclf.imaging.regions import Atlas, Region
from bidsclf.templates.bundled import load_cerebra

CEREBRA = "CerebrA"
_CEREBRA_DESCRIPTION = {
    "License": "Copyright Louis Collins, McConnell Brain Imaging Centre, McGill University; see bidsclf's NOTICE",
    "Description": "Manera et al. 2020, Scientific Data 7:237; derived from Mindboggle-101",
}


def study_atlas(specs: Sequence[str], output_dir: Path) -> Atlas:
    """The one atlas of a group study."""
    if len(specs) > 1:
        raise UsageError(f"A study uses one atlas, and --atlas names {len(specs)}. Run a study for each, with --name.")
    return load_atlas(specs[0] if specs else None, output_dir)


def load_atlas(spec: str | None, output_dir: Path) -> Atlas:
    """`spec` is a label image, an atlas that `output_dir` already holds, or a TemplateFlow name. None is CerebrA."""
    if spec is None or spec.casefold() == CEREBRA.casefold():
        return load_cerebra()
    from bidsclf.dataset.atlas_sources import atlas_source

    source = atlas_source(spec)
    names = AtlasNames(output_dir, source.name)

    def is_stored() -> bool:
        record = read_record(sidecar_of(names.image))
        return record is not None and names.image.exists() and source.made(record["Origin"])

    if not is_stored():
        with locked(names.table):
            if not is_stored():  # another job may have done it while this one waited
                _store(*source.load(), output_dir)
    return stored_atlas(source.name, output_dir)


def stored_atlas(name: str, output_dir: Path) -> Atlas:
    if name == CEREBRA:
        return load_cerebra()
    image = AtlasNames(output_dir, name).image
    regions = read_json_object(sidecar_of(image))["Regions"]
    return Atlas(name, read_labels(image), tuple(Region(**region) for region in regions))


def store_atlas(atlas: Atlas, output_dir: Path) -> None:
    """Put an atlas where `load_atlas` finds it by its name."""
    names = AtlasNames(output_dir, atlas.name)
    with locked(names.table):
        if (read_record(sidecar_of(names.image)) or {}).get("AtlasDigest") != atlas_digest(atlas):
            _store(atlas, {}, output_dir)


def describe_cerebra(output_dir: Path) -> None:
    """Write the lookup table that BIDS wants beside label images."""
    names = AtlasNames(output_dir, CEREBRA)
    if not (names.table.exists() and names.description.exists()):
        _describe(load_cerebra(), names, _CEREBRA_DESCRIPTION)


@lru_cache(maxsize=16)
def atlas_digest(atlas: Atlas) -> str:
    """Equal for atlases with the same labels in the same places under the same names."""
    digest = hashlib.sha256(np.ascontiguousarray(atlas.labels.data, np.uint16).data)
    digest.update(np.asarray(atlas.labels.affine + 0.0, np.float32).tobytes())
    digest.update(repr((atlas.labels.data.shape, [(region.index, region.name) for region in atlas.regions])).encode())
    return digest.hexdigest()


def _store(atlas: Atlas, origin: dict[str, Any], output_dir: Path) -> None:
    names = AtlasNames(output_dir, atlas.name)
    sidecar = sidecar_of(names.image)
    with writing(sidecar):
        sidecar.unlink(missing_ok=True)
    write_image(names.image, atlas.labels, in_mni=True)
    _describe(atlas, names, {"License": "That of the atlas it was made from"})
    regions = [asdict(region) for region in atlas.regions]
    write_record(sidecar, {"Origin": origin, "AtlasDigest": atlas_digest(atlas), "Regions": regions})


def _describe(atlas: Atlas, names: AtlasNames, description: dict[str, str]) -> None:
    write_tsv(names.table, [{"index": region.index, "name": region.name} for region in atlas.regions])
    write_record(names.description, {"Name": atlas.name, **description})
