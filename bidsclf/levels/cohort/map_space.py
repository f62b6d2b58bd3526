"""Carrying the atlas to the space of another tool's maps."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bidsclf.dataset.atlases import atlas_digest
from bidsclf.dataset.images import read_image, read_labels, write_image
from bidsclf.dataset.records import file_digest
from bidsclf.formats import FORMAT_VERSION
from bidsclf.imaging.atlas_transfer import carry_atlas
from bidsclf.imaging.filters import smooth_mm
from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.volume import Volume
from bidsclf.templates.bundled import load_template

logger = logging.getLogger(__name__)

_MAPS_AVERAGED = 24
_USUAL_SMOOTHING_MM = 8.0


def atlas_on_maps(atlas: Atlas, maps: Sequence[Path], smoothed_mm: float | None, output_dir: Path) -> Atlas:
    """The tools' own templates cannot be bundled, so our template's GM is registered to the mean of some maps."""
    sample = [maps[at] for at in np.unique(np.linspace(0, len(maps) - 1, _MAPS_AVERAGED).round().astype(int))]
    made_from = repr((FORMAT_VERSION, atlas_digest(atlas), smoothed_mm, [file_digest(path) for path in sample]))
    cached = output_dir / "cache" / "atlases" / f"{hashlib.sha256(made_from.encode()).hexdigest()[:24]}.nii.gz"
    if not cached.exists():
        logger.info("Carrying the atlas %s to the space of the maps.", atlas.name)
        ours = load_template().gm
        if smoothed_mm != 0:
            ours = smooth_mm(ours, smoothed_mm or _USUAL_SMOOTHING_MM)
        write_image(cached, carry_atlas(atlas, ours, _mean_map(sample)).labels)
    return replace(atlas, labels=read_labels(cached))


def _mean_map(paths: Sequence[Path]) -> Volume:
    first = read_image(paths[0])
    return first.like(sum((read_image(path).data for path in paths[1:]), first.data) / len(paths))
