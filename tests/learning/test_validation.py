import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidsclf.errors import DataError
from bidsclf.learning.multikernel_learner import MULTIKERNEL, MultiKernelLearner
from bidsclf.learning.permutation import NullStudy, p_value
from bidsclf.learning.validation import Batch, Fit, cross_validate, site_folds, stratified_folds


def row_numbers(folds):
    return Batch([Fit({"row": 1.0 * fold.test, "even": np.where(fold.test % 2, np.nan, 1)}) for fold in folds])


@given(st.integers(2, 10), st.integers(0, 30), st.integers(0, 30), st.integers(0, 100))
def test_each_repeat_tests_everyone_once_in_balanced_folds(count, more_positives, more_negatives, seed):
    labels = np.repeat([True, False], [count + more_positives, count + more_negatives])
    folds = stratified_folds(labels, count, 2, seed)
    for repeat in (folds[:count], folds[count:]):
        assert sorted(np.concatenate([fold.test for fold in repeat])) == list(range(len(labels)))
        assert np.ptp([labels[fold.test].sum() for fold in repeat]) <= 1
        assert np.ptp([len(fold.test) for fold in repeat]) <= 1
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == list(range(len(labels)))
        assert np.array_equal(fold.labels, labels[fold.train])


def test_too_few_people_are_refused():
    with pytest.raises(DataError, match="not 3 and 9"):
        stratified_folds(np.arange(12) < 3, 4, 1, 0)


def test_margins_reach_their_people_and_every_fold_scores_the_extra_ones():
    labels = np.arange(50) < 25
    found = cross_validate(row_numbers, stratified_folds(labels, 25, 2, 0), labels, np.array([True, False, False]))
    assert np.array_equal(found.held_out["row"].margin, found.held_out["row"].person)
    assert np.array_equal(found.extra["row"].margin, np.tile([50, 51, 52], 50))
    assert np.array_equal(found.held_out["even"].scored, np.arange(50) % 2 == 0)


def test_a_site_is_never_on_both_sides():
    labels, sites = np.arange(24) % 2 == 0, np.repeat([2, 0, 1, -1], 6)
    folds = site_folds(labels, sites, 0)
    assert [set(sites[fold.test]) for fold in folds] == [{0}, {1}, {2}]
    assert [set(sites[fold.train]) for fold in folds] == [{1, 2}, {0, 2}, {0, 1}]
    assert site_folds(sites == 0, np.where(sites == 0, 0, 1), 0) == []


def test_shuffled_labels_score_at_chance_unless_the_signal_is_the_site():
    sites = np.repeat([0, 1], 30)
    labels = np.where(np.arange(60) % 10 == 0, 1 - sites, sites) == 1
    values = 3 * sites[:, None] + np.random.default_rng(0).normal(size=(60, 5))
    learner = MultiKernelLearner({"a": values}, values[:, :0])
    free, within = (
        np.array(list(map(NullStudy(learner, MULTIKERNEL, labels, strata, 3, 0), range(30))))
        for strata in (np.zeros(60), sites)
    )
    assert free.mean() == pytest.approx(0.5, abs=0.05)
    assert p_value(0.9, free) == 1 / 31
    assert within.mean() > 0.8
