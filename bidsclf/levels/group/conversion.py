"""Conversion from MCI, predicted by models that saw only people with AD and controls."""

from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.group.regional import score_conversion
from bidsclf.levels.group.results import AnalysisResult, Evaluation, Part
from bidsclf.levels.group.rfe_run import HEADLINE, VoxelRun, mean_margins
from bidsclf.levels.group.study import Study
from bidsclf.reports.blocks import Block, Text
from bidsclf.reports.margins import margins_table, mmse_blocks
from bidsclf.reports.rfe import curves_figure

TRAINING, CONVERSION = "AD:CN", "MCIc:MCInc"


def conversion_obstacle(study: Study, maps: bool) -> str | None:
    """Why conversion cannot be predicted, from maps or from regional features."""
    data = study.data
    return data.lacks(TRAINING, maps) or data.lacks(CONVERSION, maps) or study.too_few(data.cohort(TRAINING, maps))


def report_conversion(study: Study, run: VoxelRun | None) -> AnalysisResult:
    """The voxel-wise models of `run`, if there are maps, beside the regional one on the same people and folds."""
    training, tested = (study.data.cohort(contrast, maps=run is not None) for contrast in (TRAINING, CONVERSION))
    predictions = {model: run.validation.extra[model] for model in run.models} if run else {}
    predictions |= score_conversion(study, training, tested)
    models = list(predictions)
    people = mean_margins(tested, predictions, models)
    blocks: list[Block] = [Text(_design(training, tested))]
    if study.settings.site_column or study.settings.permutations:
        blocks.append(Text("Leaving out sites and shuffling labels are not applied to conversion."))
    if run:
        curves = {TRAINING: run.held_out_curves, CONVERSION: run.curves(run.validation.extra)}
        blocks.append(curves_figure(curves, run.learner.recipe.rfe_voxels, "desc-conversion_curves"))
    blocks += mmse_blocks(people, tested.groups, models, "desc-conversion")
    blocks.append(margins_table(people, training.groups[0], "desc-conversion_margins"))
    evaluation = Evaluation(tested, TRAINING, predictions, HEADLINE if run else "multikernel")
    part = Part("Conversion from MCI", tested, blocks, evaluation, worries=run.worries if run else ())
    return AnalysisResult("conversion", [part], [tested, training], _methods(study))


def _design(training: Cohort, tested: Cohort) -> str:
    return (
        f"Every fold's models, trained on {len(training)} people with AD or controls, scored all {len(tested)} people "
        "with MCI, who took no part in any mask, scaling, selection or threshold. A margin above zero means AD-like, "
        "and is counted as a predicted conversion. That cut-off was not tuned for MCI, so lead with the AUC."
    )


def _methods(study: Study) -> str:
    settings = study.settings
    definition = (
        f"as the column {settings.conversion_column} states"
        if settings.conversion_column
        else f"meaning a lasting diagnosis of AD within {settings.horizon:g} months"
    )
    return (
        f"To predict conversion from MCI ({definition}), the models of every training fold of AD against controls "
        "scored all people with MCI, who influenced nothing [@retico2015]. Scores were averaged over those models. "
        "Mean margins were compared with the MMSE by Spearman's rank correlation."
    )
