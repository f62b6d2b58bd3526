"""People and columns that are unlike the training data, for which a model's validation says little."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bidsclf.dataset.models import ColumnCoding, Recipe
from bidsclf.dataset.person_tables import shortened
from bidsclf.learning.norms import Norms
from bidsclf.levels.cohort.cohort import Cohort, Features

_FAR_VALUE_SD = 6.0
_FAR_AGE_SD = 3.0
_FAR_MODALITY_SD = 2.5
_FEWEST_FEATURES_FOR_MODALITY = 10
_COVARIATES = "covariates"


@dataclass(frozen=True)
class Block:
    """A modality or the covariates: its place among a model's norms, and which of its columns are measurements."""

    name: str
    features: Features
    start: int
    codings: tuple[ColumnCoding, ...]

    @property
    def measured(self) -> list[int]:
        categories = {name for coding in self.codings if coding.categories for name in coding.feature_names}
        return [at for at, name in enumerate(self.features.names) if name not in categories]

    def unlike(self, norms: Norms) -> list[int]:
        return [at for at in self.measured if norms.is_unlike(self.start + at, self.features.values[:, at])]


def blocks_of(cohort: Cohort, recipe: Recipe) -> list[Block]:
    blocks, start = [], 0
    for name, features in cohort.modalities.items():
        blocks.append(Block(name, features, start, recipe.columns.get(name, ())))
        start += len(features.names)
    return [*blocks, Block(_COVARIATES, cohort.covariates, start, recipe.covariates)]


def unlike_columns(blocks: list[Block], norms: Norms) -> Iterator[str]:
    for block in blocks:
        values, names = block.features.values, block.features.names
        listed = [
            f"{names[at]} (here {np.nanmean(values[:, at]):.4g} ± {np.nanstd(values[:, at]):.2g}, in training "
            f"{norms.mean[block.start + at]:.4g} ± {norms.sd[block.start + at]:.2g})"
            for at in block.unlike(norms)
        ]
        if listed:
            cause = (
                "another scanner, protocol or population" if block.features.regions else "another assay, unit or scale"
            )
            yield (
                f"{len(listed)} of the {len(names)} columns of {block.name} are unlike the training data: "
                f"{shortened(listed, 5)}. This suggests {cause}, and then the probabilities cannot be trusted."
            )


def unlike_people(blocks: list[Block], norms: Norms, values: np.ndarray) -> list[list[str]]:
    """Each person's flags. `values` are those that the norms describe, with age last."""
    z = norms.z_scores(values)
    flags: list[list[str]] = [[] for _ in values]
    for block in blocks:
        names = np.array(block.features.names, dtype=object)[block.measured]
        for its_flags, its_z in zip(flags, z[:, block.start + np.array(block.measured, dtype=int)], strict=True):
            its_flags += _far_values(block.name, names, its_z)
        if unlike := block.unlike(norms):
            listed = shortened([block.features.names[at] for at in unlike], 3)
            for row in np.flatnonzero(~np.isnan(block.features.values[:, unlike]).all(axis=1)).tolist():
                flags[row].append(f"in this whole cohort, unlike the training data: {listed}")
        for row, column in _new_categories(block):
            flags[row].append(f"{column} has a value that was not seen in training")
    for row in np.flatnonzero(np.abs(z[:, -1]) > _FAR_AGE_SD).tolist():
        flags[row].append(
            f"age {values[row, -1]:.0f} is unlike the training ages ({norms.mean[-1]:.0f} ± {norms.sd[-1]:.0f})"
        )
    return flags


def _far_values(modality: str, names: np.ndarray, z: np.ndarray) -> list[str]:
    known = z[~np.isnan(z)]
    far = [f"{names[at]} ({z[at]:+.0f} SD)" for at in np.argsort(-np.abs(z)) if abs(z[at]) > _FAR_VALUE_SD]
    if far:
        return [f"unlike the training data in {modality}: {shortened(far, 3)}"]
    if len(known) >= _FEWEST_FEATURES_FOR_MODALITY and (typical := np.sqrt(np.mean(known**2))) > _FAR_MODALITY_SD:
        return [f"unlike the training data in {modality} as a whole (typically {typical:.1f} SD off)"]
    return []


def _new_categories(block: Block) -> Iterator[tuple[int, str]]:
    for coding in (coding for coding in block.codings if coding.categories):
        first = block.features.names.index(coding.feature_names[0])
        for row in np.flatnonzero(block.features.values[:, first : first + len(coding.categories)].sum(axis=1) == 0):
            yield int(row), coding.name
