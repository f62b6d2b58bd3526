"""Writing a study's tables and report into its folder."""

from collections.abc import Sequence

import pandas as pd

from bidsclf.dataset.atomic import write_bytes, write_text, write_tsv
from bidsclf.levels.cohort.cohort import cohort_rows
from bidsclf.levels.group.report import report_sections
from bidsclf.levels.group.results import AnalysisResult, Evaluation
from bidsclf.levels.group.study import Study
from bidsclf.reports.page import render_page
from bidsclf.settings.files import settings_to_toml

_KEY = ["contrast", "trained_on", "model"]
_SCORE_COLUMNS = [*_KEY, "metric", "value", "ci_low", "ci_high", "min", "max", "n_positive", "n_negative"]
_PREDICTION_COLUMNS = [*_KEY, "repeat", "fold", "participant_id", "session_id", "label", "margin"]


def write_study(study: Study, results: Sequence[AnalysisResult], notes: Sequence[str]) -> None:
    names, settings = study.names, study.settings
    people = cohort_rows({result.name: result.cohorts for result in results if result.cohorts})
    write_text(names.settings, settings_to_toml(settings))
    write_tsv(names.cohort, people)
    _write_scores(study, [part.evaluation for result in results for part in result.parts if part.evaluation])
    sections = report_sections(study, results, people, notes)
    for section in sections:
        for path, content in section.files():
            if isinstance(content, bytes):
                write_bytes(study.folder / path, content)
            else:
                write_tsv(study.folder / path, content)
    write_text(names.report, render_page(f"Study report: {settings.name}", sections, study.dataset_name))


def _write_scores(study: Study, evaluations: Sequence[Evaluation]) -> None:
    """A model that several analyses have, as `covariates` is, is written from the first."""
    owners: dict[tuple[str, str, str], Evaluation] = {}
    for evaluation in evaluations:
        for model in evaluation.predictions:
            owners.setdefault((evaluation.cohort.contrast, evaluation.trained_on, model), evaluation)
    scores = [evaluation.scores_of(model) for (_, _, model), evaluation in owners.items()]
    margins = [evaluation.prediction_rows(model) for (_, _, model), evaluation in owners.items()]
    write_tsv(study.names.scores, pd.concat(scores) if owners else pd.DataFrame(columns=_SCORE_COLUMNS))
    write_tsv(study.names.predictions, pd.concat(margins) if owners else pd.DataFrame(columns=_PREDICTION_COLUMNS))
