"""What the training people's values were like, kept as means and spreads that are no one person's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidsclf.learning.scaling import Moments

FEWEST_PEOPLE = 5
"""Fewer people's mean and spread would come close to telling their values."""
_FEWEST_FOR_AGE = 8
_FEWEST_FOR_SHIFT, _FEWEST_FOR_SPREAD = 3, 10
_SPREAD_RATIO = 2.5
_IQR_PER_SD = 1.349


@dataclass(frozen=True)
class Norms:
    """One item for each feature; NaN where too few people had it. Group rows are the controls, then the others."""

    mean: np.ndarray
    sd: np.ndarray
    group_means: np.ndarray
    group_sds: np.ndarray
    # The controls' regression on age.
    people: np.ndarray
    age_mean: np.ndarray
    age_sd: np.ndarray
    level: np.ndarray
    slope: np.ndarray
    residual_sd: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, labels: np.ndarray, ages: np.ndarray) -> Self:
        """`values` is (people, features) with NaN for what is missing; the controls' label is false."""
        groups = np.array([_moments(values[labels == label]) for label in (False, True)])
        controls = values[~labels] + 0 * ages[~labels, None]
        their_ages = ages[~labels, None] + 0 * controls
        people = np.count_nonzero(~np.isnan(controls), axis=0)
        (age_mean, age_sd), (level, _) = _moments(their_ages), _moments(controls)
        age_sd = np.where((age_sd > 0) & (people >= _FEWEST_FOR_AGE), age_sd, np.nan)
        slope = np.nansum((their_ages - age_mean) * (controls - level), axis=0) / ((people - 1) * age_sd**2)
        residuals = controls - level - slope * (their_ages - age_mean)
        residual_sd = np.sqrt(np.nansum(residuals**2, axis=0) / np.maximum(people - 2, 1))
        return cls(*_moments(values), groups[:, 0], groups[:, 1], people, age_mean, age_sd, level, slope, residual_sd)

    def z_scores(self, values: np.ndarray) -> np.ndarray:
        """Against all training people."""
        return _ratio(values - self.mean, self.sd)

    def against_controls(self, values: np.ndarray, age: float) -> tuple[np.ndarray, np.ndarray]:
        """What controls of that age have, or all controls where age cannot be used, and a person's z scores.

        The spread grows with the distance from the controls' ages, where the regression knows less.
        """
        offset = age - self.age_mean
        leverage = (1 + (offset / self.age_sd) ** 2) / np.maximum(self.people - 1, 1)
        by_age = ~np.isnan(leverage)
        expected = np.where(by_age, self.level + self.slope * offset, self.group_means[0])
        return expected, _ratio(
            values - expected, np.where(by_age, self.residual_sd * np.sqrt(1 + leverage), self.group_sds[0])
        )

    def is_unlike(self, feature: int, values: np.ndarray) -> bool:
        """Whether a new cohort's column lies or spreads as no mixture of the two training groups would."""
        values, sd = values[~np.isnan(values)], self.sd[feature]
        if len(values) < _FEWEST_FOR_SHIFT or not sd > 0:
            return False
        means = np.append(self.group_means[:, feature], self.mean[feature])
        low, middle, high = np.percentile(values, [25, 50, 75])
        beyond = max(np.nanmin(means) - middle, middle - np.nanmax(means))
        if beyond > sd * (1 + 3 / np.sqrt(len(values))):
            return True
        if len(np.unique(values)) < _FEWEST_FOR_SPREAD:
            return False
        narrowest = np.nanmin(np.append(self.group_sds[:, feature], sd))
        ratio = _SPREAD_RATIO * (1 + 2 / np.sqrt(len(values)))
        return bool((high - low) / _IQR_PER_SD > ratio * sd or values.std() < narrowest / ratio)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moments = Moments.of(values)
    enough = moments.count >= FEWEST_PEOPLE
    mean, sd = np.where(enough, [moments.mean, np.sqrt(moments.variance_of_mean * moments.count)], np.nan)
    return mean, np.where(sd < 1e-9 * np.abs(mean), 0.0, sd)


def _ratio(differences: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return differences / np.where(spread > 0, spread, np.nan)
