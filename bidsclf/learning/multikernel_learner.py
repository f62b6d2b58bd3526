"""The regional models of one fold: the multi-kernel SVM, its rivals, and the variations that describe it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bidsclf.learning.confound_echo import echo_slopes, without_echo
from bidsclf.learning.head_size import at_exponent, tiv_exponent
from bidsclf.learning.linear_model import LinearModel
from bidsclf.learning.modalities import FoldKernels, SvmOptions
from bidsclf.learning.multikernel_weights import WeightSearch
from bidsclf.learning.svm import Svm
from bidsclf.learning.validation import Batch, Fit, Fold

MULTIKERNEL = "multikernel"
_TIE_BREAK = 1e-3


def single_name(modality: str) -> str:
    return f"single-{modality}"


def weights_name(place: int) -> str:
    """The model with one row of `Descriptions.weights`."""
    return f"weights {place}"


def kept_name(model: str, count: int) -> str:
    """The model on the `count` features that a t-test ranks first."""
    return f"{model} keeping {count}"


@dataclass(frozen=True)
class Descriptions:
    """Variations of the model that are only there to be plotted, fitted in the first `repeats` repeats."""

    weights: np.ndarray
    counts: Sequence[int]
    ranked: Sequence[str]
    """The modalities that are cut down to each of `counts`."""
    repeats: int


@dataclass(frozen=True)
class FoldDetails:
    """What the multi-kernel SVM of one fold learned. The arrays run over all features, modality after modality."""

    model: LinearModel
    directions: np.ndarray
    patterns: np.ndarray
    t_values: np.ndarray
    tiv_exponent: float


@dataclass(frozen=True)
class MultiKernelLearner:
    """`modalities` holds (people, features) with NaN for what is missing; `confounds` may have no columns."""

    modalities: Mapping[str, np.ndarray]
    confounds: np.ndarray
    options: SvmOptions = field(default_factory=SvmOptions)
    search: WeightSearch = field(default_factory=WeightSearch)
    rivals: bool = False
    descriptions: Descriptions | None = None
    volumes: tuple[str, np.ndarray] | None = None
    """A modality of volumes, and the TIV factors that it was multiplied by. Each fold fits their power."""

    def __call__(self, folds: Sequence[Fold]) -> Batch:
        return Batch([self._fit_for_head_size(fold) for fold in folds])

    def _fit_for_head_size(self, fold: Fold) -> Fit:
        if self.volumes is None:
            return self._fit(fold, 1.0)
        name, factors = self.volumes
        totals = self.modalities[name][fold.train].sum(axis=1) / factors[fold.train]
        exponent = tiv_exponent(totals, factors[fold.train], fold.labels)
        corrected = {**self.modalities, name: at_exponent(self.modalities[name], factors, exponent)}
        return replace(self, modalities=corrected)._fit(fold, exponent)

    def _fit(self, fold: Fold, exponent: float) -> Fit:
        kernels = self._kernels(fold)
        weights = kernels.problem.choose_weights(self.search, fold.seed, keep_all=not kernels.present.all())

        def with_these_weights(folds: Sequence[Fold]) -> Batch:
            return Batch([Fit(self._margins(self._kernels(each), weights, each.repeat)[0]) for each in folds])

        margins, machine = self._margins(kernels, weights, fold.repeat)
        echoes = echo_slopes(with_these_weights, fold, self.confounds)
        margins = without_echo(margins, echoes, fold, self.confounds)
        if self.rivals and len(self.modalities) > 1:
            margins["vote"] = vote(np.array([margins[single_name(name)] for name in self.modalities]))
        model = kernels.linear_model(machine, weights, echoes.get(MULTIKERNEL, np.zeros(self.confounds.shape[1])))
        directions = np.concatenate(kernels.directions(machine))
        t_values = np.concatenate([modality.t_values(fold.labels) for modality in kernels.modalities])
        return Fit(margins, FoldDetails(model, directions, _patterns(kernels, model), t_values, exponent))

    def _kernels(self, fold: Fold) -> FoldKernels:
        return FoldKernels.of(list(self.modalities.values()), self.confounds, fold, self.options)

    def _margins(self, kernels: FoldKernels, weights: np.ndarray, repeat: int) -> tuple[dict[str, np.ndarray], Svm]:
        """Every SVM's margins of the test people, and the multi-kernel machine."""
        [machine] = kernels.problem.train(weights[None])
        margins = {MULTIKERNEL: kernels.margins(machine, weights)}
        if self.rivals:
            margins |= {single_name(name): kernels.single_margins(at) for at, name in enumerate(self.modalities)}
            if len(self.modalities) > 1:
                margins["concatenation"] = kernels.concatenated_margins()
        if self.descriptions and repeat < self.descriptions.repeats:
            along = kernels.margins_along(self.descriptions.weights)
            margins |= {weights_name(place): each for place, each in enumerate(along)}
            margins |= self._kept_margins(kernels, weights, self.descriptions)
        return margins, machine

    def _kept_margins(
        self, kernels: FoldKernels, weights: np.ndarray, descriptions: Descriptions
    ) -> dict[str, np.ndarray]:
        """The models on ever more features, with the kernel weights that this fold chose for all of them."""
        ranked = {place: name for place, name in enumerate(self.modalities) if name in descriptions.ranked}
        orders = {
            at: np.argsort(-np.abs(kernels.modalities[at].t_values(kernels.labels)), kind="stable") for at in ranked
        }
        margins: dict[str, np.ndarray] = {}
        for count in descriptions.counts:
            kept = list(kernels.modalities)
            for place in ranked:
                kept[place] = kept[place].keeping(orders[place][:count])
            fewer = replace(kernels, modalities=kept)
            margins |= {kept_name(single_name(name), count): fewer.single_margins(at) for at, name in ranked.items()}
            if len(kept) > 1:
                [margins[kept_name(MULTIKERNEL, count)]] = fewer.margins_along(weights[None])
        return margins


def vote(margins: np.ndarray) -> np.ndarray:
    """Votes for minus votes against, as a share of those cast by the rows of `margins`. Their mean breaks ties."""
    voters = np.count_nonzero(~np.isnan(margins), axis=0)
    ballots = np.nansum(np.sign(margins), axis=0) + _TIE_BREAK * np.tanh(np.nansum(margins, axis=0) / len(margins))
    return ballots / np.where(voters > 0, voters, np.nan)


def _patterns(kernels: FoldKernels, model: LinearModel) -> np.ndarray:
    """Each feature's correlation with the model's output: the activation pattern of Haufe et al. on z-scores."""
    z_scores = np.hstack([modality.z_scores[: len(kernels.labels)] for modality in kernels.modalities])
    z_scores -= z_scores.mean(axis=0)
    output = z_scores @ model.weights
    norms = np.linalg.norm(z_scores, axis=0) * np.linalg.norm(output)
    return np.divide(output @ z_scores, norms, out=np.zeros(len(norms)), where=norms > 0)
