import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nilearn.mass_univariate import permuted_ols
from scipy import ndimage, stats

from bidsclf.learning.vbm import draw_orders, family_wise_p, permuted_t, two_sample_design
from bidsclf.learning.vbm_folds import FieldThreshold, fold_t_maps, grey_matter_rows
from bidsclf.learning.vbm_threshold import family_wise_threshold, resel_counts


def plain_t(values, labels, covariates):
    design = np.column_stack([labels, np.ones(len(labels)), covariates]).astype(float)
    slopes, squares = np.linalg.lstsq(design, values.T.astype(float))[:2]
    return slopes[0] / np.sqrt(squares / (len(design) - design.shape[1]) * np.linalg.inv(design.T @ design)[0, 0])


def t_map(values, labels, covariates):
    return permuted_t(values, two_sample_design(labels, covariates), draw_orders(len(labels), 1, 0))[0]


def small_study(seed, n_people=40, n_voxels=300):
    generator = np.random.default_rng(seed)
    labels = np.arange(n_people) % 2 == 0
    covariates = np.column_stack([generator.normal(70 + 4 * labels, 5), generator.normal(1500, 150, n_people)])
    values = generator.normal(0.5 - 0.002 * covariates[:, 0] - 0.02 * labels, 0.05, (n_voxels, n_people))
    return values.astype(np.float32), labels, covariates


def smooth_noise(generator, shape, n_people, sigma):
    noise = ndimage.gaussian_filter(
        generator.standard_normal((*shape, n_people), "f"), (sigma,) * 3 + (0,), mode="wrap"
    )
    return noise.reshape(-1, n_people) / noise.std()


def test_t_agrees_with_least_squares_and_nilearn():
    values, labels, covariates = small_study(0)
    theirs = permuted_ols(1.0 * labels[:, None], values.T.astype(float), covariates, n_perm=0)["t"][0]
    np.testing.assert_allclose(t_map(values, labels, covariates), plain_t(values, labels, covariates), atol=1e-5)
    np.testing.assert_allclose(t_map(values, labels, covariates), theirs, atol=1e-5)


def test_without_covariates_it_is_students_test():
    values, labels, _ = small_study(1)
    expected = stats.ttest_ind(values[:, labels].astype(float), values[:, ~labels].astype(float), axis=1).statistic
    np.testing.assert_allclose(t_map(values, labels, np.empty((40, 0))), expected, atol=1e-5)


def test_constant_empty_and_repeated_covariates_change_nothing():
    values, labels, covariates = small_study(2)
    padded = np.column_stack([covariates, np.full(40, 0.1), np.full(40, np.nan), 3 * covariates[:, 0]])
    np.testing.assert_allclose(t_map(values, labels, padded), t_map(values, labels, covariates), atol=1e-5)


def test_a_covariate_equal_to_the_groups_leaves_nothing_to_test():
    _, labels, _ = small_study(3)
    assert not two_sample_design(labels, 5.0 * labels[:, None] + 60).is_testable
    nearly = two_sample_design(labels, (labels + np.linspace(0, 0.1, 40))[:, None])
    assert nearly.is_testable and nearly.share_explained > 0.99


def test_a_constant_voxel_has_no_t():
    _, labels, covariates = small_study(4)
    values = np.float32([[0], [0.3]]) * np.ones(40, "f")
    assert not t_map(values, labels, covariates).any()
    assert not fold_t_maps(values, [np.arange(40)], [two_sample_design(labels, covariates)]).any()


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    seed=st.integers(0, 999), n_people=st.integers(10, 150), rare=st.integers(1, 4), tail=st.sampled_from([1, 3, 50])
)
def test_maxima_equal_those_of_freedman_and_lane_written_out(seed, n_people, rare, tail):
    _, labels, covariates = small_study(seed, n_people)
    covariates = np.column_stack([covariates, np.arange(n_people) < rare])
    values = np.random.default_rng(seed).standard_t(tail, (700, n_people)).astype(np.float32)
    nuisance = np.column_stack([np.ones(n_people), covariates])
    residuals = values - (nuisance @ np.linalg.lstsq(nuisance, values.T)[0]).T
    orders = draw_orders(n_people, 25, seed)
    expected = [np.abs(plain_t(residuals[:, np.argsort(order)], labels, covariates)).max() for order in orders]
    np.testing.assert_allclose(
        permuted_t(values, two_sample_design(labels, covariates), orders)[1], expected, rtol=2e-2
    )


def test_corrected_p_counts_the_observed_data():
    np.testing.assert_allclose(family_wise_p(np.array([0, -2.0, 9]), np.array([1.0, 2, 3])), [1, 0.75, 0.25])


def test_family_wise_error_is_near_five_percent_over_null_studies():
    generator, shape, n_people, n_studies = np.random.default_rng(0), (14, 14, 14), 30, 300
    labels, everyone, field = np.arange(n_people) < 13, np.arange(n_people), np.ones(shape, bool)
    by_permutation = by_random_field = 0
    for study in range(n_studies):
        age = generator.normal(labels, 1)[:, None]  # differs between the groups, and acts on every voxel
        values = smooth_noise(generator, shape, n_people, 1.7) + age.T.astype("f")
        design = two_sample_design(labels, age)
        t, maxima = permuted_t(values, design, draw_orders(n_people, 199, study))
        by_permutation += family_wise_p(t, maxima).min() <= 0.05
        by_random_field += np.abs(t).max() > FieldThreshold(values, field)(np.arange(len(t)), everyone, design, 0.05)
    assert 0.025 < by_permutation / n_studies < 0.08
    assert 0.005 < by_random_field / n_studies < 0.08


def test_each_fold_gets_the_mask_and_t_map_of_its_own_people():
    values, labels, covariates = small_study(5, n_voxels=2500)
    trains = [np.arange(30), np.arange(7, 40)]
    designs = [two_sample_design(labels[train], covariates[train]) for train in trains]
    for train, t, rows in zip(
        trains, fold_t_maps(values, trains, designs), grey_matter_rows(values, trains, 0.345), strict=True
    ):
        np.testing.assert_allclose(t, plain_t(values[:, train], labels[train], covariates[train]), atol=1e-3)
        np.testing.assert_array_equal(rows, np.flatnonzero(values[:, train].mean(axis=1) > 0.345))


def test_resels_of_a_box():
    x, y, z = 10 / 2, 6 / 3, 8 / 4
    expected = [1, x + y + z, x * y + y * z + x * z, x * y * z]
    np.testing.assert_allclose(resel_counts(np.ones((11, 7, 9), bool), np.array([2.0, 3, 4])), expected)


def test_rough_data_get_bonferroni_and_smooth_data_less():
    mask = np.ones((40, 40, 40), bool)
    bonferroni = stats.t.isf(0.025 / mask.size, 100)
    assert family_wise_threshold(mask, np.ones(3), 100, 0.05) == pytest.approx(bonferroni)
    assert 3.5 < family_wise_threshold(mask, np.full(3, 8.0), 100, 0.05) < bonferroni - 0.5


def test_the_threshold_follows_the_true_smoothness():
    shape, sigma, people = (32, 32, 32), 2.5, np.arange(40)
    values, field = smooth_noise(np.random.default_rng(1), shape, 40, sigma), np.ones(shape, bool)
    design = two_sample_design(people < 20, np.empty((40, 0)))
    expected = family_wise_threshold(field, np.full(3, 2.355 * sigma), 38, 0.05)
    assert FieldThreshold(values, field)(np.arange(field.size), people, design, 0.05) == pytest.approx(
        expected, abs=0.06
    )
