"""The report of one VBM map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bidsclf.imaging.volume import Volume
from bidsclf.reports.blocks import Block, Facts, Heading, Notice, Text
from bidsclf.reports.brain import draw_glass_brain, draw_slices
from bidsclf.reports.cluster_table import Anatomy, cluster_rows, cluster_table
from bidsclf.reports.figures import figure_block
from bidsclf.reports.map_viewer import Layer
from bidsclf.reports.wording import counted, listed

_TREND_T = 3


@dataclass(frozen=True, eq=False)
class VbmMaps:
    """The outcome at one smoothing. `entity` begins the names of its files."""

    groups: tuple[str, str]
    fwhm: float | None
    entity: str
    searched: Volume
    t: Volume
    p: Volume
    alpha: float
    threshold: float
    dof: int
    anatomy: Anatomy

    @cached_property
    def significant(self) -> Volume:
        return self.p.like(self.p.data < self.alpha)

    @cached_property
    def significant_t(self) -> Volume:
        return self.t.like(np.where(self.significant.data, self.t.data, 0))

    @cached_property
    def clusters(self) -> pd.DataFrame:
        return cluster_rows(self.significant_t, "t", self.anatomy, self.p)


def width_text(fwhm: float | None) -> str:
    return "an untold width" if fwhm is None else f"{fwhm:g} mm"


def vbm_finding(widths: Sequence[VbmMaps]) -> str:
    """One sentence on a contrast's maps at every width."""
    opening = f"VBM of {' against '.join(widths[0].groups)} (corrected p < {widths[0].alpha:g}) found"
    if all(maps.clusters.empty for maps in widths):
        return f"{opening} no significant voxel at {listed(width_text(maps.fwhm) for maps in widths)}."
    return f"{opening}, {'; '.join(f'at {width_text(maps.fwhm)}, {_differences(maps)}' for maps in widths)}."


def _differences(maps: VbmMaps) -> str:
    if maps.clusters.empty:
        return "nothing"
    sizes = {word: int(np.sum(sign * maps.significant_t.data > 0)) for word, sign in (("less", -1), ("more", 1))}
    sides = listed(f"{counted(size, 'voxel', 'voxels')} with {word}" for word, size in sizes.items() if size)
    return f"{sides} grey matter in {maps.groups[0]} (largest cluster: {maps.clusters['peak_region'][0]})"


def vbm_blocks(maps: VbmMaps, covariates: Sequence[str]) -> list[Block]:
    facts = {
        "Voxels tested": f"{np.count_nonzero(maps.searched.data):,}",
        "Significant": f"{np.count_nonzero(maps.significant.data):,}",
        "|t| needed": f"{maps.threshold:.2f}",
        "Largest |t|": f"{np.abs(maps.t.data).max():.2f}",
    }
    model = f"Adjusted for {', '.join(covariates)}" if covariates else "No covariates"
    opening: list[Block] = [
        Heading(f"Smoothed by {width_text(maps.fwhm)}"),
        Facts(facts),
        Text(f"{model}; {maps.dof} degrees of freedom."),
    ]
    return opening + (_nothing_found(maps) if maps.clusters.empty else _found(maps))


def vbm_layers(maps: VbmMaps) -> list[Layer]:
    title = f"{':'.join(maps.groups)} VBM, {width_text(maps.fwhm)}"
    return [
        Layer(f"{title}: significant voxels", "t", maps.significant_t),
        Layer(f"{title}: |t| above {_TREND_T}, uncorrected", "t", _trends(maps)),
    ]


def _trends(maps: VbmMaps) -> Volume:
    return maps.t.like(np.where(np.abs(maps.t.data) > _TREND_T, maps.t.data, 0))


def _clusters(maps: VbmMaps, caption: str) -> Block:
    return cluster_table(maps.clusters, "t", caption, f"{maps.entity}_desc-fwe_clusters")


def _nothing_found(maps: VbmMaps) -> list[Block]:
    sentence = (
        f"No voxel reached a corrected p below {maps.alpha:g}; the smallest was {maps.p.data.min():.3g}. That is a "
        "result, but not proof that the groups are alike: small or scattered differences need more people."
    )
    return [Notice("Nothing significant", [sentence]), _clusters(maps, "There is no significant cluster.")]


def _found(maps: VbmMaps) -> list[Block]:
    positive, negative = maps.groups
    colours = f"Blue: less grey matter in {positive} than in {negative}. Red: more."
    return [
        figure_block(
            draw_slices(maps.significant_t, "t"),
            "Significant voxels",
            f"The t of voxels with a corrected p below {maps.alpha:g}, on the slices that hold most of them. {colours}",
            f"{maps.entity}_desc-fwe_slices",
        ),
        figure_block(
            draw_glass_brain(maps.significant_t, "t"),
            "Glass brain",
            "The same voxels seen through the left hemisphere, from behind, through the right and from above. "
            f"{colours}",
            f"{maps.entity}_desc-fwe_glass",
        ),
        _clusters(maps, f"Touching significant voxels of one sign. A negative t means less grey matter in {positive}."),
    ]
