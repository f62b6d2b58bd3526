import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from bidsclf import MultiKernelSVC

BLOCKS = [slice(0, 6), slice(6, 8), slice(8, 12)]


@pytest.fixture
def data():
    generator = np.random.default_rng(0)
    y = generator.random(120) < 0.35
    X = generator.normal(size=(120, 12))
    X[:, 6:8] += 1.5 * y[:, None]
    return X * np.geomspace(0.01, 1000, 12) + 5, y


@parametrize_with_checks([MultiKernelSVC(), MultiKernelSVC([[0], slice(None)], kernel=["linear", "rbf"])])
def test_passes_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scaled", [True, False])
def test_linear_kernels_equal_concatenation_of_blocks_scaled_by_the_root_of_their_weight(data, scaled):
    X, y = data
    weights = np.array([0.2, 0.5, 0.3])
    ours = MultiKernelSVC(BLOCKS, weights=weights, scale_kernels=scaled, tol=1e-8).fit(X[:80], y[:80])
    sizes = np.array([6, 2, 4])
    Z = StandardScaler().fit(X[:80]).transform(X) * np.repeat(np.sqrt(weights / (sizes if scaled else 1)), sizes)
    peer = SVC(kernel="linear", class_weight="balanced", tol=1e-8).fit(Z[:80], y[:80])
    np.testing.assert_allclose(ours.decision_function(X[80:]), peer.decision_function(Z[80:]), atol=1e-4)


def test_each_modality_can_have_its_own_kernel(data):
    X, y = data
    X[:, 8:] = StandardScaler().fit_transform(X[:, 8:])
    modalities, kernels = dict(zip("abc", BLOCKS, strict=True)), {"c": polynomial_kernel, "a": "linear", "b": "rbf"}
    ours = MultiKernelSVC(modalities, kernel=kernels, weights="equal", tol=1e-8).fit(X, y)
    Z, own = StandardScaler().fit_transform(X), polynomial_kernel(X[:, 8:])
    mixed = (Z[:, :6] @ Z[:, :6].T / 6 + rbf_kernel(Z[:, 6:8]) + own / own.diagonal().mean()) / 3
    peer = SVC(kernel="precomputed", class_weight="balanced", tol=1e-8).fit(mixed, y)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(mixed), atol=1e-4)


def test_names_and_patterns_select_columns_in_a_pipeline_and_a_search(data):
    X, y = data
    frame = pd.DataFrame(X, columns=[*(f"mri_{i}" for i in range(6)), "tau", "abeta", *(f"pet_{i}" for i in range(4))])
    named = MultiKernelSVC({"mri": "mri_*", "csf": ["tau", "abeta"], "pet": frame.columns[8:]})
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), named)
    search = GridSearchCV(pipeline, {"multikernelsvc__C": [0.1, 1]}, cv=3, scoring="roc_auc").fit(frame, y)
    by_position = MultiKernelSVC(BLOCKS, C=search.best_params_["multikernelsvc__C"]).fit(X, y)
    assert search.best_score_ > 0.85
    np.testing.assert_allclose(search.decision_function(frame), by_position.decision_function(X), atol=5e-3)


def test_samples_that_lack_a_modality_are_still_classified(data):
    X, y = data
    X[::2, :6] = X[1::4, 8:] = np.nan
    assert cross_val_score(MultiKernelSVC(BLOCKS), X, y, cv=3, scoring="roc_auc").mean() > 0.85


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"modalities": ["tau"]}, "Names need a data frame"),
        ({"modalities": [[0, 99]]}, "does not select columns among the 12"),
        ({"modalities": BLOCKS, "weights": [1, 1]}, "one entry for each"),
        ({"modalities": BLOCKS, "weights": [1, -1, 1]}, "non-negative"),
        ({"modalities": BLOCKS, "kernel": ["linear", "rbf", "cubic"]}, "not 'cubic'"),
        ({"kernel": lambda a, b: np.ones((2, 2))}, "returned shape"),
    ],
)
def test_wrong_parameters_are_explained(data, parameters, message):
    with pytest.raises(ValueError, match=message):
        MultiKernelSVC(**parameters).fit(*data)
