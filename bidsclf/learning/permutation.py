"""A permutation test of a whole procedure: every choice that it makes is made again on shuffled labels."""

from dataclasses import dataclass

import numpy as np

from bidsclf.learning.scores import mean_score
from bidsclf.learning.validation import Learner, cross_validate, stratified_folds


@dataclass(frozen=True)
class NullStudy:
    """Labels are shuffled among people who share a code in `strata`."""

    learner: Learner
    model: str
    labels: np.ndarray
    strata: np.ndarray
    folds: int
    seed: int

    def __call__(self, shuffle: int) -> float:
        """The model's AUC in one round of cross-validation on the labels of shuffle number `shuffle`."""
        generator = np.random.default_rng([self.seed, shuffle, 1])
        labels = np.empty_like(self.labels)
        shuffled = np.lexsort((generator.random(len(labels)), self.strata))
        labels[np.argsort(self.strata, kind="stable")] = self.labels[shuffled]
        folds = stratified_folds(labels, self.folds, 1, int(generator.integers(2**32)))
        return mean_score(cross_validate(self.learner, folds, labels).held_out[self.model])


def p_value(observed: float, null_scores: np.ndarray) -> float:
    """The share of shuffles that do as well, counting the real labels as one. A shuffle with no model is at chance."""
    return float(
        (1 + np.count_nonzero(np.nan_to_num(null_scores, nan=0.5) >= observed - 1e-12)) / (1 + len(null_scores))
    )
