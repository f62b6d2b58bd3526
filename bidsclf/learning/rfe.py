"""Recursive feature elimination for many folds in step.

Each fold keeps the Gram matrix of its remaining features and subtracts that of the features it drops, so a whole
elimination costs about as much as one Gram matrix.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bidsclf.learning.rfe_products import FeatureTable
from bidsclf.learning.rfe_svm import GramSVM, Machine
from bidsclf.runtime.compiled import kernel

# Subtraction leaves the rounding of the larger matrix behind, so one that has shrunk this much is built afresh.
_SHRINKAGE_BEFORE_REBUILD = 50


@dataclass(frozen=True, eq=False)
class LinearFit:
    """One fold's linear model on the features that remain."""

    rows: np.ndarray
    weights: np.ndarray
    machine: Machine


def sizes_through(target: int, step: float, largest: int, smallest: int) -> list[int]:
    """Falling feature counts from `largest` to `smallest`, each `step` fewer than the last; one of them is `target`."""
    ratio = 1 / (1 - step)
    lowest, highest = (np.log(size / target) / np.log(ratio) for size in (min(smallest, target), largest))
    powers = range(int(np.ceil(lowest)), max(int(highest), 0) + 1)
    return sorted({round(target * ratio**power) for power in powers}, reverse=True)


def eliminate(
    table: FeatureTable, svms: Sequence[GramSVM], starts: Sequence[np.ndarray], sizes: Iterable[int]
) -> Iterator[list[LinearFit]]:
    """Yield every fold's fit on its starting rows, and again each time the folds are cut to the next of `sizes`.

    The features of smallest absolute weight go first. A fold that is already small enough keeps its fit.
    """
    grams = table.grams(starts)
    traces_when_built = [gram[:-1, :-1].trace() for gram in grams]
    fits = _fit(table, svms, starts, grams)
    yield list(fits)
    for size in sizes:
        cut = [fold for fold, fit in enumerate(fits) if len(fit.rows) > size]
        if cut:
            kept, dropped = zip(*(_keep_strongest(fits[fold], size) for fold in cut), strict=True)
            table.add_grams([grams[fold] for fold in cut], dropped, sign=-1)
            for fold, rows in zip(cut, kept, strict=True):
                if grams[fold][:-1, :-1].trace() * _SHRINKAGE_BEFORE_REBUILD < traces_when_built[fold]:
                    grams[fold] = table.gram(rows)
                    traces_when_built[fold] = grams[fold][:-1, :-1].trace()
            refitted = _fit(table, [svms[fold] for fold in cut], kept, [grams[fold] for fold in cut])
            for fold, fit in zip(cut, refitted, strict=True):
                fits[fold] = fit
        yield list(fits)


def _fit(
    table: FeatureTable, svms: Sequence[GramSVM], row_sets: Sequence[np.ndarray], grams: Sequence[np.ndarray]
) -> list[LinearFit]:
    machines = [svm.fit(gram) for svm, gram in zip(svms, grams, strict=True)]
    weights = table.combine_people(row_sets, np.array([machine.mix for machine in machines]))
    return [LinearFit(*parts) for parts in zip(row_sets, weights, machines, strict=True)]


def _keep_strongest(fit: LinearFit, size: int) -> tuple[np.ndarray, np.ndarray]:
    strengths = np.abs(fit.weights)
    n_dropped = len(strengths) - size
    return _split(fit.rows, strengths, np.partition(strengths, n_dropped - 1)[n_dropped - 1], n_dropped)


@kernel
def _split(rows: np.ndarray, strengths: np.ndarray, limit: float, n_dropped: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows kept and dropped, in their order; of those exactly at `limit`, the first go."""
    ties_to_drop = n_dropped
    for strength in strengths:
        ties_to_drop -= strength < limit
    kept, dropped = np.empty(len(rows) - n_dropped + 1, rows.dtype), np.empty(n_dropped + 1, rows.dtype)
    n_gone = 0
    for index, row in enumerate(rows):
        goes = strengths[index] < limit
        if strengths[index] == limit and ties_to_drop:
            goes = True
            ties_to_drop -= 1
        # Written to both and counted in one: a branch here would be mispredicted at every fifth row.
        kept[index - n_gone] = dropped[n_gone] = row
        n_gone += goes
    return kept[:-1], dropped[:-1]
