"""The voxel-wise classifiers of Retico et al. 2015, as a learner for the cross-validation loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bidsclf.learning.confound_echo import echo_slopes, group_midpoint, without_echo
from bidsclf.learning.rfe import LinearFit, eliminate, sizes_through
from bidsclf.learning.rfe_people import People
from bidsclf.learning.rfe_products import FeatureTable
from bidsclf.learning.rfe_svm import GramSVM
from bidsclf.learning.svm import person_costs
from bidsclf.learning.validation import Batch, Fit, Fold
from bidsclf.learning.vbm import two_sample_design
from bidsclf.learning.vbm_folds import FieldThreshold, fold_t_maps, grey_matter_rows

VOXEL_SETS = ("wholegm", "vbm", "prior")
_FEWEST_VOXELS = 200
_GRAM_BYTES_AT_ONCE = 1 << 30


def rfe_name(voxel_set: str) -> str:
    return f"{voxel_set}-rfe"


def step_name(voxel_set: str, size: int) -> str:
    """The model of one point of the elimination curve."""
    return f"{voxel_set}@{size}"


def batch_megabytes(n_voxels: int, n_people: int) -> float:
    """The memory that one batch of folds needs besides the memory-mapped stacks."""
    gram_bytes = 8 * n_people**2
    return (800 * n_voxels + 12 * gram_bytes + min(20 * gram_bytes, _GRAM_BYTES_AT_ONCE)) / 2**20


@dataclass(frozen=True)
class Recipe:
    gm_threshold: float
    vbm_alpha: float
    c: float
    balanced: bool
    rfe_voxels: int
    rfe_step: float
    voxel_sets: tuple[str, ...] = VOXEL_SETS
    whole_curve: bool = True
    """Go on past the reported size, and give margins at every step."""


@dataclass(frozen=True, eq=False)
class FoldModel:
    """A margin is `map * tiv_factor**tiv_exponent @ weights - centred confounds @ confound_effects + intercept`."""

    n_voxels: int
    tiv_exponent: float
    intercept: float
    confound_centre: np.ndarray
    confound_effects: np.ndarray

    def less(self, slopes: np.ndarray, midpoint: np.ndarray) -> Self:
        """The model whose margin is lower by `(confounds - midpoint) @ slopes`."""
        intercept = self.intercept + float((midpoint - self.confound_centre) @ slopes)
        return replace(self, intercept=intercept, confound_effects=self.confound_effects + slopes)


@dataclass(frozen=True, eq=False)
class MapSums:
    """One model's sums over folds: two by voxel, and the mix of people that gives the activation pattern."""

    weights: np.ndarray
    times_kept: np.ndarray
    pattern_mix: np.ndarray


