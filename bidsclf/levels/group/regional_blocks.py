"""The tables and figures that describe one contrast's multi-kernel model."""

from dataclasses import asdict
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr

from bidsclf.dataset.study_names import file_label
from bidsclf.learning.agreement import agreement
from bidsclf.learning.multikernel_learner import (
    MULTIKERNEL,
    Descriptions,
    FoldDetails,
    kept_name,
    single_name,
    weights_name,
)
from bidsclf.learning.multikernel_weights import weight_grid, weight_profiles
from bidsclf.learning.predictions import Predictions
from bidsclf.learning.scores import METRICS, mean_score, score
from bidsclf.learning.validation import Validation
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.group.study import Study
from bidsclf.reports import feature_figures, kernel_figures
from bidsclf.reports.blocks import Block, Heading, Table
from bidsclf.reports.wording import estimate
from bidsclf.settings import Settings

_STEP = 0.1
_COUNTS = (1, 2, 3, 5, 10, 20, 50, 200, 1000)
_FEWEST_TO_RANK = 6
_MARGINS_TO_DESCRIBE = 3000  # beyond this, further repeats no longer change a plotted curve visibly


def plan_descriptions(settings: Settings, cohort: Cohort) -> Descriptions:
    """The fixed weights and the numbers of features at which the model is also scored."""
    sizes = {name: len(features.names) for name, features in cohort.modalities.items()}
    if len(sizes) == 1:
        weights = np.zeros((0, 1))
    elif len(sizes) == 3:
        weights = weight_grid(3, _STEP)
    else:
        weights = np.concatenate(weight_profiles(len(sizes), _STEP))
    ranked = [name for name, size in sizes.items() if size >= _FEWEST_TO_RANK]
    most = max(sizes.values())
    counts = [*(count for count in _COUNTS if 1.3 * count < most), most] if ranked else []
    return Descriptions(weights, counts, ranked, min(settings.repeats, -(-_MARGINS_TO_DESCRIBE // len(cohort))))


def describe(
    study: Study, cohort: Cohort, validation: Validation, plan: Descriptions, final: FoldDetails
) -> list[Block]:
    """`final` comes from the model that was refitted on everyone."""
    blocks = _converter_blocks(cohort, validation.held_out)
    if len(cohort.modalities) > 1:
        blocks += [Heading("How the modalities combine"), *_weight_blocks(cohort, validation, plan)]
        blocks.append(_agreement_table(cohort, validation.held_out))
    if plan.counts:
        blocks += [Heading("How many features it takes"), _kept_block(validation, plan)]
    count = study.settings.top_regions
    for place, (modality, features) in enumerate(cohort.modalities.items()):
        table, name = _feature_rows(cohort, place, validation.details, final, count), f"desc-{file_label(modality)}"
        blocks.append(Heading(f"What matters in {modality}"))
        blocks.append(feature_figures.feature_table(table, count, cohort.groups, f"{name}_features"))
        if len(table) >= _FEWEST_TO_RANK:
            blocks.append(feature_figures.feature_figure(table, count, cohort.groups, f"{name}_top"))
        if features.regions:
            blocks += feature_figures.brain_figures(table, count, study.data.template_atlas, cohort.groups, name)
    return blocks


def _metrics(predictions: Predictions) -> dict[str, float]:
    return {metric: mean_score(predictions, metric) for metric in METRICS}


def _weight_blocks(cohort: Cohort, validation: Validation, plan: Descriptions) -> list[Block]:
    modalities = list(cohort.modalities)
    columns = [kernel_figures.weight_column(modality) for modality in modalities]
    folds = pd.DataFrame([(fold.repeat + 1, fold.number + 1) for fold in validation.folds], columns=["repeat", "fold"])
    chosen = folds.join(pd.DataFrame([details.model.kernel_weights for details in validation.details], columns=columns))
    scores = pd.DataFrame(_metrics(validation.held_out[weights_name(place)]) for place in range(len(plan.weights)))
    scores = pd.DataFrame(plan.weights, columns=columns).join(scores)
    if len(modalities) == 3:
        landscape = kernel_figures.triangle_figure(scores, modalities, "desc-weights_triangle")
    else:
        scores.insert(0, "varied", np.repeat(modalities, len(scores) // len(modalities)))
        landscape = kernel_figures.profile_figure(scores, modalities, "desc-weights_profiles")
    return [kernel_figures.chosen_weights_figure(chosen, modalities, "desc-kernel_weights"), landscape]


def _kept_block(validation: Validation, plan: Descriptions) -> Block:
    rows = [
        {"model": model, "kept": count, **_metrics(validation.held_out[kept_name(model, count)])}
        for model in (MULTIKERNEL, *map(single_name, plan.ranked))
        for count in plan.counts
        if kept_name(model, count) in validation.held_out
    ]
    return kernel_figures.kept_figure(pd.DataFrame(rows), "desc-regionsKept_curve")


def _agreement_table(cohort: Cohort, predictions: dict[str, Predictions]) -> Table:
    data = pd.DataFrame(
        {"first": a, "second": b, **asdict(agreement(predictions[single_name(a)], predictions[single_name(b)]))}
        for a, b in combinations(cohort.modalities, 2)
    )
    shown = data.set_axis(
        ["Modality", "and", "Jaccard, right calls", f"Jaccard, called {cohort.groups[0]}", "Kappa"], axis=1
    )
    caption = (
        "How alike the single-modality SVMs' calls are. Jaccard's index is the share of people counted by either that "
        "both count; kappa is 0 for chance agreement and 1 for full agreement. "
        "Good modalities that agree little have most to gain from being combined."
    )
    return Table("Agreement between modalities", caption, shown, "desc-modalities_agreement", data)


def _converter_blocks(cohort: Cohort, predictions: dict[str, Predictions]) -> list[Block]:
    """Sensitivity among converters and non-converters, where the positive group holds both."""
    kinds = {
        kind: (cohort.labels == 1) & (cohort.converted == code)
        for kind, code in (("converters", 1), ("non-converters", 0))
    }
    if not all(people.any() for people in kinds.values()):
        return []
    data, shown = [], []
    for model in (MULTIKERNEL, *map(single_name, cohort.modalities)):
        cells: dict[str, object] = {"Model": model}
        for kind, people in kinds.items():
            own = predictions[model].where(people[predictions[model].person])
            found = score(own, "sensitivity")
            data.append({"model": model, "group": kind, "n": own.group_sizes[0], **asdict(found)})
            cells[f"Of {people.sum()} {kind}"] = estimate(found.value, found.ci_low, found.ci_high)
        shown.append(cells)
    caption = (
        f"The share of each kind that is called {cohort.groups[0]} rather than {cohort.groups[1]}, with 95% intervals. "
        "This is not a prediction of conversion: the model was never asked to tell the two kinds apart."
    )
    title = "Sensitivity among converters and non-converters"
    return [Table(title, caption, shown, "desc-converters_sensitivity", pd.DataFrame(data))]


def _feature_rows(cohort: Cohort, place: int, folds: list[FoldDetails], final: FoldDetails, count: int) -> pd.DataFrame:
    """Every feature of one modality: its t-test on everyone, and what the folds' models made of it."""
    features, own = list(cohort.modalities.values())[place], final.model.modality == place
    t_values = np.array([fold.t_values[own] for fold in folds])
    weights = np.array([fold.directions[own] for fold in folds])
    t = final.t_values[own]
    freedom = np.maximum(np.count_nonzero(~np.isnan(features.values), axis=0) - 2, 1)
    p = 2 * stdtr(freedom, -np.abs(t))
    return pd.DataFrame(
        ({"index": features.regions} if features.regions else {})
        | {
            "name": features.names,
            "t": t,
            "p": p,
            "rank_by_p": np.lexsort((-np.abs(t), p)).argsort() + 1,
            "weight": weights.mean(axis=0),
            "rank_by_weight": _ranks(weights.mean(axis=0)),
            "pattern": np.mean([fold.patterns[own] for fold in folds], axis=0),
            "kept_by_t": np.mean(_ranks(t_values) <= count, axis=0),
            "kept_by_weight": np.mean(_ranks(weights) <= count, axis=0),
        }
    )


def _ranks(values: np.ndarray) -> np.ndarray:
    """1 for the largest absolute value along the last axis."""
    return np.argsort(-np.abs(values), kind="stable").argsort() + 1
