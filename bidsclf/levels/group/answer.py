"""The opening of the report: what was found, in plain words, and what should worry the reader."""

from collections.abc import Iterator, Sequence

import numpy as np

from bidsclf.learning.multikernel_learner import MULTIKERNEL, single_name
from bidsclf.learning.permutation import p_value
from bidsclf.learning.scores import Score, difference, mean_score, score
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.group.people import SITE, compare_covariates, compare_presence, compare_voxel_sizes
from bidsclf.levels.group.results import COVARIATES, Evaluation, all_covariates
from bidsclf.reports.blocks import Facts, Table
from bidsclf.reports.wording import estimate, listed, model_phrase, p_text, with_interval

_ALPHA = 0.05
_SMALL_GROUP = 20
_SITE_DROP = 0.05
_CONTROLS_PER_COVARIATE = 5
_WORDS = {"tiv": "intracranial volume"}


def headline_facts(evaluation: Evaluation) -> Facts:
    auc, balanced = (_score(evaluation, metric) for metric in ("auc", "balanced_accuracy"))
    positives, negatives = evaluation.predictions[evaluation.headline].group_sizes
    return Facts(
        {
            " + ".join(evaluation.cohort.groups): f"{positives:,} + {negatives:,} people",
            "AUC (95% interval)": with_interval(auc.value, auc.ci_low, auc.ci_high),
            "Balanced accuracy": with_interval(balanced.value, balanced.ci_low, balanced.ci_high, ".0%"),
        }
    )


def overview(evaluations: Sequence[Evaluation]) -> Table:
    rows = []
    for evaluation in evaluations:
        predictions, contrast = evaluation.predictions, evaluation.cohort.contrast
        trained = "" if evaluation.trained_on == contrast else f", trained on {evaluation.trained_on}"
        scores = {"AUC": _score(evaluation, "auc"), "Balanced accuracy": _score(evaluation, "balanced_accuracy")}
        if COVARIATES in predictions:
            scores["AUC of covariates alone"] = score(predictions[COVARIATES])
        people = "\N{NO-BREAK SPACE}+\N{NO-BREAK SPACE}".join(map(str, predictions[evaluation.headline].group_sizes))
        cells = {name: estimate(each.value, each.ci_low, each.ci_high, ".2f") for name, each in scores.items()}
        rows.append({"Groups": contrast, "People": people, "Model": evaluation.headline + trained, **cells})
    caption = "The model of each row was fixed before any score was seen. The small figures are 95% intervals."
    return Table("Every question that was asked", caption, rows)


def findings(evaluation: Evaluation) -> Iterator[str]:
    cohort, headline = evaluation.cohort, evaluation.headline
    auc, (positive, negative) = _score(evaluation, "auc"), cohort.groups
    model = model_phrase(headline) + (f" on {listed(cohort.modalities)}" if headline == MULTIKERNEL else "")
    if evaluation.trained_on != cohort.contrast:
        model += f", trained on {evaluation.trained_on} alone,"
    if np.isnan(auc.value):
        yield f"There is no score: {model} could not be tested on both groups."
        return
    positives, negatives = evaluation.predictions[headline].group_sizes
    yield (
        f"Among {positives:,} {positive} and {negatives:,} {negative}, {model} reached an AUC of {auc.value:.2f} "
        f"(95% interval {auc.ci_low:.2f} to {auc.ci_high:.2f}; 0.5 is chance) on people it had not seen."
    )
    yield from _against_best_modality(evaluation)
    sensitivity, specificity = (_score(evaluation, metric).value for metric in ("sensitivity", "specificity"))
    yield f"It rightly called {sensitivity:.0%} of {positive} and {specificity:.0%} of {negative}."
    if headline in evaluation.by_site:
        yield f"At sites it had not seen, the AUC was {mean_score(evaluation.by_site[headline].pooled()):.2f}."
    if evaluation.null_aucs is not None:
        shuffles = len(evaluation.null_aucs)
        yield f"A permutation test with {shuffles:,} shuffles gave {p_text(p_value(auc.value, evaluation.null_aucs))}."


def model_worries(evaluation: Evaluation) -> Iterator[str]:
    predictions, headline = evaluation.predictions, evaluation.headline
    auc, model = _score(evaluation, "auc"), model_phrase(headline)
    if auc.ci_low <= 0.5:
        yield f"The AUC of {model} is not clearly above chance: its interval reaches down to {auc.ci_low:.2f}."
    if COVARIATES in predictions:
        yield from _covariates_do_as_well(evaluation, auc)
    else:
        yield (
            "Age and sex are constant, or not known in both groups, so there is no covariates model to show that they "
            "do not explain the result."
        )
    if (
        headline in evaluation.by_site
        and (unseen := score(evaluation.by_site[headline].pooled())).value < auc.value - _SITE_DROP
    ):
        yield f"The AUC of {model} falls from {auc.value:.2f} to {unseen.value:.2f} at sites that it has not seen."
    if unscored := len(evaluation.cohort) - sum(predictions[headline].group_sizes):
        yield f"{unscored} of the people got no margin from {model}, which could not learn from the data they have."


