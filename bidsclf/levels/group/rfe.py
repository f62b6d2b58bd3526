"""The voxel-wise classifiers of one contrast: their scores, maps and saved models."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bidsclf.dataset.study_names import model_entity
from bidsclf.dataset.voxel_files import statmap_ending, write_map
from bidsclf.learning.rfe_learner import FoldModel
from bidsclf.learning.validation import refit
from bidsclf.levels.group.evaluation import evaluate, save_headline
from bidsclf.levels.group.results import Evaluation, Part
from bidsclf.levels.group.rfe_run import HEADLINE, VoxelRun, mean_margins
from bidsclf.levels.group.voxel_maps import MapSpace
from bidsclf.levels.voxel_scoring import VoxelModel
from bidsclf.reports.map_viewer import Layer
from bidsclf.reports.margins import mmse_blocks
from bidsclf.reports.rfe import ModelMaps, curves_figure, map_blocks, map_layers, sizes_table
from bidsclf.reports.vbm import width_text


def report_classifiers(run: VoxelRun) -> tuple[Part, list[Layer]]:
    """Write the maps and the models. Returns the report's section, and what the map viewer should offer."""
    space, cohort, held_out = run.space, run.space.training, run.validation.held_out
    evaluation = _evaluate(run)
    _save_models(run, evaluation)
    headline_maps, *_ = [_write_maps(space, _mean_maps(run, model)) for model in run.models if run.sizes(model).any()]
    blocks = [
        curves_figure({cohort.contrast: run.held_out_curves}, run.learner.recipe.rfe_voxels, "desc-rfe_curves"),
        sizes_table(_sizes(run)),
        *map_blocks(headline_maps, cohort.groups, space.anatomy),
        *mmse_blocks(mean_margins(cohort, held_out, run.models), cohort.groups, run.models, "desc-rfe"),
    ]
    part = Part(f"{cohort.contrast}: voxel-wise classifiers", cohort, blocks, evaluation, worries=run.worries)
    return part, map_layers(headline_maps, cohort.contrast)


def rfe_methods(space: MapSpace) -> str:
    settings = space.study.settings
    prior = ", ".join(space.prior_regions.values()) or "none in this atlas, so left out"
    scaled = "divided by a power of intracranial volume fitted in each fold, " if space.study.data.tiv_corrected else ""
    return (
        f"Following Retico et al. [@retico2015], {space.origin} were the input of linear support vector machines "
        f"[@cortes1995]. They were smoothed by {width_text(space.final_fwhm(settings.voxel_fwhm))} FWHM, {scaled}"
        f"centred and not standardised, and C was {settings.voxel_c:g} over the mean squared length of the training "
        "vectors. Three voxel sets were made inside each training fold: all voxels with mean grey matter above "
        f"{settings.gm_threshold:g} (wholegm); those that VBM found significant at a family-wise "
        f"{settings.vbm_alpha:g}, by the lower of the random-field [@worsley1996] and Bonferroni thresholds (vbm); and "
        f"the grey matter of prior regions (prior: {prior}). Recursive feature elimination [@guyon2002] dropped "
        f"{settings.rfe_step:.0%} of the remaining voxels at each step; the reported models keep "
        f"{settings.rfe_voxels:,} voxels, a number fixed beforehand, or about half of a smaller set. Activation "
        "patterns follow Haufe et al. [@haufe2014]."
    )


def _evaluate(run: VoxelRun) -> Evaluation:
    study, learner = run.space.study, run.learner
    # Shuffled labels need the headline model alone; sites are scored with every model.
    voxel_sets = learner.recipe.voxel_sets if study.settings.site_column else ("wholegm",)
    lean = replace(learner, extra=None, recipe=replace(learner.recipe, voxel_sets=voxel_sets, whole_curve=False))
    predictions = {model: run.validation.held_out[model] for model in run.models}
    return evaluate(study, run.space.training, predictions, HEADLINE, lean, run.megabytes)


def _sizes(run: VoxelRun) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": model, "repeat": fold.repeat + 1, "fold": fold.number + 1, "n_voxels": size}
        for model in run.models
        for fold, size in zip(run.validation.folds, run.sizes(model), strict=True)
    )


def _mean_maps(run: VoxelRun, model: str) -> ModelMaps:
    batches, sizes = run.validation.summaries, run.sizes(model)
    weights = sum(batch[model].weights.astype(float) for batch in batches)
    times_kept = sum(batch[model].times_kept.astype(float) for batch in batches)
    pattern_mix = np.sum([batch[model].pattern_mix for batch in batches], axis=0)
    grey = np.flatnonzero(sum(batch["wholegm"].times_kept > 0 for batch in batches)).astype(np.int32)
    pattern = np.zeros(len(run.learner.prior))
    (pattern[grey],) = run.learner.people.table.combine_people([grey], pattern_mix[np.newaxis])
    volumes = (
        run.space.volume(np.divide(total, len(sizes), dtype=np.float32)) for total in (weights, pattern, times_kept)
    )
    return ModelMaps(model, model_entity(model), round(sizes[sizes > 0].mean()), *volumes)


def _write_maps(space: MapSpace, maps: ModelMaps) -> ModelMaps:
    contents = {
        "weight": (maps.weights, "The SVM's weight, averaged over all folds; 0 in a fold that did not keep the voxel"),
        "pattern": (maps.pattern, "The activation pattern: the slope of grey matter on the margin"),
        "kept": (maps.share_kept, "The share of folds whose model uses the voxel"),
    }
    for statistic, (volume, description) in contents.items():
        path = space.study.names.contrast_file(space.training.groups, statmap_ending(maps.entity, statistic))
        write_map(path, volume, {"Description": description, "SpatialReference": space.study.data.map_source.space})
    return maps


def _save_models(run: VoxelRun, evaluation: Evaluation) -> None:
    """Train on everyone, and save each model that has voxels."""
    space, learner = run.space, run.learner
    final = replace(learner, extra=None, recipe=replace(learner.recipe, whole_curve=False))
    batch = refit(final, space.training.labels == 1, space.study.settings.random_seed)
    for name in run.models:
        rows = np.flatnonzero(batch.summary[name].times_kept).astype(np.int32)
        if len(rows):
            fit, people = batch.fits[0].details[name], learner.people
            averaging = people.tiv_factors[np.newaxis] ** (fit.tiv_exponent - 1) / len(space.training)
            (means,) = people.table.combine_people([rows], averaging)
            model = _voxel_model(space, fit, rows, batch.summary[name].weights[rows], means)
            save_headline(space.study, evaluation, name, *model.to_arrays())


def _voxel_model(
    space: MapSpace, fit: FoldModel, rows: np.ndarray, weights: np.ndarray, means: np.ndarray
) -> VoxelModel:
    voxels = np.flatnonzero(space.field.data)[rows].astype(np.int32)
    indices, places = np.unique(space.anatomy.labels.ravel()[voxels], return_inverse=True)
    names, merged = np.unique([space.anatomy.name(index) for index in indices], return_inverse=True)
    return VoxelModel(
        grid=space.field.grid,
        fwhm=space.added_fwhm(space.study.settings.voxel_fwhm),
        template=space.template.volume if space.template else None,
        voxels=voxels,
        weights=weights,
        tiv_exponent=fit.tiv_exponent,
        intercept=fit.intercept,
        confound_centre=fit.confound_centre,
        confound_effects=fit.confound_effects,
        region_of_voxel=merged[places].astype(np.uint16),
        region_names=tuple(names.tolist()),
        region_baselines=np.bincount(merged[places], weights * means),
    )
