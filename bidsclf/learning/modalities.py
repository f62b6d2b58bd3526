"""One fold's view of the modalities: cleaned and scaled by its training people alone, and the kernels made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bidsclf.learning.confound_echo import group_midpoint
from bidsclf.learning.confounds import centred
from bidsclf.learning.imputation import Imputer
from bidsclf.learning.linear_model import LinearModel
from bidsclf.learning.multikernel import KernelProblem, mixed_margins, pattern_balance
from bidsclf.learning.scaling import Scaling, confound_slopes, t_statistics
from bidsclf.learning.svm import Svm, person_costs
from bidsclf.learning.validation import Fold


@dataclass(frozen=True)
class SvmOptions:
    """What every regional SVM of a study shares."""

    c: float = 1.0
    scale_kernels: bool = True
    balance_classes: bool = True


@dataclass(frozen=True)
class Modality:
    """Z-scores of a fold's training people followed by its test people, with 0 for what is missing."""

    z_scores: np.ndarray
    known: np.ndarray
    scaling: Scaling
    slopes: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, confounds: np.ndarray, labels: np.ndarray) -> Self:
        """The first rows of `values` and of the centred `confounds` are the training people, who have `labels`."""
        trained = len(labels)
        controls = np.flatnonzero(~labels & ~np.isnan(values[:trained]).all(axis=1))
        slopes = confound_slopes(values[controls], confounds[controls])
        cleaned = values - confounds @ slopes
        scaling = Scaling.on(cleaned[:trained], labels)
        usable = np.isfinite(scaling.scale)
        return cls(scaling.apply(cleaned), ~np.isnan(values) & usable, scaling, slopes * usable)

    @property
    def present(self) -> np.ndarray:
        return np.asarray(self.known.any(axis=1))

    def t_values(self, labels: np.ndarray) -> np.ndarray:
        """Each feature's two-sample t among the training people who have it."""
        return t_statistics(np.where(self.known, self.z_scores, np.nan)[: len(labels)], labels)[0]

    def keeping(self, columns: np.ndarray) -> Self:
        scaling = Scaling(self.scaling.centre[columns], self.scaling.scale[columns])
        z_scores, known, slopes = (each[:, columns] for each in (self.z_scores, self.known, self.slopes))
        return replace(self, z_scores=z_scores, known=known, scaling=scaling, slopes=slopes)


@dataclass(frozen=True)
class FoldKernels:
    """Linear kernels of a fold's modalities, and the machines that can be trained on them."""

    modalities: Sequence[Modality]
    labels: np.ndarray
    confound_centre: np.ndarray
    options: SvmOptions

    @classmethod
    def of(cls, values: Sequence[np.ndarray], confounds: np.ndarray, fold: Fold, options: SvmOptions) -> Self:
        rows = np.concatenate([fold.train, fold.test])
        centre = group_midpoint(confounds, fold)
        design = centred(confounds[rows], centre)
        modalities = [Modality.of(each[rows], design, fold.labels) for each in values]
        return cls(modalities, fold.labels, centre, options)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The usable features of each modality."""
        return np.array([modality.scaling.usable for modality in self.modalities])

    @cached_property
    def divisors(self) -> np.ndarray:
        return np.maximum(self.sizes, 1) if self.options.scale_kernels else np.ones(len(self.sizes))

    @cached_property
    def present(self) -> np.ndarray:
        """(training then test people, modalities)."""
        return np.column_stack([modality.present for modality in self.modalities])

    @cached_property
    def imputer(self) -> Imputer:
        trained = len(self.labels)
        return Imputer([modality.z_scores[:trained] for modality in self.modalities], self.present[:trained])

    @cached_property
    def features(self) -> list[list[np.ndarray]]:
        """For each modality the training and the test people's z-scores, predicted for those who lack it."""
        filled = self.imputer.fill([modality.z_scores for modality in self.modalities], self.present)
        return [np.split(each, [len(self.labels)]) for each in filled]

    @cached_property
    def problem(self) -> KernelProblem:
        trained = len(self.labels)
        kernels = np.empty((len(self.modalities), trained, trained))
        for kernel, (train, _), divisor in zip(kernels, self.features, self.divisors, strict=True):
            scaled = train / np.sqrt(divisor)
            np.matmul(scaled, scaled.T, out=kernel)
        costs = person_costs(self.labels, self.options.c, self.options.balance_classes)
        return KernelProblem(kernels, self.labels, costs * pattern_balance(self.present[:trained], self.labels))

    @cached_property
    def test_kernels(self) -> np.ndarray:
        """(modalities, test people, training people)."""
        return np.array([test @ train.T for train, test in self.features]) / self.divisors[:, None, None]

    def margins(self, machine: Svm, weights: np.ndarray) -> np.ndarray:
        """The test people's margins; NaN for someone who has nothing that could be learned from."""
        has_any = self.present[len(self.labels) :].any(axis=1)
        return np.where(has_any, mixed_margins(machine, weights, self.test_kernels), np.nan)

    def margins_along(self, weights: np.ndarray) -> list[np.ndarray]:
        """The test people's margins for each row of `weights`."""
        return [self.margins(machine, row) for machine, row in zip(self.problem.train(weights), weights, strict=True)]

    def single_margins(self, place: int) -> np.ndarray:
        """Margins from one modality, trained on the people who have it."""
        present, alone = self.modalities[place].present, slice(place, place + 1)
        has, tested = np.split(present, [len(self.labels)])
        if not has.any():
            return np.full(len(tested), np.nan)
        costs = np.zeros(len(has))
        costs[has] = person_costs(self.labels[has], self.options.c, self.options.balance_classes)
        [machine] = KernelProblem(self.problem.kernels[alone], self.labels, costs).train(np.ones((1, 1)))
        return np.where(tested, mixed_margins(machine, np.ones(1), self.test_kernels[alone]), np.nan)

    def concatenated_margins(self) -> np.ndarray:
        """Margins from all features side by side, whose kernel is a multiple of a weighted sum of the kernels."""
        total = self.divisors.sum()
        multiple = 1 if self.options.scale_kernels else total  # scaling a kernel is the same as scaling C
        [machine] = replace(self.problem, costs=self.problem.costs * multiple).train(self.divisors[None] / total)
        return self.margins(machine, self.divisors / total)

    def directions(self, machine: Svm) -> list[np.ndarray]:
        """Each modality's weights on its z-scores, before its kernel weight is applied."""
        pairs = zip(self.features, self.divisors, strict=True)
        return [machine.coefficients @ train / divisor for (train, _), divisor in pairs]

    def linear_model(self, machine: Svm, weights: np.ndarray, echo: np.ndarray) -> LinearModel:
        """The machine as weights on features, which no longer need the training people."""
        own = [weight * direction for weight, direction in zip(weights, self.directions(machine), strict=True)]
        return LinearModel(
            modality=np.repeat(np.arange(len(own)), [len(each) for each in own]),
            kernel_weights=weights,
            confound_centre=self.confound_centre,
            confound_slopes=np.hstack([each.slopes for each in self.modalities]),
            confound_echo=echo,
            centre=np.concatenate([each.scaling.centre for each in self.modalities]),
            scale=np.concatenate([each.scaling.scale for each in self.modalities]),
            weights=np.concatenate(own),
            stand_ins=np.array([self.imputer.stand_in(place, each) for place, each in enumerate(own)]),
            intercept=np.array(machine.intercept),
        )
