"""The template as a head of pure tissues, from which grey matter can be taken away."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bidsclf.imaging.filters import smooth
from bidsclf.imaging.volume import Volume
from bidsclf.templates.bundled import load_cerebra, load_template

OUTSIDE, GM, WM, CSF = range(4)
MEDIAL_TEMPORAL = ("hippocampus", "parahippocampal", "entorhinal", "amygdala")

_BRIGHT_NUCLEI = ("thalamus", "putamen", "pallidum", "caudate", "accumbens")
_T1_SIGNAL = np.array([0, 0.62, 0.90, 0.20], np.float32)
_T1_NUCLEI = 0.70
_TEMPLATE_AIR = 0.12


@dataclass(frozen=True)
class Phantom:
    """Tissue codes at 1 mm in template space, and the T1w signal that they give."""

    tissues: Volume
    t1w: Volume


def regions_named(*words: str) -> list[int]:
    """CerebrA's codes, on both sides, for the regions whose names hold one of `words`."""
    return [region.index for region in load_cerebra().regions if any(word in region.name for word in words)]


def make_phantom(atrophy: float, thinning: float) -> Phantom:
    """CSF replaces the share `atrophy` of each medial-temporal region's grey matter, and `thinning` of the others'."""
    healthy = _healthy()
    voxels, regions, order = _order_of_loss()
    lost = voxels[order < np.where(np.isin(regions, regions_named(*MEDIAL_TEMPORAL)), atrophy, thinning)]
    tissues, t1w = healthy.tissues.data.copy(), healthy.t1w.data.copy()
    tissues.flat[lost], t1w.flat[lost] = CSF, _T1_SIGNAL[CSF]
    return Phantom(healthy.tissues.like(tissues), healthy.t1w.like(t1w))


@cache
def _healthy() -> Phantom:
    template = load_template()
    gm, wm, csf = template.gm.data, template.wm.data, template.csf.data
    # An average of many brains smears each sulcus over its banks, so CSF is given the benefit of the doubt.
    tissues = np.where(csf > 0.3, CSF, np.where(gm > wm, GM, WM)).astype(np.uint8)
    labels = load_cerebra().labels.data
    nuclei = np.isin(labels, regions_named(*_BRIGHT_NUCLEI)) & (tissues != CSF)
    tissues[nuclei] = GM
    tissues[np.isin(labels, regions_named("brainstem")) & (tissues == GM)] = WM
    tissues[~template.intracranial.data] = OUTSIDE
    scalp = np.maximum(template.t1w.data - _TEMPLATE_AIR, 0)
    t1w = np.where(tissues == OUTSIDE, scalp, _T1_SIGNAL[tissues])
    t1w[nuclei] = _T1_NUCLEI
    return Phantom(template.gm.like(tissues), template.gm.like(t1w))


@cache
def _order_of_loss() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The atlas's grey voxels, their regions, and their turn from 0 to 1 within the region: nearest to CSF first."""
    tissues, labels = _healthy().tissues.data, load_cerebra().labels.data
    voxels = np.flatnonzero((tissues == GM) & (labels > 0))
    exposure = smooth(tissues == CSF, 1.5).flat[voxels] + 0.1 * smooth(tissues == CSF, 4).flat[voxels]
    voxels = voxels[np.lexsort((-exposure, labels.flat[voxels]))]
    regions = labels.flat[voxels]
    sizes = np.bincount(regions)
    return voxels, regions, (np.arange(len(voxels)) - (sizes.cumsum() - sizes)[regions] + 0.5) / sizes[regions]
