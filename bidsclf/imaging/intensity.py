"""Estimate the bias field together with the brightness of each pure tissue."""

from dataclasses import dataclass

import numpy as np

from bidsclf.errors import DataError
from bidsclf.imaging.bias import BiasBasis
from bidsclf.imaging.filters import smooth
from bidsclf.imaging.priors import Priors
from bidsclf.imaging.volume import Grid, Volume

# Early rounds allow only the broadest waves, so that the field cannot settle on a wrong labelling.
_STIFFNESS_BY_ROUND = (100, 10, 1, 1, 1, 1, 1)
_BLUR_MM = 0.6
_CORE_MM = 1.6
_INNER_MM = 10.0
_SURE_GREY = 0.75
_GREY_SAY = 0.04
# A class for mixtures, vessels and lesions, which then have no say.
_OTHER_DENSITY = 0.1
_MIN_SAMPLES = 50
_TINY = 1e-12


@dataclass(frozen=True)
class Levels:
    """The brightness of pure CSF and grey matter once the bias is removed, with white matter at 1."""

    csf: float
    gm: float


@dataclass(frozen=True, eq=False)
class IntensityModel:
    levels: Levels
    basis: BiasBasis
    coefficients: np.ndarray

    def corrected(self, scan: Volume) -> Volume:
        field = self.basis.field(self.coefficients, scan.grid)
        return scan.like(np.divide(scan.data, field, out=field))


def sample_steps(grid: Grid) -> np.ndarray:
    """Voxels about 2 mm apart are enough to fit the model."""
    return np.clip(np.round(2 / grid.spacing), 1, np.array(grid.shape) // 4).astype(int)


def fit_intensities(scan: Volume, priors: Priors) -> IntensityModel:
    """Fit to every `sample_steps`-th voxel of the scan, which is where `priors` lie.

    The field rests mostly on the core of the white matter. Thin blades and cortex are mixed with their neighbours, and
    a field fitted to them would flatten the contrast and hide atrophy.
    """
    steps = sample_steps(scan.grid)
    sample = scan.like(smooth(scan.data, _BLUR_MM / scan.grid.spacing)).every(steps)
    chosen = (priors.depth > 2) & (scan.every(steps).data > 0) & (priors.nuclei < 0.2)
    gm, wm, depth = priors.gm[chosen], priors.wm[chosen], priors.depth[chosen]
    sure_grey, inner = gm > _SURE_GREY, depth > _INNER_MM
    if min(sure_grey.sum(), inner.sum(), (wm > 0.5).sum()) < _MIN_SAMPLES:
        raise DataError("no brain was found in the image. Check that it is a T1w scan of a whole brain.")

    def on_grid(per_voxel: np.ndarray) -> np.ndarray:
        spread = np.zeros(chosen.shape, np.float32)
        spread[chosen] = per_voxel
        return spread

    basis = BiasBasis(sample.grid)
    prior = np.stack([np.maximum(1 - gm - wm, 0), gm, wm]) + np.float32(0.02)
    belief = prior**4 / (prior**4).sum(axis=0)
    corrected = values = np.maximum(sample.data[chosen], 1e-3)
    for stiffness in _STIFFNESS_BY_ROUND:
        grey_weight = _GREY_SAY * belief[1]
        white_weight = belief[2] * smooth(on_grid(belief[2]), _CORE_MM / sample.grid.spacing)[chosen] ** 6 + _TINY
        contrast = np.median(corrected[sure_grey]) / np.average(corrected, weights=white_weight)
        weight = grey_weight + white_weight
        log_ratio = np.log(values) - np.log(contrast) * grey_weight / weight
        coefficients = basis.fit(on_grid(log_ratio), on_grid(weight), stiffness)
        corrected = values / basis.field(coefficients)[chosen]
        grey = float(np.median(corrected[sure_grey]))
        levels = Levels(_csf_level(corrected[inner], grey), grey)
        belief = _posterior(corrected, prior, levels)
    return IntensityModel(levels, basis, coefficients)


def _posterior(values: np.ndarray, prior: np.ndarray, levels: Levels) -> np.ndarray:
    """Each tissue's probability. They share one width, so that none can swallow the mixtures beside it."""
    means = np.array([[levels.csf], [levels.gm], [1]], np.float32)
    width = 0.25 * max(abs(1 - levels.gm), 0.1)
    density = prior * np.exp(-0.5 * np.minimum(((values - means) / width) ** 2, 40))
    return density / (density.sum(axis=0) + _OTHER_DENSITY)


def _csf_level(values: np.ndarray, grey: float) -> float:
    """The darkest plateau: young brains have too little pure CSF for a mixture to find."""
    darkest = np.percentile(values, 0.1)
    return float(np.median(values[values <= darkest + 0.2 * abs(grey - darkest)]))
