"""The confounds that their own removal puts back into a margin, and how much to take off for it.

Slopes fitted on a few controls are a little wrong in every feature. Where the groups differ in age, those errors add up
over many features to a difference between the groups, which a classifier learns: pure noise can reach an AUC of 0.75.
The controls that the slopes were fitted on cannot show this, but controls held out inside the training set do.
"""

from dataclasses import replace

import numpy as np

from bidsclf.learning.confounds import ConfoundFit, centred
from bidsclf.learning.validation import Fold, Learner, cross_validate, stratified_folds

_INNER_FOLDS = 5


def echo_slopes(learner: Learner, fold: Fold, confounds: np.ndarray) -> dict[str, np.ndarray]:
    """For each of the learner's models, how its margin still follows the confounds in held-out training controls.

    `learner` removes the confounds as it does for `fold`, but learns them anew from each inner training set.
    """
    count = min(_INNER_FOLDS, np.bincount(fold.labels, minlength=2).min())
    if confounds.size == 0 or count < 2:
        return {}
    inner = [
        replace(each, repeat=fold.repeat, train=fold.train[each.train], test=fold.train[each.test])
        for each in stratified_folds(fold.labels, count, 1, fold.seed)
    ]
    labels = np.ones(len(confounds), bool)
    labels[fold.train] = fold.labels
    slopes = {}
    for model, predictions in cross_validate(learner, inner, labels).held_out.items():
        controls = predictions.where(~predictions.truth)
        if len(controls.person):
            slopes[model] = ConfoundFit.on(confounds[controls.person]).projector @ controls.margin
    return slopes


def group_midpoint(confounds: np.ndarray, fold: Fold) -> np.ndarray:
    """Halfway between the training groups' mean confounds, where taking off an echo favours neither."""
    return np.mean([ConfoundFit.on(confounds[fold.train[fold.labels == side]]).centre for side in (0, 1)], axis=0)


def without_echo(
    margins: dict[str, np.ndarray], slopes: dict[str, np.ndarray], fold: Fold, confounds: np.ndarray
) -> dict[str, np.ndarray]:
    """The margins of `fold.test`, less what `echo_slopes` found."""
    if not slopes:
        return margins
    design = centred(confounds[fold.test], group_midpoint(confounds, fold))
    return {model: each - design @ slopes[model] if model in slopes else each for model, each in margins.items()}