@dataclass(frozen=True, eq=False)
class VoxelLearner:
    """Each fold's details map model names to a `FoldModel`; each batch's summary maps the reported ones to `MapSums`.

    `field` is the 3D mask whose voxels are the stack's rows, and `prior` marks the rows of the prior regions. The
    `extra` people are scored by every fold. They have a stack of their own, so they cannot even change a rounding.
    """

    people: People
    field: np.ndarray
    prior: np.ndarray
    vbm_covariates: np.ndarray
    recipe: Recipe
    extra: People | None = None

    @property
    def sizes(self) -> list[int]:
        return sizes_through(self.recipe.rfe_voxels, self.recipe.rfe_step, len(self.prior), _FEWEST_VOXELS)

    def __call__(self, folds: Sequence[Fold]) -> Batch:
        batch = self._train(folds)
        fits = [self._without_echo(fold, fit) for fold, fit in zip(folds, batch.fits, strict=True)]
        return Batch(fits, batch.summary)

    def _without_echo(self, fold: Fold, fit: Fit) -> Fit:
        """The inner folds select their own voxels: those chosen here favour the very error that is being measured."""
        slopes = echo_slopes(replace(self, extra=None)._train, fold, self.people.confounds)
        slopes = {name: slope for name, slope in slopes.items() if name in fit.details and fit.details[name].n_voxels}
        confounds = np.vstack([people.confounds for people in (self.people, self.extra) if people])
        models = {
            name: fit.details[name].less(slope, group_midpoint(confounds, fold)) for name, slope in slopes.items()
        }
        return Fit(without_echo(fit.margins, slopes, fold, confounds), fit.details | models)

    def _train(self, folds: Sequence[Fold]) -> Batch:
        table = self.people.table
        batch = Batch([Fit({}, {}) for _ in folds], {})
        at_once = max(1, _GRAM_BYTES_AT_ONCE // (8 * table.n_people**2))
        for voxel_set, starts in self._voxel_sets(table, folds):
            for first in range(0, len(folds), at_once):
                some = slice(first, first + at_once)
                path = _Elimination(self, folds[some], Batch(batch.fits[some], batch.summary))
                path.run(voxel_set, starts[some])
        return batch

    def reported_size(self, n_start: int) -> int:
        """The size fixed beforehand; for a set that is no larger than that, the step that leaves about half."""
        if n_start > self.recipe.rfe_voxels:
            return self.recipe.rfe_voxels
        return min(self.sizes, key=lambda size: abs(size - n_start / 2))

    def _voxel_sets(self, table: FeatureTable, folds: Sequence[Fold]) -> Iterator[tuple[str, list[np.ndarray]]]:
        grey = grey_matter_rows(table.values, [fold.train for fold in folds], self.recipe.gm_threshold)
        for name in self.recipe.voxel_sets:
            if name == "vbm":
                yield name, self._significant(table, folds, grey)
            else:
                yield name, [rows[self.prior[rows]] for rows in grey] if name == "prior" else grey

    def _significant(self, table: FeatureTable, folds: Sequence[Fold], grey: list[np.ndarray]) -> list[np.ndarray]:
        designs = [two_sample_design(fold.labels, self.vbm_covariates[fold.train]) for fold in folds]
        t_maps = fold_t_maps(table.values, [fold.train for fold in folds], designs)
        threshold = FieldThreshold(table.values, self.field)
        return [
            rows[np.abs(t[rows]) > threshold(rows, fold.train, design, self.recipe.vbm_alpha)]
            if design.is_testable and len(rows)
            else rows[:0]
            for fold, rows, design, t in zip(folds, grey, designs, t_maps, strict=True)
        ]


class _Elimination:
    """Takes some folds through the elimination of one voxel set, and records what they give in a batch."""

    def __init__(self, learner: VoxelLearner, folds: Sequence[Fold], batch: Batch) -> None:
        self._learner, self._table, self._folds, self._batch = learner, learner.people.table, folds, batch
        self._exponents = [learner.people.tiv_exponent(fold.train, fold.labels) for fold in folds]
        self._svms = list(map(self._svm, folds, self._exponents))

    def _svm(self, fold: Fold, tiv_exponent: float) -> GramSVM:
        recipe, people = self._learner.recipe, self._learner.people
        costs, rescale = person_costs(fold.labels, recipe.c, recipe.balanced), people.tiv_factors ** (tiv_exponent - 1)
        return GramSVM(fold.train, fold.labels, costs, people.confounds, relative=True, rescale=rescale)

    def run(self, voxel_set: str, starts: list[np.ndarray]) -> None:
        whole_curve = self._learner.recipe.whole_curve
        reported = [self._learner.reported_size(len(rows)) for rows in starts]
        sizes = [size for size in self._learner.sizes if whole_curve or size >= min(reported)]
        steps = eliminate(self._table, self._svms, starts, sizes)
        fits = next(steps)
        outcomes = self._outcomes(fits)
        for fold, fit in enumerate(fits):
            self._report(voxel_set, fold, fit, outcomes[fold])
        for size, smaller in zip(sizes, steps, strict=True):
            if smaller != fits:
                fits, outcomes = smaller, self._outcomes(smaller)
            for fold, outcome in enumerate(outcomes if whole_curve else ()):
                self._record(step_name(voxel_set, size), fold, outcome)
            for fold in np.flatnonzero(np.equal(reported, size)).tolist():
                self._report(rfe_name(voxel_set), fold, fits[fold], outcomes[fold])

    def _outcomes(self, fits: list[LinearFit]) -> list[tuple[np.ndarray, FoldModel]]:
        """Each fold's test margins and model. A fold without voxels gives everyone 0, which scores as chance."""
        extra = self._learner.extra
        projections = extra.project([fit.rows for fit in fits], [fit.weights for fit in fits]) if extra else np.empty(0)
        outcomes = []
        for index, (fold, svm, fit) in enumerate(zip(self._folds, self._svms, fits, strict=True)):
            machine, exponent = fit.machine, self._exponents[index]
            intercept = machine.intercept - self._table.offset_along(fit.rows, fit.weights)
            margins = machine.margins
            if extra:
                confounding = svm.confound_fit.design(extra.confounds) @ machine.confound_effects
                margins = np.concatenate(
                    [margins, projections[index] * extra.tiv_factors ** (exponent - 1) - confounding + intercept]
                )
            model = FoldModel(len(fit.rows), exponent, intercept, svm.confound_fit.centre, machine.confound_effects)
            outcomes.append((margins[fold.test] if len(fit.rows) else np.zeros(len(fold.test)), model))
        return outcomes

    def _record(self, model: str, fold: int, outcome: tuple[np.ndarray, FoldModel]) -> None:
        self._batch.fits[fold].margins[model], self._batch.fits[fold].details[model] = outcome

    def _report(self, model: str, fold: int, fit: LinearFit, outcome: tuple[np.ndarray, FoldModel]) -> None:
        self._record(model, fold, outcome)
        if model not in self._batch.summary:
            n_voxels, n_people = self._table.values.shape
            empty = np.zeros(n_voxels, np.float32), np.zeros(n_voxels, np.uint16), np.zeros(n_people)
            self._batch.summary[model] = MapSums(*empty)
        sums = self._batch.summary[model]
        if len(fit.rows):
            sums.weights[fit.rows] += fit.weights
            sums.times_kept[fit.rows] += 1
            sums.pattern_mix[:] += self._svms[fold].pattern_mix(fit.machine)
