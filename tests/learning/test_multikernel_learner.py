from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_ind
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bidsclf.learning.confounds import ConfoundFit
from bidsclf.learning.imputation import Imputer
from bidsclf.learning.modalities import SvmOptions
from bidsclf.learning.multikernel_learner import MULTIKERNEL, Descriptions, MultiKernelLearner, vote
from bidsclf.learning.multikernel_weights import WeightSearch, best_weights, weight_grid
from bidsclf.learning.predictions import Predictions
from bidsclf.learning.scaling import confound_slopes, t_statistics
from bidsclf.learning.scores import METRICS, mean_score, score
from bidsclf.learning.validation import cross_validate, deal, refit, stratified_folds

LABELS = np.arange(80) < 35
NO_CONFOUNDS = np.zeros((80, 0))
DESCRIPTIONS = Descriptions(weight_grid(3, 0.5), [1, 5], ["a", "b"], repeats=1)


def features(generator, effect, labels=LABELS, sizes=(30, 12, 3)):
    return {
        name: generator.normal(size=(len(labels), size)) + effect * labels[:, None] / np.sqrt(size)
        for name, size in zip("abc", sizes, strict=False)
    }


def messy_learner(seed=0):
    """Confounds, whole modalities missing, scattered gaps and a constant column."""
    generator = np.random.default_rng(seed)
    values, confounds = features(generator, 1.5), generator.normal(size=(80, 2)) + LABELS[:, None]
    values["b"][generator.random(80) < 0.3] = values["c"][generator.random(80) < 0.3] = np.nan
    values["a"][generator.random((80, 30)) < 0.02], values["a"][:, 0] = np.nan, 0.1
    return MultiKernelLearner(values, confounds, rivals=True, descriptions=DESCRIPTIONS)


def validate(learner, labels=LABELS, seed=0):
    return cross_validate(learner, stratified_folds(labels, 4, 1, seed), labels).held_out


def test_the_papers_procedure_matches_one_built_from_scikit_learn():
    values, [fold, *_] = features(np.random.default_rng(0), 1.3), stratified_folds(LABELS, 4, 1, 0)
    options, search = SvmOptions(scale_kernels=False, balance_classes=False), WeightSearch("accuracy", 0.25, 4)
    [fit] = MultiKernelLearner(values, NO_CONFOUNDS, options, search, rivals=True)([fold]).fits
    blocks = [StandardScaler().fit(each[fold.train]).transform(each) for each in values.values()]
    inner, svc = PredefinedSplit(deal(fold.labels, 4, np.random.default_rng(fold.seed))), SVC(kernel="linear", tol=1e-6)

    def stacked(weights):
        return np.hstack([np.sqrt(weight) * block for weight, block in zip(weights, blocks, strict=True)])

    def accuracy(weights):
        return np.mean(cross_val_predict(svc, stacked(weights)[fold.train], fold.labels, cv=inner) == fold.labels)

    chosen = fit.details.model.kernel_weights
    assert accuracy(chosen) == max(map(accuracy, weight_grid(3, 0.25)))
    for model, weights in {MULTIKERNEL: chosen, "concatenation": (1, 1, 1), "single-b": (0, 1, 0)}.items():
        expected = svc.fit(stacked(weights)[fold.train], fold.labels).decision_function(stacked(weights)[fold.test])
        np.testing.assert_allclose(fit.margins[model], expected, atol=0.02)


def test_a_test_person_changes_nobody_elses_margin():
    learner, [fold, *_] = messy_learner(), stratified_folds(LABELS, 4, 1, 0)
    changed = np.isin(np.arange(80), fold.test[1:])[:, None]
    values = {name: np.where(changed, 50 - 9 * each, each) for name, each in learner.modalities.items()}
    other = replace(learner, modalities=values, confounds=np.where(changed, 99, learner.confounds))
    before, after = (each([fold]).fits[0].margins for each in (learner, other))
    assert len(before) == 18
    for model in before:
        np.testing.assert_allclose(after[model][0], before[model][0], atol=1e-9)


