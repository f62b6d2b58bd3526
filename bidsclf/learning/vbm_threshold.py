"""The family-wise threshold of a smooth t map without permutations (Worsley et al. 1996)."""

from itertools import combinations

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, stdtr, stdtrit

_ROUGHNESS_OF_A_RESEL = 4 * np.log(2)


def fwhm_from_correlation(neighbour_correlation: np.ndarray) -> np.ndarray:
    """The smoothness, in voxels, of a Gaussian field whose neighbouring voxels correlate this much."""
    return np.sqrt(-2 * np.log(2) / np.log(np.clip(neighbour_correlation, 1e-6, 1 - 1e-6)))


def resel_counts(mask: np.ndarray, fwhm_voxels: np.ndarray) -> np.ndarray:
    """The Euler characteristic, diameter, half surface and volume of a 3D mask, in units of the smoothness."""
    cells: dict[tuple[int, ...], np.ndarray] = {(): mask}
    for dimensions in (1, 2, 3):
        for axes in combinations(range(3), dimensions):
            smaller = cells[axes[:-1]].swapaxes(0, axes[-1])
            cells[axes] = (smaller[1:] & smaller[:-1]).swapaxes(0, axes[-1])
    counts = {axes: np.count_nonzero(present) for axes, present in cells.items()}
    resels = np.zeros(4)
    for axes in counts:
        net = sum((-1) ** (len(more) - len(axes)) * n for more, n in counts.items() if set(axes) <= set(more))
        resels[len(axes)] += net / np.prod(fwhm_voxels[list(axes)])
    return resels


def expected_peaks(t: float, dof: int, resels: np.ndarray) -> float:
    """The expected Euler characteristic of the part of a null t map that lies above `t`."""
    tail = (1 + t**2 / dof) ** (-(dof - 1) / 2)
    gamma_ratio = np.exp(gammaln((dof + 1) / 2) - gammaln(dof / 2)) / np.sqrt(dof / 2)
    shapes = np.array([1, gamma_ratio * t, (dof - 1) / dof * t**2 - 1])
    dimensions = np.arange(1, 4)
    densities = _ROUGHNESS_OF_A_RESEL ** (dimensions / 2) / (2 * np.pi) ** ((dimensions + 1) / 2) * shapes * tail
    return float(resels @ [stdtr(dof, -t), *densities])


def family_wise_threshold(mask: np.ndarray, fwhm_voxels: np.ndarray, dof: int, alpha: float) -> float:
    """The |t| that a two-sided test must pass: the lower of the random-field and Bonferroni thresholds."""
    one_tail = alpha / 2
    bonferroni = -float(stdtrit(dof, one_tail / np.count_nonzero(mask)))
    uncorrected = -float(stdtrit(dof, one_tail))
    # A mask full of tunnels has negative low-order counts, which must not lower the threshold.
    resels = np.maximum(resel_counts(mask, fwhm_voxels), [1, 0, 0, 0])

    def excess(t: float) -> float:
        return expected_peaks(t, dof, resels) - one_tail

    if excess(bonferroni) >= 0 or excess(uncorrected) <= 0:
        return bonferroni
    return float(brentq(excess, uncorrected, bonferroni))
