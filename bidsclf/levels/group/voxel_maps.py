"""The grey-matter maps of a study's cohorts, ready for the voxel-wise analyses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from bidsclf.dataset.names import AnatNames
from bidsclf.dataset.smoothed_maps import SmoothedMaps, brain_field, on_field, smooth_maps
from bidsclf.dataset.study_templates import StudyTemplate, brain_files, study_template
from bidsclf.dataset.voxel_files import TEMPLATE_ENDING, write_map
from bidsclf.errors import DataError, UsageError
from bidsclf.imaging.clusters import nearest_regions
from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Volume
from bidsclf.learning.rfe_people import People
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.group.evaluation import aligned
from bidsclf.levels.group.study import Study
from bidsclf.reports.cluster_table import Anatomy
from bidsclf.settings.files import nearest
from bidsclf.templates.bundled import SPACE

_FEWEST_FOR_TEMPLATE = 10
_DEFAULT_PRIOR = ("hippocamp", "entorhinal")


class MapSpace:
    """The maps of a training cohort and of anyone to be compared with it, as rows of one field of voxels."""

    def __init__(self, study: Study, training: Cohort) -> None:
        self.study, self.training = study, training

    @cached_property
    def field(self) -> Volume:
        return brain_field(self.training.maps[0])

    @cached_property
    def anatomy(self) -> Anatomy:
        atlas = self.study.data.atlas
        return Anatomy(atlas, nearest_regions(atlas, self.field.grid))

    @cached_property
    def template(self) -> StudyTemplate | None:
        """The training cohort's own template, if one is asked for and can be built."""
        if not self.study.settings.study_template or self._template_obstacle():
            return None
        template = study_template(_own_scans(self.training), self.study.output_dir, self.study.settings.workers)
        path = self.study.names.contrast_file(self.training.groups, TEMPLATE_ENDING)
        description = f"The mean brain of {len(self.training)} people, in which the voxel-wise maps lie"
        write_map(path, template.volume, {"Description": description, "SpatialReference": SPACE})
        return template

    @property
    def template_worries(self) -> list[str]:
        if self.template:
            return [
                f"The study template is on. It was built without labels from the {len(self.training)} people of "
                f"{self.training.contrast} and nobody else. It is the one step that all folds share, so each fold's "
                "held-out people helped to shape it."
            ]
        if self.study.settings.study_template:
            return [
                f"No study template was built, because {self._template_obstacle()}. The maps were used as they are."
            ]
        return []

    @property
    def origin(self) -> str:
        """The maps, for a sentence of the methods."""
        through = ", made through a template built from the training contrast's people," if self.template else ""
        return f"modulated grey-matter maps{through}"

    def _template_obstacle(self) -> str | None:
        scans = _own_scans(self.training)
        if len(scans) < len(self.training):
            return "the maps come from another tool"
        if len(scans) < _FEWEST_FOR_TEMPLATE:
            return f"it needs {_FEWEST_FOR_TEMPLATE} people and there are {len(scans)}"
        absent = next((path for names in scans for path in brain_files(names) if not path.exists()), None)
        return (
            f"it needs the participant level's native maps and warps, and {absent.name} is missing" if absent else None
        )

    def volume(self, values: np.ndarray, outside: float = 0) -> Volume:
        return on_field(self.field, values, outside)

    def added_fwhm(self, fwhm: float) -> float:
        """The smoothing that brings the maps to `fwhm`; another tool may have done part of it, or more."""
        done = self.study.data.map_source.smoothed_mm
        return 0 if done is None else round(float(np.sqrt(max(fwhm**2 - done**2, 0))), 3)

    def final_fwhm(self, fwhm: float) -> float | None:
        """The smoothing that the maps end with; None if another tool smoothed them by an untold width."""
        done = self.study.data.map_source.smoothed_mm
        return None if done is None else max(fwhm, done)

    def smoothed(self, cohort: Cohort, widths: Sequence[float]) -> list[SmoothedMaps]:
        added = [self.added_fwhm(width) for width in widths]
        workers = self.study.settings.workers
        paths = self.template.maps(_own_scans(cohort), workers) if self.template else cohort.maps
        maps = smooth_maps(paths, self.field, added, self.study.output_dir, workers)
        return [maps[width] for width in added]

    @contextmanager
    def people(self, cohort: Cohort, role: str) -> Iterator[People]:
        """The cohort as the classifiers need it. Its stack lies in the unfinished study, which a rerun clears."""
        stack = self.study.folder / f"{role}.npy"
        self.smoothed(cohort, [self.study.settings.voxel_fwhm])[0].write_stack(stack)
        try:
            yield People(stack, cohort.tiv_factors, aligned(cohort.covariates, self.training.covariates.names))
        finally:
            stack.unlink()

    def no_grey_matter(self, cohort: Cohort) -> DataError:
        return DataError(
            f"No voxel of the maps of {cohort.contrast}, such as {cohort.maps[0]}, has a mean grey matter above "
            f"{self.study.settings.gm_threshold:g}. Check the maps, or lower --gm-threshold."
        )

    @cached_property
    def prior_regions(self) -> dict[int, str]:
        """The names of the prior regions by index; empty if the atlas has none of the default ones."""
        atlas, asked = self.study.data.atlas, self.study.settings.prior_regions
        found: dict[int, str] = {}
        for word in asked or _DEFAULT_PRIOR:
            matches = {
                region.index: region.name
                for region in atlas.regions
                if (region.index == int(word) if word.isdecimal() else word.casefold() in region.name.casefold())
            }
            if asked and not matches:
                raise UsageError(
                    f"--prior-regions: the atlas {atlas.name} has no region {word!r}."
                    f"{nearest(word, [region.name for region in atlas.regions])} Give an index or part of a name."
                )
            found |= matches
        return found

    @property
    def prior(self) -> np.ndarray:
        """Which of the field's voxels lie in a prior region."""
        labels = resample(self.study.data.atlas.labels, self.field.grid, nearest=True)
        return np.isin(labels.data[self.field.data], list(self.prior_regions))


def _own_scans(cohort: Cohort) -> list[AnatNames]:
    return [scans.t1w.names for scans in cohort.scans if scans and scans.t1w]
