"""Estimate the bias field together with the brightness of each pure tissue."""

from dataclasses import dataclass

import numpy as np

from bidsclf.imaging.bias import BiasBasis
from bidsclf.imaging.filters import smooth
from bidsclf.imaging.template import Priors
from bidsclf.imaging.volume import Grid, Volume

# Early rounds allow only the broadest waves, so that the field cannot settle on a wrong labelling.
_STIFFNESS_BY_ROUND = (100, 30, 10, 3, 1, 1, 1, 1)
_FLAT_PERCENT = 35
_TINY = 1e-12
GM_WEIGHT = 0.5
_WIDTH = 0.25
_OTHER = 0.1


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
    """Fit to every `sample_steps`-th voxel of the scan, which is where `priors` lie."""
    steps = sample_steps(scan.grid)
    sample = scan.every(steps)
    blurred = scan.like(smooth(scan.data, 0.6 / scan.grid.spacing))
    chosen = (priors.depth > 2) & (sample.data > 0) & (priors.nuclei < 0.2)
    if chosen.sum() < 100:
        chosen[:] = True
    values = np.maximum(blurred.every(steps).data[chosen], 1e-3)
    steepness = _steepness(blurred, steps)[chosen] / smooth(sample.data * chosen, 6)[chosen] * smooth(chosen, 6)[chosen]
    # Only flat places hold pure tissue; a slope is a mixture.
    flat = np.exp(-((steepness / (np.percentile(steepness, _FLAT_PERCENT) + 1e-6)) ** 2)) + np.float32(1e-6)
    gm, wm = priors.gm[chosen], priors.wm[chosen]
    prior = np.stack([np.maximum(1 - gm - wm, 0), gm, wm]) + np.float32(0.02)
    basis = BiasBasis(sample.grid)

    def on_grid(per_voxel: np.ndarray) -> np.ndarray:
        spread = np.zeros(chosen.shape, np.float32)
        spread[chosen] = per_voxel
        return spread

    inner = priors.depth[chosen] >= np.percentile(priors.depth[chosen], 40)
    belief = prior**4 / (prior**4).sum(axis=0)
    corrected = values
    for stiffness in _STIFFNESS_BY_ROUND:
        grey, white = _peak(corrected, belief[1] * flat), _peak(corrected, belief[2] * flat)
        weights = flat * belief[1:] * np.array([[GM_WEIGHT], [1]], np.float32)
        expected = weights[0] * np.float32(np.log(grey / white)) / (weights.sum(axis=0) + _TINY)
        coefficients = basis.fit(on_grid(np.log(values) - expected), on_grid(weights.sum(axis=0)), stiffness)
        corrected = values / basis.field(coefficients)[chosen]
        grey, white = _peak(corrected, belief[1] * flat), _peak(corrected, belief[2] * flat)
        csf = _csf_level(corrected[inner], grey)
        belief = _posterior(corrected, prior, np.array([csf, grey, white], np.float32))
    coefficients[0, 0, 0] += np.log(white)
    return IntensityModel(Levels(csf / white, grey / white), basis, coefficients)


def _steepness(volume: Volume, steps: np.ndarray) -> np.ndarray:
    """The gradient's length per millimetre at every n-th voxel."""
    kept = [np.arange(0, size, step) for size, step in zip(volume.data.shape, steps, strict=True)]
    squares = np.zeros([len(indices) for indices in kept], np.float32)
    for axis, spacing in enumerate(volume.grid.spacing):
        lines = volume.data[tuple(slice(None, None, 1 if other == axis else steps[other]) for other in range(3))]
        rise = lines.take(kept[axis] + 1, axis, mode="clip") - lines.take(kept[axis] - 1, axis, mode="clip")
        squares += (rise / np.float32(2 * spacing)) ** 2
    return np.sqrt(squares)


def _peak(values: np.ndarray, weights: np.ndarray) -> float:
    return max(float(weights @ values / (weights.sum() + _TINY)), 1e-3)


def _posterior(values: np.ndarray, prior: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each class's probability. They share one width, so that none can swallow the mixtures beside it."""
    width = _WIDTH * max(abs(means[2] - means[1]), 0.05 * means[2])
    density = prior * np.exp(-0.5 * np.minimum(((values - means[:, None]) / width) ** 2, 60))
    # The constant is a class for mixtures, vessels and lesions, which then have no say.
    return density / (density.sum(axis=0) + _OTHER)


def _csf_level(values: np.ndarray, grey: float) -> float:
    """The darkest plateau: young brains have too little pure CSF for a mixture to find."""
    darkest = np.percentile(values, 0.1)
    return float(np.median(values[values <= darkest + 0.2 * abs(grey - darkest)]))
