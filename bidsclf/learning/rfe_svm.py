"""One fold's linear SVM, trained again and again on Gram matrices of fewer and fewer features."""

from dataclasses import dataclass

import numpy as np

from bidsclf.learning.confounds import ConfoundFit
from bidsclf.learning.svm import fit_svm

# Far tighter than libsvm's default: an error in the weights changes which features are dropped.
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Machine:
    """A margin is `features @ weights - centred confounds @ confound_effects + intercept`."""

    mix: np.ndarray
    """The weights are the sum of everyone's features, each times their entry here."""
    confound_effects: np.ndarray
    intercept: float
    margins: np.ndarray
    """Of everyone in the Gram matrix."""


class GramSVM:
    """Trains on the people `train` of Gram matrices over everyone, each time starting from its last solution.

    With `relative`, `costs` are in units of one over the mean squared length of the centred training vectors. The
    effect of `confounds` (people, columns) is fitted on the training controls and removed from everyone's features.
    Before that, each person's features are multiplied by their entry of `rescale`.
    """

    def __init__(
        self,
        train: np.ndarray,
        labels: np.ndarray,
        costs: np.ndarray,
        confounds: np.ndarray,
        relative: bool,
        rescale: np.ndarray | None = None,
    ) -> None:
        self._train, self._labels, self._costs, self._relative = train, labels, costs, relative
        self._rescale = np.ones(len(confounds)) if rescale is None else rescale
        self._coefficients: np.ndarray | None = None
        controls = train[~labels]
        self.confound_fit = ConfoundFit.on(confounds[controls])
        self._design = self.confound_fit.design(confounds)
        self._projector = np.zeros(confounds.shape[::-1])
        self._projector[:, controls] = self.confound_fit.projector

    def fit(self, gram: np.ndarray) -> Machine:
        """`gram` is a `FeatureTable`'s: its last row belongs to the offset."""
        gram = self._rescaled(gram)
        kernel = self._training_kernel(gram)
        mean_square = kernel.diagonal().mean() - kernel.mean()
        # The kernel is scaled and not the costs, so that the last solution stays a good start.
        unit = mean_square if self._relative and mean_square > 0 else 1.0
        kernel /= unit
        svm = fit_svm(kernel, self._labels, self._costs, self._coefficients, _TOLERANCE)
        self._coefficients = svm.coefficients
        mix = self._mix_of_raw_features(svm.coefficients / unit)
        projections = gram @ mix
        effects = self._projector @ projections
        return Machine(
            mix * self._rescale, effects, svm.intercept, projections - self._design @ effects + svm.intercept
        )

    def pattern_mix(self, machine: Machine) -> np.ndarray:
        """Like `Machine.mix`, for the activation pattern: each feature's slope on the margin (Haufe et al. 2014)."""
        margins = machine.margins[self._train] - machine.margins[self._train].mean()
        return self._rescale * self._mix_of_raw_features(margins / (margins @ margins or 1.0))

    def _rescaled(self, gram: np.ndarray) -> np.ndarray:
        """The Gram matrix of `rescale * (features + offset) - offset`."""
        factor, excess = self._rescale, self._rescale - 1
        if not excess.any():
            return gram[:-1, :-1]
        sides = np.array([factor * gram[-1, :-1] + excess * gram[-1, -1] / 2, excess])
        people = gram[:-1, :-1] * factor
        people *= factor[:, None]
        people += sides.T @ sides[::-1]
        return people

    def _training_kernel(self, gram: np.ndarray) -> np.ndarray:
        kernel = gram.take(self._train, axis=0).take(self._train, axis=1)
        if self._design.size:
            design, projected = self._design[self._train], self._projector @ gram
            half = design @ (projected[:, self._train] - projected @ self._projector.T @ design.T / 2)
            kernel -= half + half.T
        return kernel

    def _mix_of_raw_features(self, of_cleaned: np.ndarray) -> np.ndarray:
        mix = -(of_cleaned @ self._design[self._train]) @ self._projector
        mix[self._train] += of_cleaned
        return mix
