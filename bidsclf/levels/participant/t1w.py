"""The recipe for one T1w."""

from typing import Any

import numpy as np

from bidsclf.dataset.anat_outputs import StoredAnatomy, write_anatomy, write_labels, write_quality
from bidsclf.dataset.atlases import stored_atlas
from bidsclf.dataset.atomic import write_bytes
from bidsclf.dataset.images import read_image
from bidsclf.dataset.names import AnatNames
from bidsclf.dataset.scans import Image
from bidsclf.dataset.t1w_scans import T1wScan
from bidsclf.errors import DataError
from bidsclf.imaging import anatomy as anatomical
from bidsclf.imaging.anatomy import Anatomy
from bidsclf.imaging.crop import transposed
from bidsclf.imaging.labelling import BrainRegions
from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.volume import Volume
from bidsclf.reports.person_figures import anatomy_figures
from bidsclf.templates.bundled import load_cerebra, load_template


def process(scan: T1wScan, names: AnatNames, provenance: dict[str, Any]) -> None:
    """Segment and register, label the brain with CerebrA, and write it all."""
    anatomy = _find_anatomy(scan, provenance["preprocessing"]["denoise"])
    write_anatomy(names, anatomy, list(provenance["inputs"]))
    labels = _label(names, anatomy, load_cerebra())
    for view, picture in anatomy_figures(anatomy, labels, load_template()).items():
        write_bytes(names.figure(view), picture)
    write_quality(names, anatomy, provenance)


def add_atlases(names: AnatNames, atlases: list[str]) -> None:
    """Label a finished brain from its stored warp and grey matter."""
    anatomy = StoredAnatomy(names)
    for atlas in atlases:
        _label(names, anatomy, stored_atlas(atlas, names.output_dir))


def _find_anatomy(scan: T1wScan, denoise: bool) -> Anatomy:
    image = read_image(scan.image.path)
    maps = [_read_map(source, image) for source in scan.maps]
    try:
        if maps:
            mask, gm, wm, csf = maps
            return anatomical.adopt_tissues(image, mask.like(mask.data > 0.5), gm, wm, csf, load_template())
        return anatomical.process_t1w(image, load_template(), denoise)
    except DataError as fault:
        raise DataError(f"Cannot use {scan.image.path}: {fault}") from None


def _read_map(source: Image, t1w: Volume) -> Volume:
    volume = read_image(source.path)
    if volume.data.shape != t1w.data.shape or not np.allclose(volume.affine, t1w.affine, atol=0.01):
        raise DataError(f"Cannot use {source.path}: it is not on the grid of the T1w beside it. Run that tool again.")
    if volume.data.min() < -0.1 or volume.data.max() > 1.1:
        raise DataError(f"Cannot use {source.path}: a mask or tissue map must lie between 0 and 1. Rescale it.")
    return t1w.like(np.clip(volume.data, 0, 1, out=volume.data))


def _label(names: AnatNames, anatomy: Anatomy | StoredAnatomy, atlas: Atlas) -> Volume:
    mask, gm = transposed(anatomy.brain_mask), transposed(anatomy.gm)
    regions = BrainRegions(atlas, load_cerebra(), mask, gm, anatomy.to_template)
    labels = regions.labels()
    write_labels(names, atlas, transposed(labels), regions.grey_volumes())
    return labels
