"""Voxel-based morphometry: where two groups differ in grey matter."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bidsclf.dataset.smoothed_maps import SmoothedMaps
from bidsclf.dataset.voxel_files import mask_ending, statmap_ending, width_entity, write_map
from bidsclf.learning.vbm import Design, critical_t, draw_orders, family_wise_p, permuted_t, two_sample_design
from bidsclf.learning.vbm_folds import grey_matter_rows
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.group.results import Part
from bidsclf.levels.group.vbm_covariates import covariate_worries, requested_covariates, varying
from bidsclf.levels.group.voxel_maps import MapSpace
from bidsclf.reports.map_viewer import Layer
from bidsclf.reports.vbm import VbmMaps, vbm_blocks, vbm_finding, vbm_layers, width_text
from bidsclf.settings import Settings

_FEWEST = 3


@dataclass(frozen=True, eq=False)
class _Test:
    """The test of one set of maps, a block of voxels at a time."""

    maps: SmoothedMaps
    design: Design
    settings: Settings

    def __call__(self, voxels: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which voxels are grey matter, their t, and each permutation's largest |t| among them."""
        values, settings = self.maps.read(voxels), self.settings
        (rows,) = grey_matter_rows(values, [np.arange(values.shape[1])], settings.gm_threshold)
        orders = draw_orders(values.shape[1], settings.vbm_permutations, settings.random_seed)
        return voxels.start + rows, *permuted_t(values[rows], self.design, orders)


def too_few_for_vbm(cohort: Cohort, settings: Settings) -> str | None:
    sizes = np.bincount(cohort.labels, minlength=2)
    design = two_sample_design(cohort.labels == 1, requested_covariates(cohort, settings).values)
    if sizes.min() >= _FEWEST and design.dof > 0:
        return None
    return (
        f"{cohort.contrast} has {sizes[1]} and {sizes[0]} people with a map. VBM needs {_FEWEST} in each group, and "
        "more people than terms in its model."
    )


def run_vbm(space: MapSpace, cohort: Cohort) -> tuple[Part, list[Layer]]:
    """Test at each width and write the maps. Returns the report's section, and what the map viewer should offer."""
    settings = space.study.settings
    covariates = requested_covariates(cohort, settings)
    design = two_sample_design(cohort.labels == 1, covariates.values)
    widths = {space.final_fwhm(width): width for width in settings.vbm_fwhm}
    results = [
        _test(space, cohort, _Test(maps, design, settings), width)
        for width, maps in zip(widths, space.smoothed(cohort, list(widths.values())), strict=True)
    ]
    for result in results:
        _write(space, cohort, result, list(varying(covariates)))
    part = Part(
        f"{cohort.contrast}: voxel-based morphometry",
        cohort,
        [block for result in results for block in vbm_blocks(result, list(varying(covariates)))],
        findings=[vbm_finding(results)],
        worries=[*covariate_worries(cohort, covariates), *(space.template_worries if cohort is space.training else ())],
    )
    return part, [layer for result in results for layer in vbm_layers(result)]


def vbm_methods(space: MapSpace) -> str:
    settings = space.study.settings
    widths = ", ".join(dict.fromkeys(width_text(space.final_fwhm(width)) for width in settings.vbm_fwhm))
    covariates = ", ".join(dict.fromkeys([*settings.vbm_covariates, *settings.covariates])) or "none"
    return (
        f"For voxel-based morphometry [@ashburner2000], {space.origin} were smoothed (FWHM {widths}) "
        f"and compared by a two-sample t-test wherever their mean exceeded {settings.gm_threshold:g} (covariates, "
        f"where available: {covariates}). The two-sided family-wise error was held at {settings.vbm_alpha:g} for each "
        f"map by {settings.vbm_permutations:,} permutations of the maximum |t| [@freedman1983]. Peaks were converted "
        "to Talairach coordinates by an affine transform [@lancaster2007]."
    )


def _test(space: MapSpace, cohort: Cohort, test: _Test, width: float | None) -> VbmMaps:
    settings = test.settings
    spread = partial(settings.workers.map, item_mb=0.5 * len(cohort), threads=True)
    blocks = spread(test, test.maps.blocks, f"VBM {cohort.contrast}, {width_text(width)}")
    rows, t_in_mask, maxima = zip(*blocks, strict=True)
    searched, t = np.zeros(test.maps.n_voxels, bool), np.zeros(test.maps.n_voxels)
    searched[np.concatenate(rows)] = True
    if not searched.any():
        raise space.no_grey_matter(cohort)
    t[searched] = np.concatenate(t_in_mask)
    null_maxima = np.max(maxima, axis=0)
    p = family_wise_p(t, null_maxima)
    return VbmMaps(
        groups=cohort.groups,
        fwhm=width,
        entity=width_entity(width),
        searched=space.volume(searched),
        t=space.volume(t),
        p=space.volume(p, outside=1),
        alpha=settings.vbm_alpha,
        threshold=critical_t(null_maxima, settings.vbm_alpha),
        dof=test.design.dof,
        anatomy=space.anatomy,
    )


def _write(space: MapSpace, cohort: Cohort, result: VbmMaps, covariates: list[str]) -> None:
    positive, negative = cohort.groups
    sidecar = {
        "SmoothingFWHM": result.fwhm,
        "Covariates": covariates,
        "DegreesOfFreedom": result.dof,
        "Alpha": result.alpha,
        "CriticalT": result.threshold,
        "Permutations": space.study.settings.vbm_permutations,
        "SpatialReference": space.study.data.map_source.space,
    }
    maps = {
        statmap_ending(result.entity, "t"): (result.t, f"t of {positive} minus {negative}"),
        statmap_ending(result.entity, "pFwe"): (result.p, "Two-sided p, corrected for family-wise error"),
        mask_ending(result.entity, "fwe"): (result.significant, "Voxels whose corrected p is below Alpha"),
        mask_ending(result.entity, "gm"): (result.searched, "Voxels that were tested"),
    }
    for ending, (volume, description) in maps.items():
        write_map(
            space.study.names.contrast_file(cohort.groups, ending), volume, {"Description": description} | sidecar
        )
