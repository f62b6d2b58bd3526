"""Whether two groups differ in something other than what is being classified."""

import numpy as np
from scipy.special import chdtrc, stdtr

from bidsclf.learning.scaling import t_statistics


def mean_difference_p(values: np.ndarray, labels: np.ndarray) -> float:
    """The two-sided p of a two-sample t-test, ignoring NaN."""
    [t], [freedom] = t_statistics(values[:, None], labels)
    return float(2 * stdtr(freedom, -abs(t)))


def category_difference_p(categories: np.ndarray, labels: np.ndarray) -> float:
    """The p of Pearson's chi-squared test that both groups fall into the categories alike."""
    kinds, codes = np.unique(categories, return_inverse=True)
    observed = np.array([np.bincount(codes[labels == side], minlength=len(kinds)) for side in (True, False)])
    if len(kinds) < 2 or not observed.sum(axis=1).all():
        return 1.0
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    return float(chdtrc(len(kinds) - 1, np.sum((observed - expected) ** 2 / expected)))
