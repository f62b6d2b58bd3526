from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_selection import RFE
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from bidsclf import SVMRFE
from bidsclf.learning.rfe import eliminate, sizes_through
from bidsclf.learning.rfe_products import FeatureTable
from bidsclf.learning.rfe_svm import GramSVM


def two_groups(seed, n_people, n_features):
    generator = np.random.default_rng(seed)
    labels = np.arange(n_people) % 3 == 0
    return generator.normal(2 + 0.6 * np.outer(labels, np.arange(n_features) < 10)), labels


@parametrize_with_checks([SVMRFE(), SVMRFE(2, step=1, C="scale", class_weight="balanced")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    seed=st.integers(0, 999),
    step=st.sampled_from([1, 7]),
    c=st.sampled_from([0.003, 0.1, 10]),
    class_weight=st.sampled_from([None, "balanced"]),
)
def test_the_order_of_elimination_is_scikit_learns(seed, step, c, class_weight):
    features, labels = two_groups(seed, 31, 70)
    svm = SVC(kernel="linear", C=c, class_weight=class_weight, tol=1e-8)
    theirs = RFE(svm, n_features_to_select=12, step=step).fit(features, labels)
    ours = SVMRFE(12, step=step, C=c, class_weight=class_weight).fit(features, labels)
    np.testing.assert_array_equal(ours.ranking_, theirs.ranking_)
    np.testing.assert_allclose(ours.decision_function(features), theirs.decision_function(features), atol=1e-3)


def test_a_share_is_of_what_remains_and_names_are_kept():
    features, labels = two_groups(0, 90, 100)
    frame = pd.DataFrame(features).add_prefix("x")
    model = SVMRFE(0.1, step=0.5, C="scale").fit(frame, np.where(labels, "AD", "CN"))
    assert list(np.bincount(model.ranking_)[1:]) == [10, 3, 12, 25, 50]
    assert len(set(model.get_feature_names_out()) & set(frame.columns[:10])) >= 6
    assert np.mean((model.predict(frame) == "AD") == labels) > 0.8


def test_ties_still_give_the_wanted_number():
    features, labels = two_groups(0, 20, 2)
    model = SVMRFE(5).fit(np.column_stack([np.ones((20, 30)), features]), labels)
    assert model.n_features_ == 5 and model.support_[-2:].all()


def test_sizes_fall_by_the_step_through_the_target():
    sizes = sizes_through(8000, 0.2, 650_000, 200)
    assert 8000 in sizes and sizes[0] >= 0.8 * 650_000 and 200 <= sizes[-1] < 250
    assert all(b / a == pytest.approx(0.8, abs=0.005) for a, b in pairwise(sizes))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(seed=st.integers(0, 999), n_sets=st.integers(1, 12), share=st.sampled_from([0, 0.01, 0.5, 0.97, 1]))
def test_shared_products_equal_plain_ones(seed, n_sets, share):
    generator = np.random.default_rng(seed)
    table = FeatureTable(generator.random((30_000, 6)), generator.uniform(0.8, 1.2, 6))
    sets = [np.flatnonzero(generator.random(30_000) < share).astype(np.int32) for _ in range(n_sets)]
    mixes = generator.normal(size=(n_sets, 6))
    weights = table.combine_people(sets, mixes)
    for rows, gram, mix, weight, sums in zip(
        sets, table.grams(sets), mixes, weights, table.project(sets, weights), strict=True
    ):
        features = table.values[rows] * table.scale
        mean = features.mean(axis=1, keepdims=True)
        centred = np.hstack([features - mean, mean])
        np.testing.assert_allclose(gram, centred.T @ centred, atol=1e-8)
        np.testing.assert_allclose(weight, features @ mix, atol=1e-12)
        np.testing.assert_allclose(sums, weight @ features, atol=1e-7)


def test_rounding_does_not_build_up_in_float32():
    features, labels = two_groups(1, 24, 100_000)
    table = FeatureTable(np.ascontiguousarray(features.T, np.float32), np.ones(24))
    svms = [GramSVM(np.arange(22), labels[:22], np.ones(22), np.empty((24, 0)), relative=True)]
    errors = []
    for (fit,) in eliminate(table, svms, [np.arange(100_000, dtype=np.int32)], sizes_through(50, 0.2, 100_000, 50)):
        exact = table.values[fit.rows].astype(float) - table.offset[fit.rows, None]
        margins = exact.T @ (exact @ fit.machine.mix) + fit.machine.intercept
        errors.append(np.abs(margins - fit.machine.margins).max() / np.abs(margins).max())
    assert len(errors) > 30 and max(errors) < 2e-5
