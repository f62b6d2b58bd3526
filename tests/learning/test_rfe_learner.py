import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVC

from bidsclf.learning.rfe_learner import Recipe, VoxelLearner
from bidsclf.learning.rfe_people import People
from bidsclf.learning.scores import mean_score
from bidsclf.learning.validation import cross_validate, site_folds, stratified_folds

FIELD = np.ones((10, 10, 12), bool)
LABELS = np.arange(48) % 3 == 0
OUTSIDE_LABELS = np.arange(10) % 2 == 0
RECIPE = Recipe(gm_threshold=0.1, vbm_alpha=0.05, c=1, balanced=True, rfe_voxels=400, rfe_step=0.2)


def maps(seed, labels, loss=0.1):
    """The last 100 voxels lie around the grey-matter threshold, and the first 60 hold the signal."""
    voxel = np.arange(FIELD.size)[:, None]
    mean = np.where(voxel < 1100, 0.5, 0.1) - loss * (voxel < 60) * labels
    return np.random.default_rng(seed).normal(mean, 0.05).astype(np.float32)


@pytest.fixture
def learner_of(tmp_path):
    def people(values, n_confounds):
        path, size = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", values.shape[1]
        np.save(path, values)
        generator = np.random.default_rng(size)
        return People(path, generator.uniform(0.97, 1.03, size), generator.normal(70, 5, (size, n_confounds)))

    def make(values, outside=None, n_confounds=0, recipe=RECIPE):
        extra = None if outside is None else people(outside, n_confounds)
        no_covariates = np.empty((values.shape[1], 0))
        return VoxelLearner(
            people(values, n_confounds), FIELD, np.arange(FIELD.size) < 500, no_covariates, recipe, extra
        )

    return make


@pytest.mark.parametrize("n_confounds", [0, 2])
def test_a_fold_equals_the_procedure_written_out(learner_of, n_confounds, monkeypatch):
    values, outside = maps(0, LABELS), maps(1, OUTSIDE_LABELS)
    learner, folds = learner_of(values, outside, n_confounds), stratified_folds(LABELS, 4, 1, 0)
    monkeypatch.setattr("bidsclf.learning.rfe_learner.echo_slopes", lambda *_: {})
    result, fold = cross_validate(learner, folds, LABELS, OUTSIDE_LABELS), folds[0]

    exponent = result.details[0]["wholegm"].tiv_exponent
    assert exponent < 1
    features = np.hstack(
        [values * learner.people.tiv_factors**exponent, outside * learner.extra.tiv_factors**exponent]
    ).T
    if n_confounds:
        confounds, controls = np.vstack([learner.people.confounds, learner.extra.confounds]), fold.train[~fold.labels]
        features -= LinearRegression().fit(confounds[controls], features[controls]).predict(confounds)
    kept = np.flatnonzero(values[:, fold.train].mean(axis=1) > 0.1)
    for size in [*(size for size in learner.sizes if 400 <= size < len(kept)), None]:
        training = features[fold.train][:, kept]
        svm = SVC(kernel="linear", C=1 / training.var(axis=0).sum(), class_weight="balanced", tol=1e-7)
        expected = svm.fit(training, fold.labels).decision_function(features[:, kept])
        kept = kept[np.argsort(-np.abs(svm.coef_[0]))[:size]]
    held_out, extra = result.held_out["wholegm-rfe"], result.extra["wholegm-rfe"]
    np.testing.assert_allclose(held_out.margin[held_out.fold == 0], expected[fold.test], atol=2e-3)
    np.testing.assert_allclose(extra.margin[extra.fold == 0], expected[48:], atol=2e-3)


@pytest.mark.parametrize("exponent", [0.8, 1])
def test_the_tiv_exponent_is_fitted_within_groups(tmp_path, exponent):
    tiv = np.random.default_rng(0).normal(1500 - 150 * LABELS, 130)
    np.save(tmp_path / "maps.npy", np.float32(maps(0, LABELS, loss=0) * (1 - 0.2 * LABELS) * (tiv / 1500) ** exponent))
    people = People(tmp_path / "maps.npy", 1500 / tiv, np.empty((48, 0)))
    assert people.tiv_exponent(np.arange(48), LABELS) == pytest.approx(exponent, abs=0.02)


