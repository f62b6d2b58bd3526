"""One cross-validation of the voxel-wise classifiers, which `rfe` and `conversion` share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bidsclf.errors import DataError
from bidsclf.learning.predictions import Predictions
from bidsclf.learning.rfe_learner import VOXEL_SETS, Recipe, VoxelLearner, batch_megabytes, rfe_name, step_name
from bidsclf.learning.scores import repeat_scores
from bidsclf.learning.validation import Validation
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.group.vbm_covariates import requested_covariates
from bidsclf.levels.group.voxel_maps import MapSpace

HEADLINE = rfe_name("wholegm")


@dataclass(frozen=True, eq=False)
class VoxelRun:
    space: MapSpace
    learner: VoxelLearner
    validation: Validation
    megabytes: float
    """What one batch of folds needs."""

    @property
    def models(self) -> list[str]:
        """The reported models, the headline first."""
        names = [name for voxel_set in self.learner.recipe.voxel_sets for name in (rfe_name(voxel_set), voxel_set)]
        return sorted(names, key=lambda name: name != HEADLINE)

    def sizes(self, model: str) -> np.ndarray:
        """How many voxels the model has in each fold."""
        return np.array([fold[model].n_voxels for fold in self.validation.details])

    @cached_property
    def held_out_curves(self) -> pd.DataFrame:
        return self.curves(self.validation.held_out)

    def curves(self, predictions: Mapping[str, Predictions]) -> pd.DataFrame:
        """The AUC of each voxel set at each size, from its whole size down."""
        rows = []
        for voxel_set in self.learner.recipe.voxel_sets:
            largest = self.sizes(voxel_set).max()
            steps = [step_name(voxel_set, size) for size in self.learner.sizes if size < largest]
            for model in [voxel_set, *steps] if largest else []:
                aucs, sizes = repeat_scores(predictions[model]), self.sizes(model)
                spread = {"sd": aucs.std(ddof=min(1, len(aucs) - 1)), "min": aucs.min(), "max": aucs.max()}
                point = {"voxel_set": voxel_set, "n_voxels": round(sizes[sizes > 0].mean()), "auc": aucs.mean()}
                rows.append(point | spread)
        return pd.DataFrame(rows)

    @property
    def worries(self) -> list[str]:
        """The study template, and folds that had no voxels to train on."""
        worries = self.space.template_worries
        for voxel_set in self.learner.recipe.voxel_sets:
            if n_empty := np.count_nonzero(self.sizes(voxel_set) == 0):
                cause = "VBM found no significant voxel" if voxel_set == "vbm" else "no voxel held enough grey matter"
                worries.append(
                    f"In {n_empty} of {len(self.validation.folds)} training folds of {self.space.training.contrast}, "
                    f"{cause}. There, {voxel_set} and {rfe_name(voxel_set)} give everyone a margin of 0, which scores "
                    "as chance."
                )
        return worries


@contextmanager
def run_classifiers(space: MapSpace, outside: Cohort | None) -> Iterator[VoxelRun]:
    """Cross-validate on the training cohort, also scoring `outside`. The learner's stacks last for the block."""
    study, cohort, settings = space.study, space.training, space.study.settings
    megabytes = _memory_needed(space)
    recipe = Recipe(
        gm_threshold=settings.gm_threshold,
        vbm_alpha=settings.vbm_alpha,
        c=settings.voxel_c,
        balanced=settings.balance_classes,
        rfe_voxels=settings.rfe_voxels,
        rfe_step=settings.rfe_step,
        voxel_sets=tuple(name for name in VOXEL_SETS if name != "prior" or space.prior_regions),
    )
    with ExitStack() as stack:
        people = stack.enter_context(space.people(cohort, "training"))
        extra = stack.enter_context(space.people(outside, "outside")) if outside else None
        covariates = requested_covariates(cohort, settings).values
        learner = VoxelLearner(people, space.field.data, space.prior, covariates, recipe, extra)
        label = f"Voxel classifiers {cohort.contrast}"
        run = VoxelRun(space, learner, study.validate(learner, cohort, label, outside, megabytes), megabytes)
        if not run.sizes("wholegm").any():
            raise space.no_grey_matter(cohort)
        yield run


def _memory_needed(space: MapSpace) -> float:
    """Megabytes for one batch of folds, refused before any map is read if the run has less."""
    n_people, granted = len(space.training), space.study.settings.workers.mem_mb
    needed = batch_megabytes(int(np.count_nonzero(space.field.data)), n_people)
    if granted and needed > granted:
        raise DataError(
            f"The voxel-wise classifiers of {n_people:,} people need {needed:,.0f} MB, and this run has {granted:,} "
            "MB. Ask for more memory, or leave rfe and conversion out of --analysis."
        )
    return needed


def mean_margins(cohort: Cohort, predictions: Mapping[str, Predictions], models: Sequence[str]) -> pd.DataFrame:
    """A row for each person, with each model's margin averaged over the folds that scored them."""
    people = {
        "participant_id": cohort.participant_ids,
        "session_id": cohort.session_ids,
        "label": np.where(cohort.labels == 1, *cohort.groups),
        "mmse": cohort.mmse,
    }
    return pd.DataFrame(people | {model: predictions[model].person_means() for model in models})
