"""What is learned from a training set before any SVM sees a modality: confound slopes, centre and scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidsclf.learning.confounds import ConfoundFit
from bidsclf.learning.linear_model import standardised

_FEWEST_OF_CLASS = 3


@dataclass(frozen=True)
class Moments:
    """Each column's count, mean and sum of squares about the mean, ignoring NaN. An empty column has mean 0."""

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        known = ~np.isnan(values)
        count = known.sum(axis=0)
        mean = np.where(known, values, 0).sum(axis=0) / np.maximum(count, 1)
        return cls(count, mean, (np.where(known, values - mean, 0) ** 2).sum(axis=0))

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(self.squares / np.maximum(self.count, 1))

    @property
    def variance_of_mean(self) -> np.ndarray:
        return self.squares / np.maximum(self.count * (self.count - 1), 1)


@dataclass(frozen=True)
class Scaling:
    """Z-scoring, about a centre that favours neither class. A feature that cannot be used has an infinite scale."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def on(cls, values: np.ndarray, labels: np.ndarray) -> Self:
        """Fit on training `values` (people, features), where NaN is missing."""
        everyone, positive, negative = Moments.of(values), Moments.of(values[labels]), Moments.of(values[~labels])
        # Where only one class was measured, having a value would be the whole of the signal.
        measured = (np.minimum(positive.count, negative.count) >= _FEWEST_OF_CLASS) | (everyone.count == len(values))
        usable = measured & (everyone.deviation > 1e-10 * np.abs(everyone.mean))
        scale = np.where(usable, everyone.deviation, np.inf)
        to_midpoint = (positive.mean + negative.mean) / 2 - everyone.mean
        return cls(np.where(usable, everyone.mean + _signal_share(positive, negative, scale) * to_midpoint, 0), scale)

    @property
    def usable(self) -> int:
        """How many features vary, which is also the mean diagonal of their linear kernel."""
        return int(np.isfinite(self.scale).sum())

    def apply(self, values: np.ndarray) -> np.ndarray:
        return standardised(values, self.centre, self.scale)


def confound_slopes(values: np.ndarray, confounds: np.ndarray) -> np.ndarray:
    """Slopes (confounds, features), each from the reference people who have that feature."""
    slopes = np.zeros((confounds.shape[1], values.shape[1]))
    known = ~np.isnan(values)
    alike: dict[bytes, list[int]] = {}
    for column in range(values.shape[1] if confounds.size else 0):
        alike.setdefault(known[:, column].tobytes(), []).append(column)
    for columns in alike.values():
        rows = known[:, columns[0]]
        if rows.any():
            slopes[:, columns] = ConfoundFit.on(confounds[rows]).projector @ values[np.ix_(rows, columns)]
    return slopes


def t_statistics(values: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Student's two-sample t of each column, positive minus negative, and its degrees of freedom."""
    positive, negative = Moments.of(values[labels]), Moments.of(values[~labels])
    freedom = np.maximum(positive.count + negative.count - 2, 1)
    sizes = 1 / np.maximum(positive.count, 1) + 1 / np.maximum(negative.count, 1)
    gap = positive.mean - negative.mean
    error = np.maximum(np.sqrt((positive.squares + negative.squares) / freedom * sizes), 1e-12 * np.abs(gap))
    differs = (np.minimum(positive.count, negative.count) > 0) & (np.abs(gap) > 1e-12 * np.abs(negative.mean))
    return np.divide(gap, error, out=np.zeros(len(gap)), where=differs), freedom


def _signal_share(positive: Moments, negative: Moments, scale: np.ndarray) -> float:
    """How much of the distance between the classes' means is more than chance.

    A missing value is placed at the centre. The plain mean leans to the class that was measured more often. The
    midpoint of the classes leans to the other, whose mean is the noisier. Going this share of the way cancels both.
    """
    distance = np.sum(((positive.mean - negative.mean) / scale) ** 2)
    chance = np.sum((positive.variance_of_mean + negative.variance_of_mean) / scale**2)
    return float(1 - chance / distance) if distance > chance else 0.0
