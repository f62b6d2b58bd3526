"""Everything that predict finds: margins, probabilities, flags and, where there are labels, external scores."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bidsclf.dataset.models import Description, SavedModel, damaged
from bidsclf.dataset.study_names import StudyNames
from bidsclf.errors import DataError
from bidsclf.learning.calibration import Calibration
from bidsclf.learning.norms import Norms
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.cohort.study import StudyData
from bidsclf.levels.predict.scoring import Margins, score_cohort
from bidsclf.levels.predict.unlike import blocks_of, unlike_columns, unlike_people
from bidsclf.levels.saving import described_values
from bidsclf.settings import Settings


@dataclass(frozen=True)
class Prediction:
    """Arrays and lists follow the people of `cohort`. `values` are those that `norms` describe."""

    model: Description
    cohort: Cohort
    prevalence: float
    scored: Margins
    probabilities: np.ndarray
    norms: Norms
    values: np.ndarray
    flags: list[list[str]]
    worries: list[str]

    @property
    def predicted(self) -> list[str]:
        """The likelier group at the stated prevalence."""
        return [self.model.groups[0 if probability > 0.5 else 1] for probability in self.probabilities]


def assess(model: SavedModel, data: StudyData, cohort: Cohort, settings: Settings, output_dir: Path) -> Prediction:
    assert settings.model
    description = model.description
    for modality, features in cohort.modalities.items():
        if features.names != description.features.get(modality):
            raise DataError(f"The {modality} features are not those that {settings.model} lists. Train it again.")
    try:
        scored, norms = score_cohort(model, cohort, settings), Norms(**model.norms)
        answered = ~np.isnan(scored.margins)
        cohort = cohort.keeping(answered, "has only modalities to which the model gives no weight")
        scored = Margins(scored.margins[answered], scored.parts, scored.contributions[answered])
        values, blocks = described_values(cohort, data.modalities), blocks_of(cohort, description.recipe)
        flags = unlike_people(blocks, norms, values)
    except (TypeError, ValueError, LookupError) as fault:
        raise damaged(settings.model, f"its arrays do not fit its description: {fault}") from fault
    if not len(cohort):
        raise DataError(f"Nobody can be scored by this model. {cohort.commonest_reasons}")

    worries = [
        *_trained_on(cohort, description.contrast, settings.model, output_dir),
        *unlike_columns(blocks, norms),
        *data.notes,
    ]
    if flagged := sum(map(bool, flags)):
        worries.append(f"{flagged} of {len(cohort)} people are flagged as unlike the training data.")
    probabilities = Calibration(*description.calibration).probabilities(scored.margins, settings.prevalence)
    return Prediction(description, cohort, settings.prevalence, scored, probabilities, norms, values, flags, worries)


def _trained_on(cohort: Cohort, contrast: str, model_path: Path, output_dir: Path) -> Iterator[str]:
    """A model names nobody, but the study beside it does, and in the same output folder an id is the same person."""
    studies = [path for path in model_path.resolve().parents if path.parent == output_dir.resolve() / "group"]
    if studies and StudyNames(studies[0]).predictions.is_file():
        with StudyNames(studies[0]).predictions.open(encoding="utf-8", errors="replace", newline="") as file:
            rows = csv.DictReader(file, delimiter="\t")
            trained = {row.get("participant_id") for row in rows if row.get("contrast") == contrast}
        if seen := len(trained.intersection(cohort.participant_ids)):
            yield (
                f"This model was trained on {seen} of the {len(cohort)} scored here. Their probabilities, and any "
                "scores here, are too optimistic; the study's own predictions.tsv has their out-of-fold margins."
            )
