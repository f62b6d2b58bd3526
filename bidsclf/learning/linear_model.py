"""A trained linear multi-kernel model as plain arrays. It holds nothing of any one person."""

from dataclasses import dataclass

import numpy as np

from bidsclf.learning.confounds import centred


@dataclass(frozen=True)
class LinearModel:
    """Scores `values` (people, features) with NaN for what is missing, given `confounds` (people, columns)."""

    modality: np.ndarray
    """For each feature, the place of its modality."""
    kernel_weights: np.ndarray
    confound_centre: np.ndarray
    confound_slopes: np.ndarray
    """(confounds, features): what is taken off each feature."""
    confound_echo: np.ndarray
    """For each confound, what is taken off the margin to undo the error of those slopes."""
    centre: np.ndarray
    scale: np.ndarray
    """Infinite for a feature that was constant or unusable in training."""
    weights: np.ndarray
    stand_ins: np.ndarray
    """(modalities, features): added to the weights of someone who lacks that modality, to predict its part."""
    intercept: np.ndarray

    def margins(self, values: np.ndarray, confounds: np.ndarray) -> np.ndarray:
        """Positive for the positive group; NaN for someone who has no modality that the model uses."""
        echo = centred(confounds, self.confound_centre) @ self.confound_echo
        margins = self.contributions(values, confounds).sum(axis=1) + self.intercept - echo
        return np.where(self._present(values).any(axis=1), margins, np.nan)

    def contributions(self, values: np.ndarray, confounds: np.ndarray) -> np.ndarray:
        """What each feature adds to each person's margin, relative to a value that favours neither group."""
        cleaned = values - centred(confounds, self.confound_centre) @ self.confound_slopes
        weights = self.weights + ~self._present(values) @ self.stand_ins
        return weights * standardised(cleaned, self.centre, self.scale)

    def _present(self, values: np.ndarray) -> np.ndarray:
        """Which modalities each person has a usable value of."""
        members = self.modality[:, None] == np.arange(len(self.kernel_weights))
        return (~np.isnan(values) & np.isfinite(self.scale)) @ members


def standardised(values: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Scaled distances from the centre, where a missing value lies at the centre."""
    return np.where(np.isnan(values), 0, (values - centre) / scale)
