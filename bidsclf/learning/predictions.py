"""The margins that one model gave to people it was not trained on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Predictions:
    """`labels` has one boolean for each person. The other arrays have one item for each margin, fold after fold."""

    labels: np.ndarray
    person: np.ndarray
    repeat: np.ndarray
    fold: np.ndarray
    margin: np.ndarray
    cross_validated: bool = False
    """Whether the people tested also trained the other folds' models."""

    @classmethod
    def single(cls, labels: np.ndarray, margins: np.ndarray) -> Self:
        """One margin for each person from one model, as in an external test."""
        zeros = np.zeros(len(labels), int)
        return cls(np.asarray(labels, bool), np.arange(len(labels)), zeros, zeros, np.asarray(margins)).answered()

    def answered(self) -> Self:
        """Only the margins that are numbers: a model has no answer for a person who lacks its data."""
        return self.where(~np.isnan(self.margin)) if np.isnan(self.margin).any() else self

    def where(self, kept: np.ndarray) -> Self:
        """Only the margins marked in `kept`."""
        person, repeat, fold, margin = (each[kept] for each in (self.person, self.repeat, self.fold, self.margin))
        return replace(self, person=person, repeat=repeat, fold=fold, margin=margin)

    def pooled(self) -> Self:
        """The same margins with each repeat as one fold, for when one threshold has to serve them all."""
        return replace(self, fold=np.zeros_like(self.fold))

    @property
    def truth(self) -> np.ndarray:
        """The label behind each margin."""
        return self.labels[self.person]

    @property
    def scored(self) -> np.ndarray:
        """Whether each person has any margin."""
        return np.bincount(self.person, minlength=len(self.labels)) > 0

    @property
    def group_sizes(self) -> tuple[int, int]:
        """How many positive and how many negative people have a margin."""
        return int(np.count_nonzero(self.scored & self.labels)), int(np.count_nonzero(self.scored & ~self.labels))

    @property
    def fold_edges(self) -> np.ndarray:
        """Where each fold's margins begin, and where the last one's end."""
        changes = np.flatnonzero((np.diff(self.repeat) != 0) | (np.diff(self.fold) != 0)) + 1
        return np.concatenate([[0], changes, [len(self.margin)]])

    def person_means(self, values: np.ndarray | None = None) -> np.ndarray:
        """Each person's mean margin, or mean of other `values` by margin, ignoring NaN; NaN for those with none."""
        values = self.margin if values is None else values
        known = ~np.isnan(values)
        counts = np.bincount(self.person[known], minlength=len(self.labels))
        sums = np.bincount(self.person[known], values[known], minlength=len(self.labels))
        return sums / np.where(counts > 0, counts, np.nan)