def test_the_saved_weights_give_the_margins_that_were_validated():
    learner, [fold, *_] = messy_learner(), stratified_folds(LABELS, 4, 1, 0)
    [fit] = learner([fold]).fits
    values = np.hstack([*learner.modalities.values()])[fold.test]
    np.testing.assert_allclose(
        fit.details.model.margins(values, learner.confounds[fold.test]), fit.margins[MULTIKERNEL]
    )
    assert np.isnan(fit.details.model.margins(np.full((1, 45), np.nan), np.zeros((1, 2)))).all()


def test_without_signal_every_model_is_at_chance_and_its_intervals_say_so():
    studies = [
        validate(
            MultiKernelLearner(
                features(np.random.default_rng(seed), 0), NO_CONFOUNDS, rivals=True, descriptions=DESCRIPTIONS
            )
        )
        for seed in range(30)
    ]
    for model in studies[0]:
        assert np.mean([mean_score(study[model]) for study in studies]) == pytest.approx(0.5, abs=0.05), model
    scores = [score(study[model]) for study in studies for model in (MULTIKERNEL, "single-a", "single-b", "single-c")]
    assert np.mean([each.ci_low <= 0.5 <= each.ci_high for each in scores]) >= 0.9


def test_intervals_cover_the_final_models_score_on_fresh_people():
    fresh_labels, covered = np.arange(2000) < 875, []
    for seed in range(100):
        generator = np.random.default_rng(seed)
        effect = generator.uniform(0.5, 2.5)
        learner = MultiKernelLearner(features(generator, effect, sizes=[20]), NO_CONFOUNDS)
        fresh = features(generator, effect, fresh_labels, [20])["a"]
        model = refit(learner, LABELS, seed).fits[0].details.model
        truth, found = (
            Predictions.single(fresh_labels, model.margins(fresh, fresh[:, :0])),
            validate(learner)[MULTIKERNEL],
        )
        covered.append([(s := score(found, m)).ci_low <= mean_score(truth, m) <= s.ci_high for m in METRICS])
    assert np.mean(covered, axis=0).min() >= 0.9


@pytest.mark.parametrize("shares", [(0.9, 0.15), (0.2, 1.0), (0.8, 0.0)])
def test_missingness_that_follows_the_diagnosis_earns_nothing(shares):
    found = []
    for seed in range(25):
        generator = np.random.default_rng(seed)
        values = features(generator, 0, sizes=(5, 60, 3))
        for name in "bc":
            values[name] += 100
            values[name][generator.random(80) >= np.where(LABELS, *shares)] = np.nan
        predictions = validate(MultiKernelLearner(values, NO_CONFOUNDS))[MULTIKERNEL]
        assert predictions.scored.all()
        found.append([mean_score(predictions, metric) for metric in ("auc", "balanced_accuracy")])
    assert np.mean(found, axis=0) == pytest.approx(0.5, abs=0.05)


def test_removing_age_leaves_chance_where_age_is_all_there_is_and_keeps_real_signal():
    found = []
    for seed in range(15):
        generator = np.random.default_rng(seed)
        age = generator.normal(size=(80, 1)) + 1.5 * LABELS[:, None]
        aged = generator.normal(size=(80, 100)) + 0.5 * age
        ill = aged + 0.5 * LABELS[:, None] * generator.choice([-1, 1], 100)
        cases = (aged, NO_CONFOUNDS), (aged, age), (ill, age)
        found.append([mean_score(validate(MultiKernelLearner({"a": x}, c))[MULTIKERNEL]) for x, c in cases])
    confounded, cleaned, real = np.mean(found, axis=0)
    assert confounded > 0.75
    assert cleaned == pytest.approx(0.5, abs=0.07)
    assert real > 0.9


def test_nothing_is_removed_for_a_category_that_no_control_had():
    generator = np.random.default_rng(0)
    sites = np.repeat([0, 1, 2], [60, 15, 5])
    confounds = np.column_stack([generator.normal(70, 8, 80), np.eye(4)[sites]])
    values = (sites**2 + 0.1 * confounds[:, 0])[:, None]
    fit = ConfoundFit.on(confounds)
    np.testing.assert_allclose(values - fit.design(confounds) @ fit.projector @ values, values.mean())
    strangers = np.array([[confounds[:, 0].mean(), 0, 0, 0, new] for new in (0, 1)])
    np.testing.assert_allclose(fit.design(strangers) @ fit.projector @ values, 0, atol=1e-9)