def cohort_worries(cohort: Cohort, by_modality: bool) -> Iterator[str]:
    """`by_modality` says whether a model uses the cohort's modalities, so that who lacks one matters."""
    sizes = {group: int(np.sum(cohort.labels == label)) for group, label in zip(cohort.groups, (1, 0), strict=True)}
    if small := [f"{size} {group}" for group, size in sizes.items() if size < _SMALL_GROUP]:
        yield f"With only {listed(small)}, every score is uncertain. Go by the intervals."
    yield from _imbalances(cohort)
    for one in compare_voxel_sizes(cohort):
        if one.p < _ALPHA:
            yield (
                f"The groups were scanned with different voxel sizes ({cohort.groups[0]}: {one.summaries[0]}; "
                f"{cohort.groups[1]}: {one.summaries[1]}; {p_text(one.p)}). That alone changes grey-matter volumes by "
                "a few percent, so a classifier may be detecting the protocol. Compare people who were scanned alike."
            )
    if sizes[cohort.groups[1]] < _CONTROLS_PER_COVARIATE * len(cohort.covariates.names):
        columns = len(cohort.covariates.names)
        yield f"There are few {cohort.groups[1]} to fit {columns} covariate columns on, so their removal is noisy."
    for one in compare_presence(cohort) if by_modality else ():
        if one.p < _ALPHA:
            yield (
                f"Whether {one.name} is missing follows the diagnosis: {one.summaries[0]} of {cohort.groups[0]} have "
                f"it and {one.summaries[1]} of {cohort.groups[1]}. The models are kept from scoring by that, but "
                "those who have it may not stand for the rest."
            )
    yield from cohort.notes


def _covariates_do_as_well(evaluation: Evaluation, auc: Score) -> Iterator[str]:
    headline, covariates = (evaluation.predictions[model] for model in (evaluation.headline, COVARIATES))
    own = score(covariates)
    if max(auc.ci_low, own.ci_low) > 0.5 and difference(headline, covariates).ci_low <= 0:
        names = dict.fromkeys(_word(name) for name in all_covariates(evaluation.cohort).names)
        yield (
            f"The covariates model, on {listed(names)} alone, reaches an AUC of {own.value:.2f}, and "
            f"{model_phrase(evaluation.headline)} ({auc.value:.2f}) is not clearly better. "
            "As far as this study can tell, the covariates do as well."
        )


def _imbalances(cohort: Cohort) -> Iterator[str]:
    """Each of age, sex, site and the named covariates in which the groups differ; a column of categories once."""
    differing = {_word(one.name): one for one in compare_covariates(cohort) if one.p < _ALPHA}
    removed = {_word(name).casefold() for name in cohort.covariates.names}
    for word, one in differing.items():
        first, second = (summary.partition(" ±")[0] + " male" * (one.name == "sex") for summary in one.summaries)
        figures = (
            ""
            if word == SITE or "=" in one.name
            else f"{first} in {cohort.groups[0]}, {second} in {cohort.groups[1]}; "
        )
        if word.casefold() in removed:
            advice = "Its linear effect was removed from the classifiers' features."
        else:
            option = (
                "--site-column validates on unseen sites"
                if word == SITE
                else f"--covariates {one.name} removes its effect"
            )
            advice = f"A classifier may be detecting that; {option}."
        yield f"The groups differ in {word} ({figures}{p_text(one.p)}). {advice}"


def _against_best_modality(evaluation: Evaluation) -> Iterator[str]:
    singles = {name: evaluation.predictions.get(single_name(name)) for name in evaluation.cohort.modalities}
    aucs = {name: mean_score(each) for name, each in singles.items() if each and all(each.group_sizes)}
    if len(aucs) > 1:
        best = max(aucs, key=lambda name: np.nan_to_num(aucs[name]))
        gain = difference(evaluation.predictions[MULTIKERNEL], evaluation.predictions[single_name(best)])
        verdict = (
            "better than" if gain.ci_low > 0 else "worse than" if gain.ci_high < 0 else "not clearly different from"
        )
        yield f"That is {verdict} {best} alone, the best single modality (AUC {aucs[best]:.2f})."


def _score(evaluation: Evaluation, metric: str) -> Score:
    return score(evaluation.predictions[evaluation.headline], metric)


def _word(column: str) -> str:
    name = column.partition("=")[0]
    return _WORDS.get(name, name)
