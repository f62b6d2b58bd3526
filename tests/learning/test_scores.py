import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, chi2_contingency, ttest_ind
from sklearn import metrics

from bidsclf.learning.agreement import agreement
from bidsclf.learning.group_differences import category_difference_p, mean_difference_p
from bidsclf.learning.predictions import Predictions
from bidsclf.learning.scores import FALSE_POSITIVE_RATES, METRICS, difference, mean_score, roc_curve, score
from bidsclf.learning.validation import Batch, Fit, cross_validate, stratified_folds


def noisy_predictions(seed, people=50, repeats=3):
    """Rounded margins, so that there are ties, on a scale that differs from fold to fold."""
    generator = np.random.default_rng(seed)
    labels = np.arange(people) < generator.integers(10, people - 10)

    def learner(folds):
        margins = [np.round(labels[f.test] - 0.5 + generator.normal(size=len(f.test))) * (f.number + 1) for f in folds]
        return Batch([Fit({"model": margin}) for margin in margins])

    return cross_validate(learner, stratified_folds(labels, 4, repeats, seed), labels).held_out["model"]


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_scores_agree_with_scikit_learn(seed):
    found = noisy_predictions(seed)
    repeats = [found.where(found.repeat == repeat) for repeat in range(3)]
    calls = [(each.truth, each.margin > 0) for each in repeats]
    folds = [[each.where(each.fold == fold) for fold in range(4)] for each in repeats]
    expected = {
        "auc": [np.mean([metrics.roc_auc_score(fold.truth, fold.margin) for fold in own]) for own in folds],
        "balanced_accuracy": [metrics.balanced_accuracy_score(*pair) for pair in calls],
        "accuracy": [metrics.accuracy_score(*pair) for pair in calls],
        "sensitivity": [metrics.recall_score(*pair) for pair in calls],
        "specificity": [metrics.recall_score(*pair, pos_label=False) for pair in calls],
    }
    for metric, values in expected.items():
        result = score(found, metric)
        assert (result.value, result.min, result.max) == pytest.approx((np.mean(values), min(values), max(values)))
        assert 0 <= result.ci_low <= result.value <= result.ci_high <= 1


@pytest.mark.parametrize("right", [0, 7, 20])
def test_an_external_sensitivity_gets_wilsons_interval(right):
    found = score(Predictions.single(np.ones(20), np.where(np.arange(20) < right, 1.0, -1.0)), "sensitivity")
    assert (found.ci_low, found.ci_high) == pytest.approx(binomtest(right, 20).proportion_ci(method="wilson"), abs=2e-4)


def test_a_perfect_score_on_few_people_is_not_certain():
    labels = np.arange(16) < 8
    assert all(score(Predictions.single(labels, labels - 0.5), metric).ci_low < 0.85 for metric in METRICS)


def test_more_repeats_do_not_narrow_the_interval():
    few, many = (score(noisy_predictions(1, repeats=repeats)) for repeats in (2, 40))
    assert many.ci_high - many.ci_low == pytest.approx(few.ci_high - few.ci_low, rel=0.15)


def test_a_score_that_needs_an_absent_class_is_undefined():
    one_class = Predictions.single(np.ones(5), np.ones(5))
    nobody = Predictions.single(np.arange(4) < 2, np.full(4, np.nan))
    assert np.isnan([score(one_class, metric).value for metric in ("auc", "specificity", "balanced_accuracy")]).all()
    assert np.isnan([score(nobody, metric).ci_low for metric in METRICS]).all()
    assert np.isnan(difference(nobody, nobody).value)


def test_paired_intervals_cover_a_true_difference_of_zero_and_gain_from_pairing():
    generator, labels = np.random.default_rng(0), np.arange(100) < 50
    covered = []
    for _ in range(200):
        shared = labels + generator.normal(size=100)
        first, second = (Predictions.single(labels, shared + 0.4 * generator.normal(size=100)) for _ in range(2))
        found = difference(first, second)
        covered.append(found.ci_low <= 0 <= found.ci_high)
    assert 0.9 <= np.mean(covered) <= 0.99
    assert found.ci_high - found.ci_low < score(first).ci_high - score(first).ci_low


def test_a_difference_uses_only_the_people_whom_both_scored():
    full = noisy_predictions(2)
    found = difference(full, full.where(full.person % 3 > 0))
    assert (found.value, found.ci_low, found.ci_high) == pytest.approx((0, 0, 0), abs=1e-6)


def test_the_area_under_the_curve_is_the_auc():
    generator, labels = np.random.default_rng(3), np.arange(300) < 100
    found = Predictions.single(labels, np.round(labels + generator.normal(size=300), 1))
    assert np.trapezoid(roc_curve(found), FALSE_POSITIVE_RATES) == pytest.approx(mean_score(found), abs=0.003)


def test_agreement_matches_scikit_learn():
    generator, labels = np.random.default_rng(4), np.arange(80) < 30
    a, b = labels - 0.5 + generator.normal(size=(2, 80))
    found = agreement(Predictions.single(labels, a), Predictions.single(labels, b))
    assert found.kappa == pytest.approx(metrics.cohen_kappa_score(a > 0, b > 0))
    assert found.jaccard == pytest.approx(metrics.jaccard_score((a > 0) == labels, (b > 0) == labels))
    assert found.jaccard_positive == pytest.approx(metrics.jaccard_score(a > 0, b > 0))


def test_group_differences_match_scipy():
    generator, labels = np.random.default_rng(5), np.arange(60) < 25
    ages, sites = generator.normal(size=60) + 0.5 * labels, generator.integers(3, size=60)
    ages[::7] = np.nan
    counts = [np.bincount(sites[side]) for side in (labels, ~labels)]
    assert mean_difference_p(ages, labels) == pytest.approx(
        ttest_ind(ages[labels], ages[~labels], nan_policy="omit")[1]
    )
    assert category_difference_p(sites, labels) == pytest.approx(chi2_contingency(counts).pvalue)
