"""What every classifier's validation adds: the covariates model, unseen sites, shuffled labels, and the saved model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bidsclf.errors import DataError
from bidsclf.learning.modalities import SvmOptions
from bidsclf.learning.multikernel_learner import MULTIKERNEL, MultiKernelLearner
from bidsclf.learning.permutation import NullStudy
from bidsclf.learning.predictions import Predictions
from bidsclf.learning.validation import Fold, Learner, cross_validate, site_folds
from bidsclf.levels.cohort.cohort import Cohort, Features
from bidsclf.levels.group.results import COVARIATES, Evaluation, all_covariates, site_codes
from bidsclf.levels.group.study import Study
from bidsclf.levels.saving import Headline, save_model


def evaluate(
    study: Study,
    cohort: Cohort,
    predictions: Mapping[str, Predictions],
    headline: str,
    learner: Learner,
    item_mb: float = 0,
) -> Evaluation:
    """Complete cross-validated `predictions`. `learner` is rerun for sites and shuffles, and must give `headline`."""
    labels = cohort.labels == 1
    by_site = {}
    if study.settings.site_column:
        folds = _site_folds(study, cohort)
        spread = study.spread(f"{cohort.contrast}: leaving out sites", item_mb)
        by_site = cross_validate(learner, folds, labels, ordered_map=spread).held_out
        by_site = {model: by_site[model] for model in predictions if model in by_site}
        by_site |= covariate_predictions(study, cohort, folds)
    null_aucs = None
    if study.settings.permutations:
        strata = site_codes(cohort) if study.settings.site_column else np.zeros(len(cohort), int)
        null_study = NullStudy(learner, headline, labels, strata, study.settings.folds, study.settings.random_seed)
        spread = study.spread(f"{cohort.contrast}: shuffled labels", item_mb)
        null_aucs = np.array(spread(null_study, range(study.settings.permutations)))
    predictions = {**predictions, **covariate_predictions(study, cohort, study.folds(cohort))}
    return Evaluation(cohort, cohort.contrast, predictions, headline, by_site, null_aucs)


def covariate_predictions(
    study: Study, cohort: Cohort, folds: list[Fold], extra: Cohort | None = None
) -> dict[str, Predictions]:
    """The model on age, sex, TIV and the named covariates, for `extra` if given; nothing where none is known."""
    names = all_covariates(cohort).names
    if not names:
        return {}
    tables = [cohort] if extra is None else [cohort, extra]
    values = np.vstack([aligned(all_covariates(each), names) for each in tables])
    options = SvmOptions(balance_classes=study.settings.balance_classes)
    learner = MultiKernelLearner({COVARIATES: values}, values[:, :0], options)
    extra_labels = None if extra is None else extra.labels == 1
    validation = cross_validate(
        learner, folds, cohort.labels == 1, extra_labels, study.spread("", kernels_mb(len(cohort), 1))
    )
    predictions = (validation.held_out if extra is None else validation.extra)[MULTIKERNEL]
    return {COVARIATES: predictions} if len(predictions.margin) else {}


def aligned(features: Features, names: Sequence[str]) -> np.ndarray:
    """The values of the named columns, with NaN for one that `features` lacks."""
    columns = dict(zip(features.names, features.values.T, strict=True))
    missing = np.full(len(features.values), np.nan)
    return np.array([columns.get(name, missing) for name in names]).reshape(len(names), len(missing)).T


def kernels_mb(people: int, modalities: int) -> float:
    """The memory of one fold: its kernels, their mixture, a cut-down copy and the solver's factor."""
    return (2 * modalities + 2) * people**2 * 8 / 2**20


def save_headline(
    study: Study, evaluation: Evaluation, model: str, arrays: dict[str, np.ndarray], details: dict[str, Any]
) -> None:
    """Save a model that was refitted on everyone, with the margins and scores that validate it."""
    predictions = evaluation.predictions[model]
    margins = np.full((study.settings.repeats, len(evaluation.cohort)), np.nan)
    margins[predictions.repeat, predictions.person] = predictions.margin
    scores = evaluation.scores_of(model).to_dict("records")
    save_model(study.folder, study.data, Headline(model, evaluation.cohort, arrays, details, margins, scores))


def _site_folds(study: Study, cohort: Cohort) -> list[Fold]:
    folds = site_folds(cohort.labels == 1, site_codes(cohort), study.settings.random_seed)
    if not folds:
        raise DataError(
            f"No site of column {study.settings.site_column!r} can be left out of {cohort.contrast}: the other sites "
            "must hold two people of each group. Name another column, or drop --site-column."
        )
    return folds