def test_the_outside_people_change_nothing(learner_of):
    values, folds = maps(0, LABELS), stratified_folds(LABELS, 4, 1, 0)
    alone = cross_validate(learner_of(values), folds, LABELS)
    joined = cross_validate(learner_of(values, 50 * maps(1, OUTSIDE_LABELS)), folds, LABELS, OUTSIDE_LABELS)
    for model, predictions in alone.held_out.items():
        np.testing.assert_array_equal(predictions.margin, joined.held_out[model].margin)


def test_a_large_stack_is_read_in_slabs_and_never_sent_to_a_worker(learner_of, monkeypatch):
    people, rows = learner_of(maps(0, LABELS)).people, np.arange(3, FIELD.size, 7, dtype="i4")
    whole = people.project([rows], [np.sin(rows, dtype="f")])
    monkeypatch.setattr("bidsclf.learning.rfe_people._SLAB_BYTES", 50_000)
    np.testing.assert_allclose(people.project([rows], [np.sin(rows, dtype="f")]), whole, atol=1e-5)
    assert len(pickle.dumps(people)) < 2000


def test_a_held_out_person_does_not_change_the_folds_models(learner_of):
    values, (fold, *_) = maps(0, LABELS), stratified_folds(LABELS, 4, 1, 0)
    changed = values.copy()
    changed[:, fold.test[0]] = 1.5 - values[:, fold.test[0]]
    before, after = (learner_of(each, n_confounds=1)([fold]).fits[0] for each in (values, changed))
    for model in ("wholegm", "wholegm-rfe", "vbm", "vbm-rfe", "prior", "prior-rfe"):
        assert before.details[model].n_voxels == after.details[model].n_voxels > 0
        np.testing.assert_allclose(before.margins[model][1:], after.margins[model][1:], atol=1e-3)


def test_labels_without_signal_give_chance_for_every_set_and_size(learner_of):
    lenient = replace(RECIPE, vbm_alpha=0.9)  # so that the in-fold VBM does select noise
    aucs = []
    for seed in range(25):
        learner = learner_of(maps(seed, LABELS, loss=0), recipe=lenient)
        result = cross_validate(learner, stratified_folds(LABELS, 4, 1, seed), LABELS)
        aucs.append([mean_score(predictions) for predictions in result.held_out.values()])
    assert result.details[0]["wholegm-rfe"].n_voxels == 400
    assert np.abs(np.mean(aucs, axis=0) - 0.5).max() < 0.07


def test_removing_age_leaves_no_way_to_score_by_it(learner_of):
    recipe, aucs = replace(RECIPE, voxel_sets=("wholegm",), whole_curve=False, rfe_voxels=150, rfe_step=0.5), []
    labels = np.arange(120) % 2 == 0
    for seed in range(8):
        age = np.random.default_rng(seed).normal(1.5 * labels)
        learner = learner_of(maps(seed + 100, labels, loss=0) - np.float32(0.01 * age), recipe=recipe)
        learner = replace(learner, people=replace(learner.people, confounds=age[:, None]))
        result = cross_validate(learner, stratified_folds(labels, 4, 1, seed), labels)
        aucs.append([mean_score(predictions) for predictions in result.held_out.values()])
    assert np.abs(np.mean(aucs, axis=0) - 0.5).max() < 0.1


def test_a_fold_without_significant_voxels_says_so(learner_of):
    (fit,) = learner_of(maps(3, LABELS, loss=0))(stratified_folds(LABELS, 4, 1, 0)[:1]).fits
    assert fit.details["vbm"].n_voxels == fit.details["vbm-rfe"].n_voxels == 0
    assert not fit.margins["vbm"].any()


def test_the_maps_point_at_the_signal_and_small_sets_are_halved(learner_of):
    learner = learner_of(maps(0, LABELS), recipe=replace(RECIPE, rfe_voxels=600))
    batch = learner(site_folds(LABELS, np.arange(48) % 4, 0))
    sums = batch.summary["wholegm-rfe"]
    assert (sums.times_kept[:60] == 4).all() and sums.times_kept.sum() == 4 * 600
    assert (sums.weights[:60] < 0).all()
    (pattern,) = learner.people.table.combine_people([np.arange(FIELD.size, dtype="i4")], sums.pattern_mix[None])
    assert set(np.argsort(pattern)[:60]) == set(range(60))
    assert batch.fits[0].details["prior-rfe"].n_voxels == pytest.approx(250, rel=0.12)
