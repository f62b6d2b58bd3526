"""How grey matter grows with the head: less than in proportion, so plain division makes small heads look healthy."""

import numpy as np

_LEAST_SIZE_SPREAD = 0.01
_PLAUSIBLE_EXPONENTS = (0.5, 1.0)


def tiv_exponent(totals: np.ndarray, tiv_factors: np.ndarray, labels: np.ndarray) -> float:
    """The power of TIV that the training people's uncorrected total grey matter follows within their groups.

    `tiv_factors` is a constant over each TIV. People whose total is not positive, NaN included, have no say.
    """
    known = totals > 0
    sizes, groups = -np.log(tiv_factors[known]), labels[known]
    for group in np.unique(groups):
        sizes[groups == group] -= sizes[groups == group].mean()
    if sizes @ sizes <= len(sizes) * _LEAST_SIZE_SPREAD**2:
        return 1.0
    return float(np.clip(sizes @ np.log(totals[known]) / (sizes @ sizes), *_PLAUSIBLE_EXPONENTS))


def at_exponent(divided: np.ndarray, tiv_factors: np.ndarray, exponent: float) -> np.ndarray:
    """Volumes (people, regions) that were corrected by the plain factors, corrected by their power instead."""
    return divided * tiv_factors[:, np.newaxis] ** (exponent - 1)
