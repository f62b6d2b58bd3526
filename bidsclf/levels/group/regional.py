"""The multi-kernel study of Zhang et al. (2011), on regional features and table columns."""

from dataclasses import asdict, replace

import numpy as np

from bidsclf.errors import DataError
from bidsclf.learning.modalities import SvmOptions
from bidsclf.learning.multikernel_learner import MULTIKERNEL, MultiKernelLearner, single_name
from bidsclf.learning.multikernel_weights import WeightSearch
from bidsclf.learning.predictions import Predictions
from bidsclf.learning.validation import refit
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.cohort.scans import MRI
from bidsclf.levels.group.evaluation import aligned, covariate_predictions, evaluate, kernels_mb, save_headline
from bidsclf.levels.group.methods import multikernel_methods
from bidsclf.levels.group.regional_blocks import describe, plan_descriptions
from bidsclf.levels.group.results import AnalysisResult, Part
from bidsclf.levels.group.study import Study
from bidsclf.reports.wording import listed


def run_multikernel(study: Study) -> AnalysisResult:
    """Every contrast. One that the user did not name is left out if it has too few people."""
    cohorts, left_out = [], []
    for contrast in study.data.contrasts:
        reason = study.data.lacks(contrast) or study.too_few(study.data.cohort(contrast))
        if reason and study.settings.contrast:
            raise DataError(reason)
        if reason:
            left_out.append(reason)
        else:
            cohorts.append(study.data.cohort(contrast))
    parts = [_analyse(study, cohort) for cohort in cohorts]
    return AnalysisResult(MULTIKERNEL, parts, cohorts, multikernel_methods(study.settings, cohorts), left_out)


def score_conversion(study: Study, training: Cohort, tested: Cohort) -> dict[str, Predictions]:
    """What the multi-kernel and covariates models of `training`'s folds say of the people of `tested`."""
    learner = _learner(study, training, tested)
    item_mb = _fold_mb(study, training)
    validation = study.validate(learner, training, f"{tested.contrast}: multi-kernel SVM", tested, item_mb)
    return validation.extra | covariate_predictions(study, training, study.folds(training), tested)


def _analyse(study: Study, cohort: Cohort) -> Part:
    headline, item_mb = _learner(study, cohort), _fold_mb(study, cohort)
    descriptions = plan_descriptions(study.settings, cohort)
    everything = replace(headline, rivals=True, descriptions=descriptions)
    validation = study.validate(everything, cohort, f"{cohort.contrast}: multi-kernel SVM", item_mb=item_mb)
    models = [MULTIKERNEL, *map(single_name, cohort.modalities), "concatenation", "vote"]
    reported = {model: validation.held_out[model] for model in models if model in validation.held_out}
    unusable = [name for name in cohort.modalities if not reported[single_name(name)].scored.any()]
    if len(unusable) == len(cohort.modalities):
        raise DataError(f"{cohort.contrast}: {_nothing_to_learn(unusable)} Name other columns with --modality.")
    evaluation = evaluate(study, cohort, reported, MULTIKERNEL, headline, item_mb)
    [final] = refit(headline, cohort.labels == 1, study.settings.random_seed).fits
    save_headline(
        study, evaluation, MULTIKERNEL, asdict(final.details.model), {"tiv_exponent": final.details.tiv_exponent}
    )
    blocks = describe(study, cohort, validation, descriptions, final.details)
    worries = [_nothing_to_learn(unusable)] if unusable else []
    return Part(f"{cohort.contrast} from {listed(cohort.modalities)}", cohort, blocks, evaluation, worries=worries)


def _nothing_to_learn(modalities: list[str]) -> str:
    return f"Nothing could be learned from {listed(modalities)}: the values are constant, or one group has almost none."


def _learner(study: Study, cohort: Cohort, extra: Cohort | None = None) -> MultiKernelLearner:
    settings = study.settings
    values = {name: features.values for name, features in cohort.modalities.items()}
    confounds, tiv_factors = cohort.covariates.values, cohort.tiv_factors
    if extra is not None:
        for name, features in cohort.modalities.items():
            values[name] = np.vstack([values[name], aligned(extra.modalities[name], features.names)])
        confounds = np.vstack([confounds, aligned(extra.covariates, cohort.covariates.names)])
        tiv_factors = np.concatenate([tiv_factors, extra.tiv_factors])
    options = SvmOptions(settings.regional_c, settings.scale_kernels, settings.balance_classes)
    search = WeightSearch(settings.weight_selection, settings.weight_step, settings.inner_folds)
    return MultiKernelLearner(values, confounds, options, search, volumes=(MRI, tiv_factors) if MRI in values else None)


def _fold_mb(study: Study, cohort: Cohort) -> float:
    """The memory that one fold needs, refused at once if the run has less."""
    needed, granted = kernels_mb(len(cohort), len(cohort.modalities)), study.settings.workers.mem_mb
    if granted and needed > granted:
        raise DataError(
            f"The kernels of {len(cohort):,} people and {len(cohort.modalities)} modalities need {needed:,.0f} MB, and "
            f"this run has {granted:,} MB. Ask for more memory, or use fewer modalities or people."
        )
    return needed
