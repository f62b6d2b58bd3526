"""Recursive feature elimination with a linear SVM, as a scikit-learn estimator."""

from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from bidsclf.learning.rfe import eliminate
from bidsclf.learning.rfe_products import FeatureTable
from bidsclf.learning.rfe_svm import GramSVM

_FLOATS = (np.float64, np.float32)


class SVMRFE(ClassifierMixin, SelectorMixin, BaseEstimator):
    """A two-class linear SVM on the features that survive recursive elimination; also a feature selector.

    It gives the result of `RFE(SVC(kernel="linear"))` and is much faster when features outnumber samples. Features
    are not scaled. Memory grows with the square of the number of samples.

    Parameters
    ----------
    n_features_to_select : int, float or None, default=None
        How many features to keep, or which share of them. None keeps half.
    step : int or float, default=0.2
        How many features each step drops, or which share of those that *remain*. (In scikit-learn's `RFE` a share
        refers to the original number.)
    C : float or "scale", default=1.0
        The SVM's cost. "scale" is one over the mean squared length of the centred samples, anew at each step.
    class_weight : dict, "balanced" or None, default=None
        Multiplies C for each class, as in `SVC`.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        A positive decision means the second.
    support_ : ndarray of shape (n_features_in_,)
        Which features were kept.
    ranking_ : ndarray of shape (n_features_in_,)
        1 for the kept features, 2 for those dropped last, and so on.
    n_features_ : int
        How many features were kept.
    coef_ : ndarray of shape (1, n_features_in_)
        The final weights; zero for the dropped features.
    intercept_ : ndarray of shape (1,)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_features_to_select": [
            None,
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
        ],
        "step": [Interval(Integral, 1, None, closed="left"), Interval(Real, 0, 1, closed="neither")],
        "C": [Interval(Real, 0, None, closed="neither"), StrOptions({"scale"})],
        "class_weight": [None, dict, StrOptions({"balanced"})],
    }

    def __init__(
        self,
        n_features_to_select: float | None = None,
        *,
        step: float = 0.2,
        C: float | str = 1.0,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.step = step
        self.C = C
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Eliminate features of `X` (samples, features), and train on those that remain."""
        self._validate_params()
        features, classes = validate_data(self, X, y, dtype=_FLOATS)
        svm = self._svm(classes)
        n_samples, n_features = features.shape
        mean = features.mean(axis=0)
        table = FeatureTable(np.subtract(features.T, mean[:, None], order="C"), np.ones(n_samples))
        steps_survived = np.zeros(n_features, int)
        for (fit,) in eliminate(table, [svm], [np.arange(n_features, dtype=np.int32)], self._sizes(n_features)):
            steps_survived[fit.rows] += 1

        self.ranking_ = steps_survived.max() - steps_survived + 1
        self.support_ = self.ranking_ == 1
        self.n_features_ = len(fit.rows)
        self.coef_ = np.zeros((1, n_features))
        self.coef_[0, fit.rows] = fit.weights
        self.intercept_ = fit.machine.intercept - table.offset_along(fit.rows, fit.weights) - self.coef_ @ mean
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Each sample's margin."""
        check_is_fitted(self)
        features = validate_data(self, X, dtype=_FLOATS, reset=False)
        return features[:, self.support_] @ self.coef_[0, self.support_] + self.intercept_[0]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each sample's class."""
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def _svm(self, classes: np.ndarray) -> GramSVM:
        check_classification_targets(classes)
        if (kind := type_of_target(classes, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported. The type of the target is {kind}.")
        self.classes_, codes = np.unique(classes, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("SVMRFE needs samples of two classes, but y holds only one class.")
        is_relative = self.C == "scale"
        costs = compute_sample_weight(self.class_weight, classes) * (1.0 if is_relative else self.C)
        return GramSVM(np.arange(len(codes)), codes == 1, costs, np.empty((len(codes), 0)), is_relative)

    def _sizes(self, size: int) -> Iterator[int]:
        wanted = 0.5 if self.n_features_to_select is None else self.n_features_to_select
        last = int(wanted if isinstance(wanted, Integral) else max(wanted * size, 1))
        while size > last:
            size = max(last, size - int(self.step if self.step >= 1 else max(self.step * size, 1)))
            yield size

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
