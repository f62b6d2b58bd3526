"""The data of one study: its contrasts, and the cohort of each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bidsclf.dataset.atlases import study_atlas
from bidsclf.dataset.external_maps import MapSource
from bidsclf.dataset.models import ON_MAPS, ON_TEMPLATE, Recipe, SavedModel
from bidsclf.dataset.vocabulary import CONVERTER, MCI, NON_CONVERTER, TIV, broad_group
from bidsclf.errors import DataError
from bidsclf.imaging.regions import Atlas
from bidsclf.levels.cohort.cohort import Cohort, Features
from bidsclf.levels.cohort.groups import DEFAULT_CONTRASTS, Contrast
from bidsclf.levels.cohort.image_features import ImageFeatures
from bidsclf.levels.cohort.membership import Members, Membership
from bidsclf.levels.cohort.scans import MRI, OUR_MAPS, VisitScans, common_making, refuse_other_making
from bidsclf.levels.cohort.sources import Sources
from bidsclf.levels.cohort.study_columns import StudyColumns
from bidsclf.levels.cohort.visits import Candidate, Choice, Needs
from bidsclf.settings import Settings
from bidsclf.templates.bundled import load_cerebra

_FEWEST_TO_SUSPECT = 5
_OUTCOME_CODES: dict[str | None, float] = {CONVERTER: 1.0, NON_CONVERTER: 0.0, None: np.nan}


class StudyData:
    """With a saved `model`, features are made as its own were, and labels are optional."""

    def __init__(self, bids_dir: Path, output_dir: Path, settings: Settings, model: SavedModel | None = None) -> None:
        recipe = model.description.recipe if model else None
        self._output_dir, self._settings, self._model, self._given_recipe = output_dir, settings, model, recipe
        self._sources = Sources(bids_dir, output_dir, settings, recipe)
        self._columns = StudyColumns(self._sources, recipe)
        self._membership = Membership(self._sources)
        self.modalities = self._columns.modalities
        self.image_modalities = tuple(name for name in self.modalities if name not in self._columns.tables)
        self.has_maps = MRI in self.image_modalities
        self.tiv_corrected = self._sources.head_sizes.corrected
        self._choices: dict[bool, dict[str, Choice]] = {}
        self._cohorts: dict[tuple[str, bool], Cohort] = {}
        self._images = ImageFeatures(
            self._sources.head_sizes, (recipe or settings).include_cerebellum, settings.workers
        )
        self._left_out: list[str] = []

    @property
    def notes(self) -> list[str]:
        """Sentences for the report. Reading a cohort may add to them."""
        head_sizes = self._sources.head_sizes.notes if self.has_maps else []
        return list(dict.fromkeys([*head_sizes, *self._sources.notes, *self._columns.notes, *self._left_out]))

    @property
    def scans(self) -> list[VisitScans]:
        """Every visit with a scan, usable or not."""
        return list(self._sources.scans.values())

    @cached_property
    def map_source(self) -> MapSource:
        return next((scans.external.source for scans in self.scans if scans.external), OUR_MAPS)

    @cached_property
    def template_atlas(self) -> Atlas:
        if self._model:
            return self._model.atlases.get(ON_TEMPLATE) or load_cerebra()
        return study_atlas(self._settings.atlas, self._output_dir)

    @cached_property
    def atlas(self) -> Atlas:
        """The atlas in the space of the maps."""
        if self._model and ON_MAPS in self._model.atlases:
            return self._model.atlases[ON_MAPS]
        if self.map_source == OUR_MAPS:
            return self.template_atlas
        from bidsclf.levels.cohort.map_space import atlas_on_maps

        # People with MCI are tested on what others trained, so they shape nothing where there are others.
        chosen = [choice.candidate for choice in self._chosen(maps=True).values() if choice.usable]
        others = [one for one in chosen if one.diagnosis and broad_group(str(one.diagnosis.value)) != MCI]
        maps = [one.scans.gm_map for one in others or chosen if one.scans and one.scans.gm_map]
        return atlas_on_maps(self.template_atlas, maps, self.map_source.smoothed_mm, self._output_dir)

    @cached_property
    def contrasts(self) -> tuple[str, ...]:
        """Those that were asked for, or else the default ones whose groups are there."""
        if self._settings.contrast:
            return self._settings.contrast
        lacking = {contrast: self.lacks(contrast) for contrast in DEFAULT_CONTRASTS}
        if all(lacking.values()):
            raise DataError(
                f"{lacking[DEFAULT_CONTRASTS[0]]} Neither {' nor '.join(DEFAULT_CONTRASTS)} can be formed from the "
                f"column {self._settings.label_column}. Name the groups with --contrast POSITIVE:NEGATIVE."
            )
        self._left_out += [why for why in lacking.values() if why]
        return tuple(contrast for contrast, why in lacking.items() if not why)

    def lacks(self, contrast: str, maps: bool = False) -> str | None:
        """Why there is no cohort for a contrast, if there is none."""
        parsed = Contrast.parse(contrast)
        members = self._membership.members(parsed, self._chosen(maps))
        empty = [group for group in parsed.groups if group not in members.groups]
        return f"{contrast} cannot be formed: {members.why_empty(empty[0])}" if empty else None

    def cohort(self, contrast: str, maps: bool = False) -> Cohort:
        """With `maps`, only people who have a GM map. With a saved model's recipe, also those in neither group."""
        if (contrast, maps) not in self._cohorts:
            if self._given_recipe is None and (why := self.lacks(contrast, maps)):
                raise DataError(why)
            parsed = Contrast.parse(contrast)
            members = self._membership.members(parsed, self._chosen(maps), keep_others=self._given_recipe is not None)
            self._cohorts[contrast, maps] = self._assemble(contrast, parsed, members)
        return self._cohorts[contrast, maps]

    def recipe(self, cohort: Cohort, modalities: tuple[str, ...] = (), tiv_exponent: float = 1.0) -> Recipe:
        """How the features of the given modalities, or else of all, were made."""
        modalities = modalities or self.modalities
        scans = [one for one in cohort.scans if one]
        return Recipe(
            modalities=modalities,
            columns={name: coded.codings for name, coded in self._columns.tables.items() if name in modalities},
            preprocessing={name: common_making(scans, name) for name in self.image_modalities if name in modalities},
            covariates=self._columns.covariate_codings,
            tiv_corrected=self.tiv_corrected,
            tiv_exponent=tiv_exponent,
            include_cerebellum=self._settings.include_cerebellum,
            label_column=self._settings.label_column,
            horizon=self._settings.horizon,
        )

    def _chosen(self, maps: bool) -> dict[str, Choice]:
        """One visit a person. It does not depend on the contrast, so nobody is in two groups."""
        if maps not in self._choices:
            needs = Needs(
                modalities=(MRI,) if maps else self.modalities,
                tables={name: coded.features for name, coded in self._columns.tables.items() if not maps},
                covariates=self._covariates,
                complete=self._settings.complete_cases,
                label=None if self._given_recipe else self._settings.label_column,
            )
            choices = {person: needs.choose(visits) for person, visits in self._sources.candidates.items() if visits}
            scans = [one.candidate.scans for one in choices.values() if one.usable and one.candidate.scans]
            for name in self.image_modalities:
                if self._given_recipe:
                    refuse_other_making(scans, name, self._given_recipe.preprocessing[name])
                else:
                    common_making(scans, name)
            self._choices[maps] = choices
        return self._choices[maps]

    @cached_property
    def _covariates(self) -> Features:
        features = self._columns.covariates.features
        if not self._columns.tiv_is_covariate:
            return features
        tivs = self._tivs([visit for visits in self._sources.candidates.values() for visit in visits])
        return Features((*features.names, TIV.name), np.column_stack([features.values, tivs]))

    def _tivs(self, people: Sequence[Candidate]) -> np.ndarray:
        return np.array([self._sources.head_sizes.tiv_ml(one.scans) for one in people])

    def _assemble(self, text: str, contrast: Contrast, members: Members) -> Cohort:
        people, columns = members.included, self._columns
        rows = np.array([one.row for one in people], dtype=int)
        modalities = {name: self._features(name, people, rows) for name in self.modalities}
        factors = np.array([self._sources.head_sizes.factor(one.scans if self.has_maps else None) for one in people])
        labels = {contrast.groups[0]: 1, contrast.groups[1]: 0, None: -1}
        cohort = Cohort(
            contrast=text,
            groups=contrast.groups,
            participant_ids=tuple(one.visit.participant_id for one in people),
            session_ids=tuple(one.visit.session_id for one in people),
            labels=np.array([labels[group] for group in members.groups], dtype=int),
            modalities=modalities,
            demographics=self._demographics(people, rows),
            covariates=self._covariates.take(rows),
            sites=tuple(columns.sites[row] for row in rows),
            mmse=columns.mmse(required=contrast.needs_conversion)[rows],
            converted=np.array([_OUTCOME_CODES[self._membership.outcome(one).group] for one in people]),
            scans=tuple(one.scans for one in people),
            tiv_factors=factors,
            decisions=tuple(members.decisions),
            label_values=_label_values(contrast, members),
            notes=(),
        )
        return replace(cohort, notes=tuple(_copies_of_label(cohort)))

    def _demographics(self, people: Sequence[Candidate], rows: np.ndarray) -> Features:
        """Columns that nobody in the study has are dropped, so that all of its cohorts have the same ones."""
        everyones = {"age": self._columns.ages, "sex": self._columns.sexes}
        known = {name: values[rows] for name, values in everyones.items() if not np.isnan(values).all()}
        if self.has_maps and self._sources.head_sizes.any_known:
            known[TIV.name] = self._tivs(people)
        return Features(tuple(known), np.column_stack([np.empty((len(rows), 0)), *known.values()]))

    def _features(self, modality: str, people: Sequence[Candidate], rows: np.ndarray) -> Features:
        if modality in self._columns.tables:
            return self._columns.tables[modality].features.take(rows)
        atlas = self.atlas if modality == MRI else self.template_atlas
        return self._images.of(modality, [one.scans for one in people], atlas)


def _copies_of_label(cohort: Cohort) -> Iterator[str]:
    """A score that defines the diagnosis, as the CDR often does, gives it away under another name."""
    for features in cohort.modalities.values():
        for name, values in zip(features.names, features.values.T, strict=True):
            one, other = (values[(cohort.labels == label) & ~np.isnan(values)] for label in (1, 0))
            enough = min(len(one), len(other)) >= _FEWEST_TO_SUSPECT and not features.regions
            if enough and (np.ptp(one) == 0 or np.ptp(other) == 0) and not np.isin(one, other).any():
                yield (
                    f"{name} alone tells {cohort.groups[0]} from {cohort.groups[1]} without fail. If the labels were "
                    "defined by it, the scores say nothing: leave it out."
                )


def _label_values(contrast: Contrast, members: Members) -> dict[str, dict[str, int]]:
    pairs = zip(members.groups, members.included, strict=True)
    counts = Counter((group, one.diagnosis.cell.text) for group, one in pairs if group and one.diagnosis)
    return {
        group: {text: count for (of, text), count in sorted(counts.items()) if of == group} for group in contrast.groups
    }
