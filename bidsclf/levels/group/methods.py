"""Paragraphs for a paper's methods section, written from the settings and the data that were used."""

from collections.abc import Iterator, Sequence

from bidsclf import __version__
from bidsclf.dataset.t1w_scans import OWN_SEGMENTATION
from bidsclf.learning.multikernel_weights import WeightSearch
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.cohort.scans import MRI, OUR_MAPS, PET
from bidsclf.levels.group.results import Evaluation
from bidsclf.levels.group.study import Study
from bidsclf.reports.wording import counted, listed
from bidsclf.settings import Settings


def data_methods(study: Study, cohort: Cohort) -> str:
    return " ".join(_data_sentences(study, cohort))


def validation_methods(study: Study, evaluations: Sequence[Evaluation]) -> str:
    return " ".join(_validation_sentences(study, evaluations))


def multikernel_methods(settings: Settings, cohorts: Sequence[Cohort]) -> str:
    return " ".join(_multikernel_sentences(settings, cohorts)) if cohorts else ""


def _data_sentences(study: Study, cohort: Cohort) -> Iterator[str]:
    data, settings = study.data, study.settings
    yield f"Data were analysed with bidsclf {__version__}, using one visit of each person."
    if settings.stable_diagnosis:
        yield "Only people who kept their diagnosis at every later visit were used for training."
    made = data.recipe(cohort).preprocessing
    if data.has_maps and data.map_source == OUR_MAPS:
        yield _anatomy_sentence(made[MRI])
    elif data.has_maps:
        yield f"Modulated grey-matter maps came from {data.map_source.tool}."
    if made.get(PET):
        reference = made[PET].get("pet_reference")
        yield f"PET was rigidly aligned to the T1-weighted scan and divided by its mean in the {reference}."
    if data.image_modalities:
        atlas = data.template_atlas.name
        yield f"Regions were those of the {atlas} atlas{' [@manera2020]' * (atlas == 'CerebrA')}."


def _anatomy_sentence(made: dict[str, object]) -> str:
    tool = made.get("segmentation", OWN_SEGMENTATION)
    return (
        f"T1-weighted scans were {'denoised, ' if made.get('denoise') else ''}corrected for bias and segmented into "
        f"tissue fractions{'' if tool == OWN_SEGMENTATION else f' by {tool}'}, then diffeomorphically registered to "
        "the MNI152NLin2009cSym template [@fonov2011]."
    )


def _multikernel_sentences(settings: Settings, cohorts: Sequence[Cohort]) -> Iterator[str]:
    modalities = cohorts[0].modalities
    sizes = listed(f"{name} ({counted(len(each.names), 'feature', 'features')})" for name, each in modalities.items())
    scaled = ", scaled to a mean diagonal of 1" if settings.scale_kernels else ""
    yield (
        f"Following Zhang et al. [@zhang2011], features were z-scored on the training set and gave one linear kernel "
        f"for each modality{scaled}: {sizes}."
    )
    balanced = ", classes weighted to balance" if settings.balance_classes else ""
    yield f"An SVM [@cortes1995] (C = {settings.regional_c:g}{balanced}) was trained on their weighted sum."
    if len(modalities) > 1:
        yield _weights_sentence(settings, len(modalities))
        yield "It was compared on the same folds with each modality alone, their concatenation and their majority vote."
    if settings.complete_cases:
        yield "Only people with complete data were included."
    elif not all(features.present.all() for cohort in cohorts for features in cohort.modalities.values()):
        yield (
            "Everyone with at least one modality was included: a missing modality was predicted from the person's "
            "other modalities by ridge regression, about a centre that favours neither group, and training costs "
            "were weighted so that the pattern of missing modalities did not predict the group."
        )
    yield "Feature weights were interpreted through their activation patterns [@haufe2014]."


def _weights_sentence(settings: Settings, modalities: int) -> str:
    if settings.weight_selection == "equal":
        return "The kernels had equal weights."
    on_grid = WeightSearch(step=settings.weight_step).uses_grid(modalities)
    search = f"from a grid of step {settings.weight_step:g}" if on_grid else "by a search along one modality at a time"
    rule = {
        "accuracy": "the most accurate",
        "smooth": "those nearest to equal among the weights within one standard error of the lowest logistic loss",
    }[settings.weight_selection]
    return f"Weights were chosen {search} in an inner {settings.inner_folds}-fold cross-validation, taking {rule}."


def _validation_sentences(study: Study, evaluations: Sequence[Evaluation]) -> Iterator[str]:
    data, settings = study.data, study.settings
    repeated = f", repeated {settings.repeats} times" if settings.repeats > 1 else ""
    yield (
        f"Classifiers were validated by stratified {settings.folds}-fold cross-validation{repeated} (seed "
        f"{settings.random_seed}), with scaling, selection and tuning learned inside each training set."
    )
    if data.has_maps:
        how = "divided by a power, fitted in each training set, of" if data.tiv_corrected else "not corrected for"
        yield f"Their volumes and maps were {how} the intracranial volume."
    if settings.covariates:
        yield (
            f"The linear effect of {listed(settings.covariates)} was fitted on each training set's controls and "
            "removed from the features [@dukart2011]; what remained of it in the margins of held-out training controls "
            "was removed from the margins."
        )
    yield (
        "The AUC was averaged over folds. 95% intervals are score intervals over people [@newcombe2006], widened for "
        "the training data that folds share, and models were compared by paired intervals [@newcombe1998]."
    )
    # A model that is only applied to other people, as for conversion, gets neither of these.
    if own := dict.fromkeys(each.trained_on for each in evaluations if each.by_site):
        yield f"For {listed(own)}, each site (column {settings.site_column}) was also left out in turn."
    if own := dict.fromkeys(each.trained_on for each in evaluations if each.null_aucs is not None):
        shuffles = f"{settings.permutations:,} shuffles of the labels{' within sites' if settings.site_column else ''}"
        yield f"For {listed(own)}, the whole procedure was rerun on {shuffles} [@ojala2010]."
