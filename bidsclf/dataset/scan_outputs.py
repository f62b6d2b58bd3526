"""What writing a T1w's results and a PET's have in common."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bidsclf.dataset.atlases import CEREBRA, atlas_digest
from bidsclf.dataset.atomic import write_tsv, writing
from bidsclf.dataset.names import AnatNames, PetNames, ScanNames, sidecar_of
from bidsclf.dataset.records import read_record, write_record
from bidsclf.imaging.regions import Atlas


def discard(names: ScanNames) -> None:
    """Remove a scan's results, first the file that vouches for them. The caller holds the visit's lock."""
    for path in (names.quality, *names.written()):
        with writing(path):
            path.unlink(missing_ok=True)


def has_regions(names: AnatNames | PetNames, atlas: str, digest: str | None) -> bool:
    """Whether the regional table is there and was made with this atlas; CerebrA needs no digest."""
    table = names.regions(atlas)
    record = read_record(sidecar_of(table))
    return table.exists() and record is not None and record.get("AtlasDigest") == digest


def write_regions(table: Path, atlas: Atlas, column: str, values: Iterable[float], meaning: dict[str, Any]) -> None:
    """The table goes first and comes back last, so that it never stands beside another atlas's sidecar."""
    with writing(table):
        table.unlink(missing_ok=True)
    identity = {} if atlas.name == CEREBRA else {"AtlasDigest": atlas_digest(atlas)}
    write_record(sidecar_of(table), {column: meaning, **identity})
    rows = zip(atlas.regions, values, strict=True)
    write_tsv(table, [{"index": region.index, "name": region.name, column: value} for region, value in rows], digits=6)
