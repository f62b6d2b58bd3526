"""The files of predict/<NAME>/."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from bidsclf.dataset.atomic import atomic_directory, write_bytes, write_text, write_tsv
from bidsclf.dataset.names import person_report
from bidsclf.dataset.prediction_names import person_page, prediction_folder
from bidsclf.dataset.study_names import StudyNames
from bidsclf.learning.calibration import brier_score, reliability
from bidsclf.learning.predictions import Predictions
from bidsclf.learning.scores import METRICS, score
from bidsclf.levels.cohort.cohort import cohort_rows
from bidsclf.levels.cohort.scans import NOT_SELECTED
from bidsclf.levels.predict.results import Prediction
from bidsclf.reports.page import render_page
from bidsclf.reports.prediction import ExternalTest, ModelCard, cohort_sections
from bidsclf.reports.prediction_person import Measurement, PersonScore, person_sections
from bidsclf.runtime.progress import progress
from bidsclf.settings import Settings
from bidsclf.settings.files import settings_to_toml


def write_prediction(output_dir: Path, settings: Settings, prediction: Prediction) -> Path:
    """Earlier results of that name stay until these are whole. Gives the report's path."""
    folder, cohort, card = prediction_folder(output_dir, settings.name), prediction.cohort, _card(prediction)
    rows, decisions = _prediction_rows(prediction), cohort_rows({"predict": [cohort]})
    external = _external_test(prediction)
    with atomic_directory(folder) as staging:
        names = StudyNames(staging)
        write_tsv(names.predictions, rows)
        write_tsv(names.cohort, decisions)
        write_text(names.settings, settings_to_toml(settings))
        if external:
            write_tsv(names.scores, external.scores)
        pages = [person_page(person) for person in cohort.participant_ids]
        with progress("Pages", len(cohort)) as advance:
            for row, page in enumerate(pages):
                person = _person(prediction, row, rows[row], output_dir)
                sections = person_sections(card, person)
                write_text(staging / page, render_page(cohort.participant_ids[row], sections, person.subtitle))
                advance()
        left_out = [row for row in decisions if not row["included"] and row["reason"] != NOT_SELECTED]
        sections = cohort_sections(card, dict(zip(pages, rows, strict=True)), left_out, prediction.worries, external)
        write_text(names.report, render_page(f"Prediction: {settings.name}", sections, card.title))
        for path, content in (file for section in sections for file in section.files()):
            write_bytes(staging / path, content) if isinstance(content, bytes) else write_tsv(staging / path, content)
    return StudyNames(folder).report


def _card(prediction: Prediction) -> ModelCard:
    model = prediction.model
    spreads = [(group.people, group.mean, group.sd) for group in model.margins]
    return ModelCard(model.name, model.groups, model.recipe.modalities, spreads, model.scores, prediction.prevalence)


def _prediction_rows(prediction: Prediction) -> list[dict[str, object]]:
    decisions = [decision for decision in prediction.cohort.decisions if decision.included]
    return [
        {
            "participant_id": decision.participant_id,
            "session_id": decision.session_id,
            "contrast": prediction.model.contrast,
            "model": prediction.model.name,
            "margin": float(prediction.scored.margins[row]),
            "probability": float(prediction.probabilities[row]),
            "predicted": predicted,
            "prevalence": prediction.prevalence,
            "label": decision.label,
            "missing": decision.reason or None,
            "flags": "; ".join(prediction.flags[row]) or None,
        }
        for row, (decision, predicted) in enumerate(zip(decisions, prediction.predicted, strict=True))
    ]


def _external_test(prediction: Prediction) -> ExternalTest | None:
    labelled = prediction.cohort.labels >= 0
    truth, probabilities = prediction.cohort.labels[labelled] == 1, prediction.probabilities[labelled]
    if truth.all() or not truth.any():
        return None
    # Shifted so that the groups part where `predicted` does. The order, and so the AUC, is the margins' own.
    slope, intercept = prediction.model.calibration
    log_odds = slope * prediction.scored.margins[labelled] + intercept
    predictions = Predictions.single(truth, log_odds + np.log(prediction.prevalence / (1 - prediction.prevalence)))
    values = {metric: asdict(score(predictions, metric)) for metric in METRICS}
    values["brier"] = {"value": brier_score(probabilities, truth)}
    about = {
        "contrast": prediction.cohort.contrast,
        "trained_on": prediction.model.contrast,
        "model": prediction.model.name,
    }
    sizes = {"n_positive": int(truth.sum()), "n_negative": int((~truth).sum())}
    scores = [
        about | {"metric": metric} | {key: found.get(key) for key in ("value", "ci_low", "ci_high")} | sizes
        for metric, found in values.items()
    ]
    return ExternalTest(prediction.cohort.groups, scores, predictions, reliability(probabilities, truth))


def _person(prediction: Prediction, row: int, summary: dict[str, object], output_dir: Path) -> PersonScore:
    cohort, values = prediction.cohort, prediction.values[row]
    expected, z = prediction.norms.against_controls(values, values[-1])
    names = [(modality, name) for modality, features in cohort.modalities.items() for name in features.names]
    numbers = zip(names, values.tolist(), expected.tolist(), z.tolist(), strict=False)
    report = person_report(output_dir, cohort.participant_ids[row])
    return PersonScore(
        summary=summary,
        flags=prediction.flags[row],
        contributions=dict(zip(prediction.scored.parts, prediction.scored.contributions[row].tolist(), strict=True)),
        measurements=[Measurement(*name, *rest) for name, *rest in numbers if not np.isnan(rest[0])],
        age=float(values[-1]),
        control_ages=(float(prediction.norms.age_mean[-1]), float(prediction.norms.age_sd[-1])),
        scans_page=f"../../{report.name}" if cohort.scans[row] and report.exists() else None,
    )