def test_confound_slopes_and_t_values_use_only_known_values():
    generator = np.random.default_rng(0)
    confounds, values = generator.normal(size=(80, 2)) * [1e5, 1], generator.normal(size=(80, 3))
    values[::3, 1] = np.nan
    known = ~np.isnan(values[:, 1])
    expected = np.linalg.lstsq(np.column_stack([confounds, np.ones(80)])[known], values[known, 1])[0]
    np.testing.assert_allclose(confound_slopes(values, confounds)[:, 1], expected[:2])
    peer = ttest_ind(values[LABELS], values[~LABELS], nan_policy="omit")
    np.testing.assert_allclose(t_statistics(values, LABELS)[0], peer.statistic)


@pytest.mark.parametrize("size", [4, 200])
def test_imputation_is_ridge_regression(size):
    generator, has = np.random.default_rng(0), np.arange(40) < 30
    other, own = generator.normal(size=(40, size)), generator.normal(size=(40, 3)) * has[:, None]
    present = np.column_stack([np.ones(40, bool), has])
    peer = Ridge(5 * size, fit_intercept=False).fit(other[has], own[has])
    np.testing.assert_allclose(
        Imputer([other, own], present).fill([other, own], present)[1][~has], peer.predict(other[~has])
    )


def test_the_grid_has_66_points_walked_in_single_steps():
    grid = weight_grid(3, 0.1)
    assert len(np.unique(grid, axis=0)) == len(grid) == 66
    np.testing.assert_allclose(grid.sum(axis=1), 1)
    np.testing.assert_allclose(np.abs(np.diff(grid, axis=0)).sum(axis=1), 0.2)


def test_with_many_modalities_the_search_stays_small_and_finds_the_useful_ones():
    ideal, tried = np.append([0.5, 0.5], np.zeros(18)), []

    def losses(candidates):
        tried.extend(candidates)
        return np.tile(np.sum((candidates - ideal) ** 2, axis=1, keepdims=True), 5)

    assert best_weights(losses, 20, WeightSearch())[:2].sum() > 0.9
    assert len(tried) < 170


def test_weights_that_score_alike_give_way_to_equal_ones():
    assert best_weights(lambda rows: np.ones((len(rows), 5)), 3, WeightSearch()) == pytest.approx(1 / 3)


def test_the_vote_is_a_majority_of_those_who_can_vote():
    margins = np.array([[0.1, 0.1, np.nan, np.nan], [0.1, -2, np.nan, np.nan], [-9, np.nan, 0.3, np.nan]])
    np.testing.assert_array_equal(np.sign(vote(margins)), [1, -1, 1, np.nan])


@pytest.mark.parametrize("exponent", [0.7, 1.0])
def test_head_size_alone_gives_no_signal_whatever_power_volumes_follow(exponent):
    random = np.random.default_rng(0)
    labels = np.arange(160) % 2 == 1
    factors = np.exp(random.normal(-0.2 * labels, 0.1))
    divided = factors[:, None] ** (1 - exponent) * random.normal(1, 0.03, (160, 30))
    divided[:6] = np.nan
    learner = MultiKernelLearner({"mri": divided}, np.zeros((160, 0)), volumes=("mri", factors))
    result = cross_validate(learner, stratified_folds(labels, 5, 1, 0), labels)
    assert [fold.tiv_exponent for fold in result.details] == pytest.approx([exponent] * 5, abs=0.02)
    predictions = result.held_out["multikernel"]
    assert np.mean((predictions.margin > 0) == predictions.truth) < 0.62


def test_a_category_that_only_a_tested_person_has_changes_nobody_elses_margin():
    modalities = features(np.random.default_rng(0), 0.5)
    modalities["a"][::3] = np.nan
    [fold, *_] = stratified_folds(LABELS, 4, 1, 0)
    widened = modalities | {"b": np.column_stack([modalities["b"], np.arange(80) == fold.test[0]])}
    plain, wide = (MultiKernelLearner(each, NO_CONFOUNDS)([fold]).fits[0].margins for each in (modalities, widened))
    assert wide[MULTIKERNEL] == pytest.approx(plain[MULTIKERNEL], abs=1e-6)
