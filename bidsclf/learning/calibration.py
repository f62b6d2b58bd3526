"""From margins to probabilities, by a logistic curve fitted on out-of-fold margins (Platt 1999)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidsclf.learning.scores import share_interval

# A model that ranks no better than chance gives everyone the prevalence, in the order of their margins.
_LEAST_SLOPE = 1e-3
_NEWTON_STEPS = 100


@dataclass(frozen=True)
class Calibration:
    """The log odds of the positive group are `slope * margin + intercept` where the groups are of equal size."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, margins: np.ndarray, labels: np.ndarray) -> Self:
        """`margins` is (repeats, people), with NaN for none. Repeats add no people, so they add no certainty."""
        known = ~np.isnan(margins)
        truth = np.broadcast_to(labels, margins.shape)[known]
        people = [np.count_nonzero(known.any(axis=0) & (labels == label)) for label in (False, True)]
        if not all(people) or np.ptp(margins[known]) == 0:
            return cls(_LEAST_SLOPE, 0.0)
        # Platt's targets stop short of 0 and 1, which keeps the slope finite when the groups do not overlap.
        doubt = 1 / (2 / (1 / people[0] + 1 / people[1]) + 2)
        targets = np.where(truth, 1 - doubt, doubt)
        weights = np.where(truth, 0.5 / truth.sum(), 0.5 / (~truth).sum())
        centre, scale = weights @ margins[known], margins[known].std()
        slope, intercept = _logistic_fit((margins[known] - centre) / scale, targets, weights)
        if slope < _LEAST_SLOPE:
            slope, intercept = _LEAST_SLOPE, 0.0
        return cls(float(slope / scale), float(intercept - slope * centre / scale))

    def probabilities(self, margins: np.ndarray, prevalence: float) -> np.ndarray:
        return _logistic(self.slope * margins + self.intercept + np.log(prevalence / (1 - prevalence)))


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))


def _logistic_fit(values: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Slope and intercept by Newton's method, with steps halved until they help."""
    design = np.column_stack([values, np.ones(len(values))])

    def loss(line: np.ndarray) -> float:
        return weights @ (np.logaddexp(0, design @ line) - targets * (design @ line))

    line = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        fitted = _logistic(design @ line)
        curvature = design.T * (weights * fitted * (1 - fitted)) @ design
        step = np.linalg.lstsq(curvature, design.T @ (weights * (targets - fitted)))[0]
        while loss(line + step) > loss(line) and np.abs(step).max() > 1e-10:
            step /= 2
        line += step
        if np.abs(step).max() <= 1e-10:
            break
    return line


def brier_score(probabilities: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean((probabilities - labels) ** 2))


def reliability(probabilities: np.ndarray, labels: np.ndarray) -> list[dict[str, float]]:
    """People in bins of rising probability: the mean probability, and the positive share with Wilson's interval."""
    rows = []
    for members in np.array_split(np.argsort(probabilities), np.clip(len(labels) // 10, 2, 10)):
        size, share, predicted = len(members), labels[members].mean(), probabilities[members].mean()
        low, high = share_interval(share, size)
        rows.append({"people": size, "predicted": predicted, "observed": share, "ci_low": low, "ci_high": high})
    return rows
