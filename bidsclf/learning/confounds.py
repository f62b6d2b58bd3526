"""Removal of the linear effect of age, sex or any other column, fitted on the training set's controls."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class ConfoundFit:
    """A regression on the confounds of some reference people, ready for any number of features.

    The cleaned features of people with confounds `c` are `x - fit.design(c) @ (fit.projector @ reference_x)`. That is
    linear in the people, so it can as well be applied to a Gram matrix. The reference people keep their mean.
    """

    centre: np.ndarray
    projector: np.ndarray

    @classmethod
    def on(cls, confounds: np.ndarray) -> Self:
        """Fit on the reference people's `confounds` (people, columns). A constant column has no effect."""
        known = ~np.isnan(confounds)
        centre = np.nansum(confounds, axis=0) / np.maximum(known.sum(axis=0), 1)
        design = centred(confounds, centre)
        varies = np.linalg.norm(design, axis=0) > 1e-9 * np.abs(centre)
        # Of the many slopes that fit a set of 0/1 columns, this scale picks those that leave an unseen category alone.
        size = np.sqrt(np.nansum(confounds**2, axis=0))
        scale = np.divide(1, size, out=np.zeros_like(size), where=varies)
        return cls(centre, scale[:, None] * np.linalg.pinv(design * scale, rtol=1e-8))

    def design(self, confounds: np.ndarray) -> np.ndarray:
        """Anyone's confounds (people, columns), centred as the reference people's were."""
        return centred(confounds, self.centre)


def centred(confounds: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Confounds minus their centre. An unknown value counts as the centre, so nothing is removed for it."""
    return np.nan_to_num(confounds - centre)
