"""A saved model's margins for a cohort, and what each region or feature added to them."""

from dataclasses import dataclass

import numpy as np

from bidsclf.dataset.models import SavedModel
from bidsclf.learning.linear_model import LinearModel
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.cohort.scans import MRI
from bidsclf.settings import Settings

_MB_PER_MAP = 100


@dataclass(frozen=True)
class Margins:
    """`contributions` is (people, parts), where each part is a modality and a name within it."""

    margins: np.ndarray
    parts: list[tuple[str, str]]
    contributions: np.ndarray


def score_cohort(model: SavedModel, cohort: Cohort, settings: Settings) -> Margins:
    confounds = cohort.covariates.values
    if model.description.kind == "voxel":
        return _score_maps(model, cohort, confounds, settings)
    linear = LinearModel(**model.arrays)
    values = np.hstack([features.values for features in cohort.modalities.values()])
    parts = [(modality, name) for modality, features in cohort.modalities.items() for name in features.names]
    return Margins(linear.margins(values, confounds), parts, linear.contributions(values, confounds))


def _score_maps(model: SavedModel, cohort: Cohort, confounds: np.ndarray, settings: Settings) -> Margins:
    from bidsclf.levels.voxel_scoring import VoxelModel
    from bidsclf.runtime.parallel import Workers

    voxel_model = VoxelModel.from_arrays(model.arrays, model.description.details)
    people = list(zip(filter(None, cohort.scans), cohort.tiv_factors, confounds, strict=True))
    workers = Workers(settings.workers.nprocs, settings.workers.mem_mb)
    scored = workers.map(
        lambda person: voxel_model.score(*person), people, "Scoring", item_mb=_MB_PER_MAP, threads=True
    )
    contributions = np.array([list(by_region.values()) for _, by_region in scored])
    return Margins(np.array([margin for margin, _ in scored]), [(MRI, name) for name in scored[0][1]], contributions)
