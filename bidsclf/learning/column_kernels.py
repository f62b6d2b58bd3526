"""Linear, RBF and users' own kernels on groups of columns, fitted to training samples."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import check_array

from bidsclf.learning.imputation import Imputer
from bidsclf.learning.scaling import Scaling

KernelChoice = str | Callable[[np.ndarray, np.ndarray], np.ndarray]


class ColumnKernel:
    """One modality. `gamma` is the RBF coefficient, or None for one over the number of features."""

    def __init__(self, columns: np.ndarray, choice: KernelChoice, scaling: Scaling, gamma: float | None) -> None:
        if not callable(choice) and choice not in ("linear", "rbf"):
            raise ValueError(f"A kernel is 'linear', 'rbf' or a callable, not {choice!r}.")
        self.columns, self.choice, self.scaling = columns, choice, scaling
        self.gamma = gamma or 1 / max(scaling.usable, 1)

    def present(self, X: np.ndarray) -> np.ndarray:
        usable = np.isfinite(self.scaling.scale) | callable(self.choice)
        return np.asarray((~np.isnan(X[:, self.columns]) & usable).any(axis=1))

    def z_scores(self, X: np.ndarray) -> np.ndarray:
        """All 0 under a user's kernel, whose columns may be codes that mean nothing as numbers."""
        return self.scaling.apply(X[:, self.columns]) * (not callable(self.choice))

    def built_in(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The kernel between two sets of z-scores."""
        return first @ second.T if self.choice == "linear" else rbf_kernel(first, second, gamma=self.gamma)

    def own(self, function: Callable[..., np.ndarray], first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The user's kernel between two sets of samples, with zeros for those that lack the modality."""
        rows, others = self.present(first), self.present(second)
        matrix = np.zeros((len(first), len(second)))
        if rows.any() and others.any():
            known = function(first[np.ix_(rows, self.columns)], second[np.ix_(others, self.columns)])
            if np.shape(known) != (rows.sum(), others.sum()):
                raise ValueError(f"A kernel returned shape {np.shape(known)}, not ({rows.sum()}, {others.sum()}).")
            matrix[np.ix_(rows, others)] = check_array(known, input_name="the kernel matrix")
        return matrix

    def mean_diagonal(self, matrix: np.ndarray, present: np.ndarray) -> float:
        """Over the training samples that have the modality; for z-scores, as if centred on their mean."""
        mean = self.scaling.usable if self.choice == "linear" else np.diagonal(matrix) @ present / max(present.sum(), 1)
        return float(mean) if mean > 0 else 1.0


class ColumnKernels:
    """All modalities' kernels between any samples and the training samples `X`."""

    def __init__(self, kernels: Sequence[ColumnKernel], X: np.ndarray) -> None:
        self._kernels, self._training = kernels, X.copy()
        self.present = self._present(X)
        self._imputer = Imputer([kernel.z_scores(X) for kernel in kernels], self.present)
        self._filled = self._imputer.fill(self._imputer.z_scores, self.present)

    def matrices(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(modalities, samples of `X`, training samples in `rows`)."""
        filled = self._imputer.fill([kernel.z_scores(X) for kernel in self._kernels], self._present(X))
        matrices = np.empty((len(filled), len(X), len(rows)))
        for place, kernel in enumerate(self._kernels if len(rows) else ()):
            if callable(kernel.choice):
                matrices[place] = kernel.own(kernel.choice, X, self._training[rows])
            else:
                matrices[place] = kernel.built_in(filled[place], self._filled[place][rows])
        return matrices

    def mean_diagonals(self, matrices: np.ndarray) -> np.ndarray:
        """Of the training samples' own matrices."""
        return np.array(list(map(ColumnKernel.mean_diagonal, self._kernels, matrices, self.present.T)))

    def _present(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([kernel.present(X) for kernel in self._kernels])
