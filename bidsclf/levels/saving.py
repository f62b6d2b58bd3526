"""Saving a headline model with all that `predict` needs, and nothing of any one participant."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bidsclf import __version__
from bidsclf.dataset.atlases import CEREBRA
from bidsclf.dataset.models import ON_MAPS, ON_TEMPLATE, Description, SavedModel, Spread, write_model
from bidsclf.dataset.study_names import StudyNames
from bidsclf.imaging.regions import Atlas
from bidsclf.learning.calibration import Calibration
from bidsclf.learning.head_size import at_exponent
from bidsclf.learning.norms import FEWEST_PEOPLE, Norms
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.cohort.scans import MRI, OUR_MAPS
from bidsclf.levels.cohort.study import StudyData

_REGIONAL_MODEL = "multikernel"


@dataclass(frozen=True)
class Headline:
    """A model refitted on all of `cohort`, with its out-of-fold `margins` (repeats, people) and its rows of scores."""

    name: str
    cohort: Cohort
    arrays: dict[str, np.ndarray]
    details: dict[str, Any]
    margins: np.ndarray
    scores: Sequence[Mapping[Any, Any]]


def save_model(study_folder: Path, data: StudyData, headline: Headline) -> None:
    cohort, labels = headline.cohort, headline.cohort.labels == 1
    is_regional = headline.name == _REGIONAL_MODEL
    modalities = data.modalities if is_regional else (MRI,)
    # A regional model's volumes are made, in `predict` as for its norms, with the power of TIV that it fitted.
    exponent = headline.details["tiv_exponent"] if is_regional else 1.0
    if MRI in modalities:
        volumes = cohort.modalities[MRI]
        volumes = replace(volumes, values=at_exponent(volumes.values, cohort.tiv_factors, exponent))
        cohort = replace(cohort, modalities={**cohort.modalities, MRI: volumes})
    calibration = Calibration.fit(headline.margins, labels)
    description = Description(
        bidsclf_version=__version__,
        name=headline.name,
        kind="regional" if is_regional else "voxel",
        contrast=cohort.contrast,
        groups=cohort.groups,
        recipe=data.recipe(cohort, modalities, exponent),
        features={name: cohort.modalities[name].names for name in modalities},
        calibration=(calibration.slope, calibration.intercept),
        margins=(_spread(headline.margins[:, labels]), _spread(headline.margins[:, ~labels])),
        scores=tuple(map(dict, headline.scores)),
        details=headline.details,
    )
    norms = Norms.of(described_values(cohort, modalities), labels, cohort.demographic("age"))
    model = SavedModel(description, headline.arrays, asdict(norms), _atlases(data))
    write_model(StudyNames(study_folder).model(cohort.groups, headline.name), model)


def described_values(cohort: Cohort, modalities: Sequence[str]) -> np.ndarray:
    """What a model's norms describe: its features, then its covariates, then age."""
    blocks = [cohort.modalities[name].values for name in modalities]
    return np.column_stack([*blocks, cohort.covariates.values, cohort.demographic("age")])


def _spread(margins: np.ndarray) -> Spread:
    known = ~np.isnan(margins)
    people = int(known.any(axis=0).sum())
    if people < FEWEST_PEOPLE or not margins[known].std() > 0:
        return Spread(people=people)
    return Spread(people=people, mean=margins[known].mean(), sd=margins[known].std())


def _atlases(data: StudyData) -> dict[str, Atlas]:
    atlases = {}
    if data.image_modalities and data.template_atlas.name != CEREBRA:
        atlases[ON_TEMPLATE] = data.template_atlas
    if data.has_maps and data.map_source != OUR_MAPS:
        atlases[ON_MAPS] = data.atlas
    return atlases
