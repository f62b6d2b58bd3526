"""Which kernel weights are tried, in an order where each is close to the one before, and which is chosen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import comb
from typing import Literal

import numpy as np

Selection = Literal["smooth", "accuracy", "equal"]
Losses = Callable[[np.ndarray], np.ndarray]

MAX_GRID = 250
_SWEEPS = 2
_FACTORS = (0.0, 0.4, 2.5, 6.0)
_LINE = np.linspace(1, 0, 6)[1:-1]
_FLOOR = 0.1


@dataclass(frozen=True)
class WeightSearch:
    """How kernel weights are chosen inside a training set."""

    selection: Selection = "smooth"
    step: float = 0.1
    folds: int = 5

    def uses_grid(self, modalities: int) -> bool:
        return comb(round(1 / self.step) + modalities - 1, modalities - 1) <= MAX_GRID

    def losses(self, margins: np.ndarray, labels: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Each person's loss from held-out `margins` (..., people): an error, or a logistic loss weighted by cost."""
        if self.selection == "accuracy":
            return 1.0 * ((margins > 0) != labels)
        return costs / costs.mean() * np.logaddexp(0, -2 * np.where(labels, margins, -margins))


def weight_grid(modalities: int, step: float) -> np.ndarray:
    """All weights (points, modalities) that are multiples of `step` and sum to 1, walked back and forth."""
    steps = round(1 / step)
    return np.array(list(_compositions(steps, modalities))) / steps


def weight_profiles(modalities: int, step: float) -> np.ndarray:
    """Weights (modalities, points, modalities): each modality's from 0 to 1, the others sharing the rest equally."""
    own = np.linspace(0, 1, round(1 / step) + 1)[None, :, None]
    return np.where(np.eye(modalities, dtype=bool)[:, None, :], own, (1 - own) / (modalities - 1))


def floored(weights: np.ndarray) -> np.ndarray:
    """Weights moved a little towards equal, so that someone who has only one modality is still scored by it."""
    return (1 - _FLOOR) * weights + _FLOOR / weights.shape[-1]


def best_weights(losses: Losses, modalities: int, search: WeightSearch) -> np.ndarray:
    """Search with `losses`, which gives each person's held-out loss (candidates, people) for candidate weights."""
    equal = np.full(modalities, 1 / modalities)
    if not search.uses_grid(modalities):
        candidates, found = _climb(losses, equal)
    else:
        candidates = weight_grid(modalities, search.step)
        if search.selection == "smooth":
            candidates = np.vstack([equal, candidates])
        found = losses(candidates)
    excess = found - found[found.mean(axis=1).argmin()]
    allowance = excess.std(axis=1) / np.sqrt(excess.shape[1]) if search.selection == "smooth" else 0
    alike = excess.mean(axis=1) <= allowance + 1e-12
    distances = np.where(alike, np.linalg.norm(candidates - equal, axis=1).round(9), np.inf)
    return candidates[np.lexsort((excess.mean(axis=1).round(12), distances))[0]]


def _climb(losses: Losses, equal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rescale one modality's weight at a time, so that the work grows with the modalities and not with their grid."""
    candidates, found = equal[None], losses(equal[None])

    def best_after(more: np.ndarray) -> np.ndarray:
        nonlocal candidates, found
        if len(more):
            candidates, found = np.vstack([candidates, more]), np.vstack([found, losses(more)])
        return candidates[found.mean(axis=1).argmin()]

    best = equal
    for modality in np.tile(np.arange(len(equal)), _SWEEPS):
        moved = np.tile(best, (len(_FACTORS), 1))
        moved[:, modality] = np.multiply(_FACTORS, best[modality] or equal[0] / 2)
        moved = moved[moved.sum(axis=1) > 0]
        best = best_after(moved / moved.sum(axis=1, keepdims=True))
    best_after(equal + _LINE[:, None] * (best - equal))
    return candidates, found


def _compositions(total: int, parts: int) -> Iterator[tuple[int, ...]]:
    if parts == 1:
        yield (total,)
        return
    for first in range(total + 1):
        rests = list(_compositions(total - first, parts - 1))
        for rest in rests[:: -1 if first % 2 else 1]:
            yield (first, *rest)
