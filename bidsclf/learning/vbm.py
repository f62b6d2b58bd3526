"""A two-sample t-test with covariates at every voxel, and the null distribution of its maximum.

Values come as (voxels, people) blocks. A positive t means more in the positive group.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainccinv

from bidsclf.runtime.compiled import fast_kernel

_NEGLIGIBLE = 1e-7
_VOXELS_PER_PRODUCT = 512
_PERMUTATIONS_PER_PRODUCT = 1024


@dataclass(frozen=True, eq=False)
class Design:
    """The linear model, as orthonormal rows over people."""

    nuisance: np.ndarray
    """(terms, people): the intercept first, then what the covariates span."""
    effect: np.ndarray
    """(people,): what the covariates leave of the group difference; zero when they leave nothing."""
    share_explained: float
    """How much of the group labels' variance the covariates explain."""

    @property
    def dof(self) -> int:
        return self.nuisance.shape[1] - len(self.nuisance) - 1

    @property
    def is_testable(self) -> bool:
        return self.dof > 0 and bool(self.effect.any())


def two_sample_design(is_positive: np.ndarray, covariates: np.ndarray) -> Design:
    """`covariates` is (people, columns). A missing value takes its column's mean among these people."""
    n_people = len(is_positive)
    known = ~np.isnan(covariates)
    means = np.where(known, covariates, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, covariates - means, 0)
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > _NEGLIGIBLE * np.abs(means)
    directions, strengths, _ = np.linalg.svd(centred[:, varies] / lengths[varies], full_matrices=False)
    nuisance = np.vstack([np.full(n_people, n_people**-0.5), directions.T[strengths > _NEGLIGIBLE]])

    group = is_positive - np.mean(is_positive)
    effect = group - nuisance.T @ (nuisance @ group)
    left, whole = np.linalg.norm(effect), np.linalg.norm(group)
    if left <= _NEGLIGIBLE * whole:
        return Design(nuisance, np.zeros(n_people), 1.0)
    return Design(nuisance, effect / left, float(1 - (left / whole) ** 2))


def t_from_correlation(correlation: np.ndarray, dof: int | np.ndarray) -> np.ndarray:
    """The t statistic of a partial correlation; finite even where the fit is perfect."""
    return correlation * np.sqrt(dof / np.maximum(1 - correlation**2, _NEGLIGIBLE))


def unit_residuals(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What the orthonormal rows of `basis` leave of each voxel, scaled to length 1; zero where nothing is left."""
    return _unit_residuals(np.ascontiguousarray(values, np.float32), np.ascontiguousarray(basis))


def draw_orders(n_people: int, n_permutations: int, seed: int) -> np.ndarray:
    """(permutations, people): seeded shuffles, the same for every block of voxels."""
    return np.random.default_rng(seed).permuted(np.tile(np.arange(n_people), (n_permutations, 1)), axis=1)


def permuted_t(values: np.ndarray, design: Design, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's t, and the largest |t| over these voxels under each Freedman-Lane permutation.

    One product gives every permutation's numerator. The denominator needs a product per covariate, so it is worked
    out only for the few voxels whose numerator is large enough to matter.
    """
    residuals = unit_residuals(values, design.nuisance)
    effect, covariates = design.effect.astype(np.float32), design.nuisance[1:].astype(np.float32)
    least_left = np.float32(_least_variance_left(design))
    largest = np.zeros(len(orders), np.float32)
    for first in range(0, len(orders), _PERMUTATIONS_PER_PRODUCT):
        some = slice(first, first + _PERMUTATIONS_PER_PRODUCT)
        effects = np.ascontiguousarray(effect[orders[some]].T)
        shuffled = np.ascontiguousarray(covariates[:, orders[some]].swapaxes(0, 1))
        for start in range(0, len(residuals), _VOXELS_PER_PRODUCT):
            block = residuals[start : start + _VOXELS_PER_PRODUCT]
            _raise_largest(largest[some], block @ effects, block, shuffled, least_left)
    return (
        t_from_correlation((residuals @ effect).astype(float), design.dof),
        t_from_correlation(np.sqrt(largest, dtype=float), design.dof),
    )


def family_wise_p(t: np.ndarray, null_maxima: np.ndarray) -> np.ndarray:
    """The two-sided corrected p of each t; the data as observed count as one more permutation."""
    # A permutation that reproduces the observed groups must count, whichever way it was rounded.
    smaller = np.searchsorted(np.sort(null_maxima), np.abs(t) * (1 - 1e-5))
    return (len(null_maxima) - smaller + 1) / (len(null_maxima) + 1)


def critical_t(null_maxima: np.ndarray, alpha: float) -> float:
    """The |t| above which the corrected p is below `alpha`."""
    p_of_passing = np.arange(1, len(null_maxima) + 1) / (len(null_maxima) + 1)
    return float(np.sort(null_maxima)[-np.count_nonzero(p_of_passing < alpha)])


def _least_variance_left(design: Design) -> float:
    """A floor on the share of a shuffled residual that the covariates fail to explain.

    It allows for a chance fit of one in 100,000, on top of an outlier landing on the person of highest leverage.
    """
    covariates = design.nuisance[1:]
    if not len(covariates):
        return 1.0
    chance_fit = betainccinv(len(covariates) / 2, (design.dof + 1) / 2, 1e-5)
    leverage = (design.nuisance**2).sum(axis=0).max()
    return float(np.clip((1 - chance_fit) * (1 - leverage), 0, 0.5))


@fast_kernel
def _unit_residuals(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    n_voxels, n_people = values.shape
    residuals = np.empty((n_voxels, n_people), np.float32)
    row = np.empty(n_people)
    for voxel in range(n_voxels):
        before = 0.0
        for person in range(n_people):
            row[person] = values[voxel, person]
            before += row[person] * row[person]
        for term in range(len(basis)):
            fit = 0.0
            for person in range(n_people):
                fit += row[person] * basis[term, person]
            for person in range(n_people):
                row[person] -= fit * basis[term, person]
        after = 0.0
        for person in range(n_people):
            after += row[person] * row[person]
        scale = 1 / np.sqrt(after) if after > _NEGLIGIBLE**2 * before else 0.0
        for person in range(n_people):
            residuals[voxel, person] = row[person] * scale
    return residuals


@fast_kernel
def _raise_largest(
    largest: np.ndarray, numerators: np.ndarray, residuals: np.ndarray, covariates: np.ndarray, least_left: float
) -> None:
    """Update each permutation's largest squared partial correlation with a block of voxels."""
    n_permutations, n_covariates, n_people = covariates.shape
    for voxel in range(len(residuals)):
        for start in range(0, n_permutations, 64):
            squares, records = numerators[voxel, start : start + 64], largest[start : start + 64]
            contenders = 0
            for index in range(len(squares)):  # free of branches, so that it vectorises
                contenders += squares[index] * squares[index] > least_left * records[index]
            if not contenders:
                continue
            for index in range(len(squares)):
                square = squares[index] * squares[index]
                if square <= least_left * records[index]:
                    continue
                left = np.float32(1)
                for term in range(n_covariates):
                    fit = np.float32(0)
                    for person in range(n_people):
                        fit += residuals[voxel, person] * covariates[start + index, term, person]
                    left -= fit * fit
                records[index] = max(records[index], square / max(left, square, np.float32(_NEGLIGIBLE)))
