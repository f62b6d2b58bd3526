"""The group level from start to end."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from bidsclf.dataset.atomic import atomic_directory
from bidsclf.dataset.output_folder import prepare
from bidsclf.dataset.study_names import StudyNames, study_folder
from bidsclf.errors import DataError
from bidsclf.levels.cohort.study import StudyData
from bidsclf.levels.group.regional import run_multikernel
from bidsclf.levels.group.results import AnalysisResult
from bidsclf.levels.group.study import Study
from bidsclf.levels.group.voxel import run_voxel_analyses
from bidsclf.levels.group.writing import write_study
from bidsclf.settings import Settings
from bidsclf.settings.study import Analysis

logger = logging.getLogger(__name__)


def run(bids_dir: Path, output_dir: Path, settings: Settings) -> int:
    """Run a study. An earlier one of the same name stays as it is until this one is complete."""
    prepare(bids_dir, output_dir, settings.derivative_folders)
    data = StudyData(bids_dir, output_dir, settings)
    folder = study_folder(output_dir, settings.name)
    with atomic_directory(folder) as staging:
        study = Study(settings, data, bids_dir, output_dir, staging)
        results = _analyse(study)
        notes = [*data.notes, *_left_out(results)]
        for note in notes:
            logger.warning("%s", note)
        write_study(study, results, notes)
    print(StudyNames(folder).report)
    return 0


def _analyse(study: Study) -> list[AnalysisResult]:
    named = study.settings.analysis
    wanted = named or get_args(Analysis)
    results = [run_multikernel(study)] if "multikernel" in wanted else []
    results += run_voxel_analyses(study, [analysis for analysis in wanted if analysis != "multikernel"])
    impossible = [result for result in results if not result.parts]
    if len(impossible) == len(results):
        raise DataError(" ".join(_left_out(impossible if named else impossible[:1])))
    return results


def _left_out(results: Sequence[AnalysisResult]) -> list[str]:
    """One sentence for each reason, naming all the analyses that it cut short."""
    analyses: dict[str, list[str]] = {}
    for result in results:
        for reason in result.left_out:
            analyses.setdefault(reason, []).append(result.name)
    return [f"Left out of {', '.join(names)}: {reason}" for reason, names in analyses.items()]
