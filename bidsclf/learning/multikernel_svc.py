"""The multi-kernel SVM as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from numbers import Integral, Real
from typing import Any, ClassVar, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, compute_sample_weight
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bidsclf.learning.column_kernels import ColumnKernel, ColumnKernels, KernelChoice
from bidsclf.learning.multikernel import KernelProblem, mixed_margins, pattern_balance
from bidsclf.learning.multikernel_weights import Selection, WeightSearch
from bidsclf.learning.scaling import Scaling
from bidsclf.learning.svm import TOLERANCE, Svm

_POSITIVE = Interval(Real, 0, None, closed="neither")


class MultiKernelSVC(ClassifierMixin, BaseEstimator):
    """A two-class SVM on a weighted sum of kernels, one for each group of columns (Zhang et al. 2011).

    Scaling and weights are learned in `fit`, so cross-validating this estimator is nested cross-validation.
    NaN marks a missing value, and a sample may lack whole modalities.

    Parameters
    ----------
    modalities : dict or list, default=None
        The columns of each modality: positions, a slice, a mask or, for a data frame, names and `*` patterns.
        None makes one modality of all columns.
    kernel : "linear", "rbf" or callable, or a list or dict of them by modality, default="linear"
        The built-in kernels work on z-scores. A callable gets the modality's columns as they are, for two sets of
        samples, and returns their kernel matrix.
    C : float, default=1.0
        The cost of a margin violation.
    gamma : float or "scale", default="scale"
        The RBF kernel's coefficient; "scale" is one over the modality's number of features.
    weights : "smooth", "accuracy", "equal", or a list or dict of numbers by modality, default="smooth"
        "smooth" takes the weights nearest to equal among those alike in held-out logistic loss, and "accuracy" the
        most accurate. Numbers are used as given, divided by their sum.
    weight_step : float, default=0.1
        The step of the grid of weights. A grid of over 250 points is searched one modality at a time instead.
    inner_folds : int, default=5
        Folds of the search for weights.
    scale_kernels : bool, default=True
        Whether each kernel is scaled to a mean diagonal of 1.
    class_weight : "balanced", dict or None, default="balanced"
        Factors on `C` by class.
    tol : float, default=1e-3
        The solver's tolerance, as in `SVC`.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        A positive margin means `classes_[1]`.
    kernel_weights_ : ndarray of shape (n_modalities,)
    support_ : ndarray of shape (n_support,)
        Positions of the support vectors among the training samples.
    dual_coef_ : ndarray of shape (1, n_support)
    intercept_ : ndarray of shape (1,)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "modalities": [Mapping, "array-like", None],
        "kernel": [StrOptions({"linear", "rbf"}), callable, Mapping, "array-like"],
        "C": [_POSITIVE],
        "gamma": [StrOptions({"scale"}), _POSITIVE],
        "weights": [StrOptions(set(get_args(Selection))), Mapping, "array-like"],
        "weight_step": [Interval(Real, 0, 1, closed="right")],
        "inner_folds": [Interval(Integral, 2, None, closed="left")],
        "scale_kernels": ["boolean"],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "tol": [_POSITIVE],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        modalities: Mapping[str, Any] | Sequence[Any] | None = None,
        *,
        kernel: KernelChoice | Sequence[KernelChoice] | Mapping[str, KernelChoice] = "linear",
        C: float = 1.0,
        gamma: float | str = "scale",
        weights: Selection | Sequence[float] | Mapping[str, float] = "smooth",
        weight_step: float = 0.1,
        inner_folds: int = 5,
        scale_kernels: bool = True,
        class_weight: str | dict[Any, float] | None = "balanced",
        tol: float = TOLERANCE,
        random_state: Any = 0,
    ) -> None:
        self.modalities = modalities
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.weights = weights
        self.weight_step = weight_step
        self.inner_folds = inner_folds
        self.scale_kernels = scale_kernels
        self.class_weight = class_weight
        self.tol = tol
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the scaling, the kernel weights and the SVM from `X` (samples, features) and two classes in `y`."""
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        labels = self._binary_labels(y)
        gamma = None if self.gamma == "scale" else float(self.gamma)
        kernels = [
            ColumnKernel(columns, choice, Scaling.on(X[:, columns], labels), gamma)
            for columns, choice in self._columns_and_kernels()
        ]
        self._kernels = ColumnKernels(kernels, X)
        matrices = self._kernels.matrices(X, np.arange(len(X)))
        self._divisors = self._kernels.mean_diagonals(matrices) if self.scale_kernels else np.ones(len(kernels))
        matrices /= self._divisors[:, None, None]
        costs = self.C * compute_sample_weight(self.class_weight, y) * pattern_balance(self._kernels.present, labels)
        problem = KernelProblem(matrices, labels, costs)
        self.kernel_weights_ = self._weights(problem)
        [machine] = problem.train(self.kernel_weights_[None], self.tol)
        self.support_ = np.flatnonzero(machine.coefficients)
        self.dual_coef_ = machine.coefficients[None, self.support_]
        self.intercept_ = np.array([machine.intercept])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Each sample's margin."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        machine = Svm(self.dual_coef_[0], self.intercept_[0])
        return mixed_margins(machine, self.kernel_weights_ / self._divisors, self._kernels.matrices(X, self.support_))

    def predict(self, X: Any) -> np.ndarray:
        """Each sample's class."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def _binary_labels(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise ValueError("y holds only one class, and two are needed.")
        if len(self.classes_) > 2:
            raise ValueError("Only binary classification is supported. For more classes use OneVsRestClassifier.")
        return codes == 1

    def _columns_and_kernels(self) -> list[tuple[np.ndarray, KernelChoice]]:
        selections = [slice(None)] if self.modalities is None else self._by_modality(self.modalities, "modalities")
        if not selections:
            raise ValueError("modalities is empty; None makes one modality of all columns.")
        shared = isinstance(self.kernel, str) or callable(self.kernel)
        choices: list[Any] = [self.kernel] * len(selections) if shared else self._by_modality(self.kernel, "kernel")
        return [(self._positions(selection), choice) for selection, choice in zip(selections, choices, strict=True)]

    def _by_modality(self, values: Any, parameter: str) -> list[Any]:
        """A list, or a dict with the keys of `modalities`, as a list in the modalities' order."""
        count = 1 if self.modalities is None else len(self.modalities)
        names = list(self.modalities if isinstance(self.modalities, Mapping) else range(count))
        if len(values) != count or (isinstance(values, Mapping) and set(values) != set(names)):
            raise ValueError(f"{parameter} needs one entry for each of the modalities {names}, and has {values!r}.")
        return [values[name] for name in names] if isinstance(values, Mapping) else list(values)

    def _positions(self, selection: Any) -> np.ndarray:
        everything = np.arange(self.n_features_in_)
        items = selection if isinstance(selection, slice) else np.atleast_1d(selection)
        if not isinstance(items, slice) and items.dtype.kind in "OU":
            return np.array(list(dict.fromkeys(place for name in items for place in self._named(str(name)))))
        try:
            positions = everything[items]
        except IndexError:
            positions = everything[:0]
        if len(positions) == 0:
            raise ValueError(f"The modality {selection!r} does not select columns among the {len(everything)} of X.")
        return positions

    def _named(self, pattern: str) -> list[int]:
        names = list(getattr(self, "feature_names_in_", ()))
        if pattern in names:
            return [names.index(pattern)]
        if matches := [place for place, name in enumerate(names) if fnmatchcase(name, pattern)]:
            return matches
        known = f"Its columns are {names}." if names else "Names need a data frame, also inside a pipeline."
        raise ValueError(f"No column of X matches {pattern!r}. {known}")

    def _weights(self, problem: KernelProblem) -> np.ndarray:
        if isinstance(self.weights, str):
            search = WeightSearch(self.weights, self.weight_step, self.inner_folds)
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            return problem.choose_weights(search, seed, keep_all=not self._kernels.present.all())
        weights = np.array(self._by_modality(self.weights, "weights"), float)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.sum() > 0):
            raise ValueError(f"weights must be non-negative and not all zero, not {self.weights!r}.")
        return weights / weights.sum()
