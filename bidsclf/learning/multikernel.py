"""The multi-kernel SVM of Zhang et al. (2011): one SVM on a weighted sum of kernels, one for each modality."""

from dataclasses import dataclass

import numpy as np

from bidsclf.learning.multikernel_weights import WeightSearch, best_weights, floored
from bidsclf.learning.svm import TOLERANCE, Svm, solve_each
from bidsclf.learning.validation import deal

_PRIOR_PEOPLE = 3


@dataclass(frozen=True)
class KernelProblem:
    """A training set: `kernels` is (modalities, people, people)."""

    kernels: np.ndarray
    labels: np.ndarray
    costs: np.ndarray

    def train(self, weights: np.ndarray, tolerance: float = TOLERANCE) -> list[Svm]:
        """A machine for each row of `weights`, each started from the one before."""
        walk = _Walk(self, self.costs[None], tolerance)
        machines = []
        for row in weights:
            _, intercepts = walk.solve(row)
            machines.append(Svm(walk.coefficients[0].copy(), intercepts[0]))
        return machines

    def choose_weights(self, search: WeightSearch, seed: int, keep_all: bool = False) -> np.ndarray:
        """Search by cross-validation within these people. `keep_all` leaves no modality without weight."""
        modalities, people = len(self.kernels), len(self.labels)
        folds = min(search.folds, np.bincount(self.labels, minlength=2).min())
        if modalities == 1 or search.selection == "equal" or folds < 2:
            return np.full(modalities, 1 / modalities)
        numbers = deal(self.labels, folds, np.random.default_rng(seed))
        walk = _Walk(self, self.costs * (numbers != np.arange(folds)[:, None]), TOLERANCE)
        held_out = numbers, np.arange(people)

        def losses(candidates: np.ndarray) -> np.ndarray:
            candidates = floored(candidates) if keep_all else candidates
            margins = np.array([walk.solve(row)[0][held_out] for row in candidates])
            return search.losses(margins, self.labels, self.costs)

        weights = best_weights(losses, modalities, search)
        return floored(weights) if keep_all else weights


def mixed_margins(machine: Svm, weights: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    """Margins of new people from their `kernels` (modalities, new, training)."""
    return weights @ (kernels @ machine.coefficients) + machine.intercept


def pattern_balance(present: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Factors on the costs that give the classes the same odds among the people of each pattern of missing modalities.

    The pattern then says nothing about the class, so the SVM gains nothing by following it. These are overlap weights:
    the share of the other class among people like you, relative to its share overall. With complete data all are 1.
    """
    if present.all():
        return np.ones(len(labels))
    pattern = np.unique(present, axis=0, return_inverse=True)[1].ravel()
    overall = labels.mean()
    local = ((np.bincount(pattern, labels) + _PRIOR_PEOPLE * overall) / (np.bincount(pattern) + _PRIOR_PEOPLE))[pattern]
    return np.where(labels, (1 - local) / (1 - overall), local / overall)


class _Walk:
    """Several SVMs, one for each row of `costs`, carried from one set of weights to the next."""

    def __init__(self, problem: KernelProblem, costs: np.ndarray, tolerance: float) -> None:
        self.problem, self.tolerance = problem, tolerance
        self.signs = np.where(problem.labels, 1.0, -1.0)
        self.limits = self.signs * costs
        self.coefficients = np.zeros(costs.shape)
        self.mixture = np.empty(problem.kernels.shape[1:])

    def solve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Everyone's margin (machines, people) and the intercepts."""
        kernels = self.problem.kernels
        if weights.max() == weights.sum() == 1:
            kernel = kernels[weights.argmax()]
        else:
            kernel = self.mixture
            np.dot(weights, kernels.reshape(len(weights), -1), out=kernel.reshape(-1))
        return solve_each(kernel, self.signs, self.limits, self.coefficients, self.tolerance)
