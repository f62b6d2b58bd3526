import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from bidsclf.learning.calibration import Calibration, reliability
from bidsclf.learning.norms import Norms


def sample(seed, people, share, gap=2.0):
    rng = np.random.default_rng(seed)
    labels = np.arange(people) < people * share
    return rng.normal(gap * labels + 0.7, 1), labels


@given(st.integers(0, 1000), st.integers(20, 80), st.floats(0.2, 0.8), st.floats(2, 10))
def test_the_fit_is_scikit_learns_with_platts_targets_and_balanced_groups(seed, people, share, gap):
    margins, labels = sample(seed, people, share, gap)
    sizes = np.bincount(labels)
    doubt = 1 / (2 * sizes.prod() / people + 2)
    targets, weights = np.where(labels, 1 - doubt, doubt), 1 / sizes[labels.astype(int)]
    reference = LogisticRegression(C=1e12, tol=1e-10, solver="newton-cholesky").fit(
        np.tile(margins, 2)[:, None], np.repeat([1, 0], people), np.r_[weights * targets, weights * (1 - targets)]
    )
    fitted = Calibration.fit(np.tile(margins, (3, 1)), labels)
    assert (fitted.slope, fitted.intercept) == pytest.approx((reference.coef_[0, 0], reference.intercept_[0]), abs=1e-4)


@pytest.mark.parametrize("prevalence", [0.1, 0.5, 0.8])
def test_probabilities_hold_at_another_prevalence_than_the_trainings(prevalence):
    margins, labels = sample(0, 4000, 0.3)
    calibration = Calibration.fit(margins[None], labels)
    margins, labels = sample(1, 20_000, prevalence)
    for row in reliability(calibration.probabilities(margins, prevalence), labels):
        assert row["predicted"] == pytest.approx(row["observed"], abs=0.04)


@pytest.mark.parametrize("gap", [0.0, -1.0])
def test_margins_without_signal_give_the_prevalence(gap):
    margins, labels = sample(0, 3000, 0.3, gap)
    probabilities = Calibration.fit(margins[None], labels).probabilities(margins, 0.2)
    assert probabilities == pytest.approx(0.2, abs=0.04)


def ageing(seed, people):
    rng = np.random.default_rng(seed)
    ages, labels = rng.uniform(55, 85, people), np.arange(people) % 2 == 1
    return (100 - 0.5 * ages - 3 * labels + rng.normal(0, 2, people))[:, None], labels, ages


def test_norms_are_the_controls_line_through_age():
    values, labels, ages = ageing(0, 80)
    values[0], ages[2] = np.nan, np.nan
    line = np.polyfit(ages[~labels][2:], values[~labels][2:, 0], 1)
    norms = Norms.of(values, labels, ages)
    assert norms.against_controls(values[1], 70.0)[0] == pytest.approx(np.polyval(line, 70))
    assert norms.against_controls(values[1], np.nan)[0] == pytest.approx(np.nanmean(values[~labels]))


def test_new_controls_have_standard_z_scores():
    norms = Norms.of(*ageing(0, 2000))
    values, labels, ages = ageing(1, 2000)
    z = [norms.against_controls(value, age)[1][0] for value, age in zip(values[~labels], ages[~labels], strict=True)]
    assert (np.mean(z), np.std(z)) == pytest.approx((0, 1), abs=0.1)


def test_norms_say_nothing_of_a_feature_that_few_people_have():
    values, labels, ages = ageing(0, 40)
    values[4:] = np.nan
    norms = Norms.of(values, labels, ages)
    assert np.isnan([norms.mean, norms.sd, norms.level, norms.slope, norms.age_mean, *norms.group_means]).all()


@pytest.mark.parametrize("people", [5, 30, 300])
def test_a_column_is_flagged_on_another_scale_and_not_for_another_case_mix(people):
    rng = np.random.default_rng(people)
    labels = np.arange(200) % 2 == 1
    norms = Norms.of(rng.lognormal(np.where(labels, 6.4, 7.1), 0.35)[:, None], labels, np.full(200, np.nan))
    assert not any(norms.is_unlike(0, rng.lognormal(level, 0.35, people)) for level in (6.4, 7.1) for _ in range(20))
    assert norms.is_unlike(0, 5 * rng.lognormal(6.8, 0.45, people))
    assert people < 10 or norms.is_unlike(0, 0.15 * rng.lognormal(6.8, 0.45, people))
