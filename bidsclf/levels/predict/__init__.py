"""The predict level: a saved model applied to new people."""

import logging
from pathlib import Path

from bidsclf.dataset import output_folder
from bidsclf.dataset.models import read_model
from bidsclf.errors import DataError, OutputError, UsageError
from bidsclf.levels.cohort.groups import Contrast
from bidsclf.levels.cohort.study import StudyData
from bidsclf.levels.predict.preprocessing import process_scans, settings_for
from bidsclf.levels.predict.results import assess
from bidsclf.levels.predict.writing import write_prediction
from bidsclf.settings import Settings

logger = logging.getLogger(__name__)


def run(bids_dir: Path, output_dir: Path, settings: Settings) -> int:
    """Returns 1 if some scan failed and the other people were scored, and 0 otherwise."""
    if settings.model is None:
        raise UsageError("predict needs --model PATH: a folder under OUTPUT_DIR/group/<study>/models/.")
    model = read_model(settings.model)
    contrast = _contrast_to_test(model.description.contrast, settings)
    output_folder.prepare(bids_dir, output_dir, settings.derivative_folders)
    settings = settings_for(model, settings)
    exit_code = process_scans(bids_dir, output_dir, settings, model)
    if exit_code == OutputError.exit_code:
        return exit_code

    data = StudyData(bids_dir, output_dir, settings, model)
    cohort = data.cohort(contrast, maps=model.description.kind == "voxel")
    if not len(cohort):
        raise DataError(
            f"Nobody can be scored by this model, which uses {', '.join(data.modalities)}. "
            f"{' '.join([cohort.commonest_reasons, *data.notes])}"
        )
    prediction = assess(model, data, cohort, settings, output_dir)
    for worry in prediction.worries:
        logger.warning("%s", worry)
    print(write_prediction(output_dir, settings, prediction))
    return exit_code


def _contrast_to_test(trained_on: str, settings: Settings) -> str:
    """One contrast names the labels to test against, as MCIc:MCInc does for a model of AD:CN."""
    if len(settings.contrast) != 1:
        return trained_on
    [asked] = settings.contrast
    words = Contrast.parse(asked).words
    if words[::-1] == Contrast.parse(trained_on).words != words:
        raise UsageError(
            f"--contrast {asked} is the model's own {trained_on} turned round, which would invert every score. "
            "Leave the option out."
        )
    return asked
