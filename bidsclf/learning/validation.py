"""The one cross-validation loop, and the ways to make its folds.

People are rows: first the labelled ones, then any *extra* people, whom every fold scores and none trains on. A learner
is handed folds, and a fold holds only its training people's labels, so no learner can see a test label.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from bidsclf.errors import DataError
from bidsclf.learning.predictions import Predictions

_MAX_BATCH = 20


@dataclass(frozen=True)
class Fold:
    """Train on the rows `train`, whose classes are `labels`, and score the rows `test`. Both are ascending."""

    repeat: int
    number: int
    train: np.ndarray
    labels: np.ndarray
    test: np.ndarray
    seed: int


@dataclass(frozen=True)
class Fit:
    """What one fold gave: for each named model the margins of `fold.test`, NaN where it has no answer."""

    margins: dict[str, np.ndarray]
    details: Any = None


@dataclass(frozen=True)
class Batch:
    """A `Fit` for each fold of a batch, and whatever is better summed over the batch than kept for each fold."""

    fits: list[Fit]
    summary: Any = None


Learner = Callable[[Sequence[Fold]], Batch]
OrderedMap = Callable[[Learner, list[list[Fold]]], Iterable[Batch]]


@dataclass(frozen=True)
class Validation:
    """Out-of-fold predictions by model name. `details` has one item for each fold, `summaries` for each batch."""

    folds: Sequence[Fold]
    held_out: dict[str, Predictions]
    extra: dict[str, Predictions] = field(default_factory=dict)
    details: list[Any] = field(default_factory=list)
    summaries: list[Any] = field(default_factory=list)


def cross_validate(
    learner: Learner,
    folds: Sequence[Fold],
    labels: np.ndarray,
    extra_labels: np.ndarray | None = None,
    ordered_map: OrderedMap = map,
) -> Validation:
    """Run `learner` on the folds, one repeat to a batch, however `ordered_map` spreads the batches."""
    extra_labels = np.zeros(0, bool) if extra_labels is None else extra_labels
    batches = list(ordered_map(learner, _batches(folds, extra=np.arange(len(extra_labels)) + len(labels))))
    fits = [fit for batch in batches for fit in batch.fits]
    held_out, extra = {}, {}
    held_out_rows = _rows(folds, [fold.test for fold in folds])
    extra_rows = _rows(folds, [np.arange(len(extra_labels))] * len(folds))
    is_extra = [np.arange(len(fold.test) + len(extra_labels)) >= len(fold.test) for fold in folds]
    of_extra = np.concatenate(is_extra)
    for model in dict.fromkeys(model for fit in fits for model in fit.margins):
        pairs = zip(fits, is_extra, strict=True)
        margins = np.concatenate([fit.margins.get(model, np.full(len(rows), np.nan)) for fit, rows in pairs])
        held_out[model] = Predictions(labels, *held_out_rows, margins[~of_extra], cross_validated=True).answered()
        if len(extra_labels):
            extra[model] = Predictions(extra_labels, *extra_rows, margins[of_extra]).answered()
    return Validation(folds, held_out, extra, [fit.details for fit in fits], [batch.summary for batch in batches])


def refit(learner: Learner, labels: np.ndarray, seed: int) -> Batch:
    """Train on every labelled person, for the model that is saved. The one fold has nobody to test."""
    return learner([Fold(0, 0, np.arange(len(labels)), labels, np.zeros(0, int), seed)])


def stratified_folds(labels: np.ndarray, folds: int, repeats: int, seed: int) -> list[Fold]:
    """Repeated folds that each hold both classes in their overall proportion."""
    positives = int(np.count_nonzero(labels))
    if min(positives, len(labels) - positives) < folds:
        raise DataError(
            f"{folds} folds need {folds} people in each group, not {positives} and {len(labels) - positives}."
        )
    result = []
    for repeat in range(repeats):
        generator = np.random.default_rng([seed, repeat])
        numbers = deal(labels, folds, generator)
        result += [_fold(repeat, number, numbers == number, labels, generator) for number in range(folds)]
    return result


def site_folds(labels: np.ndarray, sites: np.ndarray, seed: int) -> list[Fold]:
    """One fold for each site code from 0 up, numbered by it, where the other sites hold two of each class.

    People of unknown site (code -1) take no part, since they may belong to the site that is left out.
    """
    generator = np.random.default_rng(seed)
    result = []
    for site in np.unique(sites[sites >= 0]):
        train = np.flatnonzero((sites >= 0) & (sites != site))
        if np.bincount(labels[train], minlength=2).min() >= 2:
            test = np.flatnonzero(sites == site)
            result.append(Fold(0, int(site), train, labels[train], test, int(generator.integers(2**32))))
    return result


def deal(labels: np.ndarray, folds: int, generator: np.random.Generator) -> np.ndarray:
    """Each person's fold: shuffle, sort by class, and deal like cards."""
    shuffled = generator.permutation(len(labels))
    numbers = np.empty(len(labels), int)
    numbers[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % folds
    return numbers


def _fold(repeat: int, number: int, tested: np.ndarray, labels: np.ndarray, generator: np.random.Generator) -> Fold:
    train, test = np.flatnonzero(~tested), np.flatnonzero(tested)
    return Fold(repeat, number, train, labels[train], test, int(generator.integers(2**32)))


def _batches(folds: Sequence[Fold], extra: np.ndarray) -> list[list[Fold]]:
    widened = [replace(fold, test=np.concatenate([fold.test, extra])) for fold in folds]
    repeats = [list(group) for _, group in groupby(widened, key=lambda fold: fold.repeat)]
    return [group[first : first + _MAX_BATCH] for group in repeats for first in range(0, len(group), _MAX_BATCH)]


def _rows(folds: Sequence[Fold], people: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sizes = [len(part) for part in people]
    repeats, numbers = [fold.repeat for fold in folds], [fold.number for fold in folds]
    return np.concatenate(people), np.repeat(repeats, sizes), np.repeat(numbers, sizes)
