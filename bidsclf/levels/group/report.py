"""The sections of the study's report, in the order in which a reader needs them."""

from collections.abc import Iterator, Sequence

import pandas as pd

from bidsclf.dataset.study_names import contrast_prefix
from bidsclf.learning.multikernel_learner import MULTIKERNEL
from bidsclf.learning.scores import mean_score
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.group import answer
from bidsclf.levels.group.methods import data_methods, validation_methods
from bidsclf.levels.group.people import left_out_table, people_blocks
from bidsclf.levels.group.quality import quality_report
from bidsclf.levels.group.results import AnalysisResult, Evaluation, Part, site_names
from bidsclf.levels.group.study import Study
from bidsclf.reports import score_figures
from bidsclf.reports.blocks import Block, Heading, Items, Link, Notice, Section, Table, Text
from bidsclf.reports.references import number_citations


def report_sections(
    study: Study, results: Sequence[AnalysisResult], cohort_rows: Sequence[dict[str, object]], notes: Sequence[str]
) -> list[Section]:
    """`notes` are sentences on what was left out or assumed."""
    parts = [(result.name, part) for result in results for part in result.parts]
    quality, scan_worries = quality_report(study)
    worries = list(dict.fromkeys([*_study_worries(study), *_part_worries(parts), *scan_worries]))
    shown_cohorts: list[Cohort] = []
    analyses = [_part_section(analysis, part, shown_cohorts) for analysis, part in parts]
    left_out = left_out_table(cohort_rows)
    return [
        _answer_section([part for _, part in parts], worries, notes),
        *analyses,
        *([Section("Who was left out", left_out)] if left_out else []),
        *quality,
        _methods_section(study, results),
        _files_section(study),
    ]


def _answer_section(parts: Sequence[Part], worries: Sequence[str], notes: Sequence[str]) -> Section:
    evaluations = [part.evaluation for part in parts if part.evaluation]
    blocks: list[Block] = []
    if evaluations:
        blocks += [answer.headline_facts(evaluations[0]), Text(" ".join(answer.findings(evaluations[0])))]
    if len(evaluations) > 1:
        blocks.append(answer.overview(evaluations))
    if findings := [sentence for part in parts for sentence in part.findings]:
        blocks.append(Text(" ".join(findings)))
    if worries:
        blocks.append(Notice("What should worry you", worries, "warning"))
    else:
        caution = "Scores from one cohort still tend to fall in the next; test a saved model there with predict."
        blocks.append(Notice("None of the checks found a reason to worry", [caution], "good"))
    if notes:
        blocks.append(Notice("What was left out or assumed", notes))
    return Section("The answer", blocks)


def _study_worries(study: Study) -> Iterator[str]:
    if "simulated" in study.dataset_name.casefold():
        yield "The dataset says that it is simulated. These results say nothing about real people."
    if study.data.has_maps and study.settings.tiv_correction and not study.data.tiv_corrected:
        yield "Volumes and maps could not be corrected for head size; the notes below say why."


def _part_worries(parts: Sequence[tuple[str, Part]]) -> Iterator[str]:
    contrasts = [part.cohort.contrast for _, part in parts]
    for analysis, part in sorted(parts, key=lambda pair: contrasts.index(pair[1].cohort.contrast)):
        worries = [*answer.cohort_worries(part.cohort, analysis == MULTIKERNEL), *part.worries]
        if part.evaluation:
            worries = [*answer.model_worries(part.evaluation), *worries]
        yield from (f"{part.cohort.contrast}. {worry}" for worry in worries)


def _part_section(analysis: str, part: Part, shown_cohorts: list[Cohort]) -> Section:
    """Each set of people is described once, in the first section about them, and then added to `shown_cohorts`."""
    cohort, name = part.cohort, f"desc-{analysis}"
    blocks: list[Block] = [Text(" ".join(answer.findings(part.evaluation)))] if part.evaluation else []
    if not any(
        (each.contrast, each.participant_ids) == (cohort.contrast, cohort.participant_ids) for each in shown_cohorts
    ):
        shown_cohorts.append(cohort)
        blocks += people_blocks(cohort, name, analysis == MULTIKERNEL)
    if part.evaluation:
        blocks += _evaluation_blocks(part.evaluation, name)
    return Section(part.title, [*blocks, *part.blocks], contrast_prefix(cohort.groups))


def _evaluation_blocks(evaluation: Evaluation, name: str) -> Iterator[Block]:
    predictions, headline = evaluation.predictions, evaluation.headline
    yield score_figures.score_table(evaluation.scores, evaluation.cohort.groups, f"{name}_scores")
    yield score_figures.roc_figure(predictions, "ROC curves", headline, f"{name}_roc")
    if len(predictions) > 1:
        yield score_figures.difference_table(predictions, headline, f"{name}_differences")
    if headline in evaluation.by_site:
        yield from score_figures.site_blocks(
            evaluation.by_site, site_names(evaluation.cohort), headline, f"{name}_sites"
        )
    if evaluation.null_aucs is not None:
        observed = mean_score(predictions[headline])
        yield score_figures.permutation_figure(observed, evaluation.null_aucs, headline, f"{name}_permutations")


def _methods_section(study: Study, results: Sequence[AnalysisResult]) -> Section:
    parts = [part for result in results for part in result.parts]
    paragraphs = [data_methods(study, parts[0].cohort), *(result.methods for result in results if result.methods)]
    if evaluations := [part.evaluation for part in parts if part.evaluation]:
        paragraphs.append(validation_methods(study, evaluations))
    paragraphs, references = number_citations(paragraphs)
    return Section("Methods", [*map(Text, paragraphs), Heading("References"), Items(references)])


def _files_section(study: Study) -> Section:
    names = study.names
    files = {
        names.scores: "Every model's scores, with intervals",
        names.predictions: "Every out-of-fold margin",
        names.cohort: "Everyone in the dataset, and why they are in or out",
        names.settings: "Every setting; --config on this file repeats the study",
    }
    shown = pd.DataFrame({"File": [Link(path.name, path.name) for path in files], "Holds": files.values()})
    caption = "Each figure and table above links to its own files. Saved models, for predict, are under models/."
    return Section("Files", [Table("The study's tables", caption, shown)])
