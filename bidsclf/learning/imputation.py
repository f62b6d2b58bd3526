"""A missing modality, predicted from a person's other modalities by ridge regression. No label is used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_RIDGE = 5.0  # with every modality scaled to a total variance of 1, this is worth five people


@dataclass(frozen=True)
class Imputer:
    """Learns from the training people's `z_scores`, which are 0 where `present` (people, modalities) is false.

    There is no intercept, so a person whose other modalities favour neither class gets values that favour neither.
    """

    z_scores: Sequence[np.ndarray]
    present: np.ndarray

    def fill(self, z_scores: Sequence[np.ndarray], present: np.ndarray) -> list[np.ndarray]:
        """Anyone's z-scores, with the modalities that they lack filled in."""
        filled = list(z_scores)
        for place in np.flatnonzero(~present.all(axis=0)).tolist():
            lacking, (mixing, known) = ~present[:, place], self._regression(place)
            filled[place] = filled[place].copy()
            filled[place][lacking] = np.hstack([each[lacking] for each in z_scores]) @ mixing @ known
        return filled

    def stand_in(self, place: int, weights: np.ndarray) -> np.ndarray:
        """Weights on all features that give what `weights` would give on the filled modality."""
        mixing, known = self._regression(place)
        return mixing @ (known @ weights)

    def _regression(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients as two factors, (all features, people) and (people, own features), each of modest size."""
        having, sizes = self.present[:, place], [each.shape[1] for each in self.z_scores]
        # A category that only a tested person has is a column of zeros here, and must not change the model.
        varying = np.maximum([np.count_nonzero(each.any(axis=0)) for each in self.z_scores], 1)
        scales = np.repeat((np.arange(len(sizes)) != place) / np.sqrt(varying), sizes)
        others = np.hstack([each[having] for each in self.z_scores]) * scales
        people, features = others.shape
        if people < features:
            mixing = np.linalg.solve(others @ others.T + _RIDGE * np.eye(people), others).T
        else:
            mixing = np.linalg.solve(others.T @ others + _RIDGE * np.eye(features), others.T)
        return scales[:, None] * mixing, self.z_scores[place][having]
