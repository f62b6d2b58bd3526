"""The figures and tables of the voxel-wise classifiers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter

from bidsclf.imaging.volume import Volume
from bidsclf.reports.blocks import Block, Figure, Table
from bidsclf.reports.brain import draw_slices
from bidsclf.reports.cluster_table import Anatomy, cluster_rows, cluster_table
from bidsclf.reports.colours import GREY
from bidsclf.reports.figures import figure_block, line_styles, new_figure, plain_ticks
from bidsclf.reports.map_viewer import Layer

_PATTERN_SHARE_SHOWN = 0.1


@dataclass(frozen=True, eq=False)
class ModelMaps:
    """One model's maps, averaged over folds. `entity` begins the names of its files."""

    model: str
    entity: str
    n_voxels: int
    weights: Volume
    pattern: Volume
    share_kept: Volume

    @cached_property
    def discrimination(self) -> Volume:
        """As many of the largest mean weights as one fold's model has voxels."""
        return _strongest(self.weights, self.n_voxels)

    @cached_property
    def strong_pattern(self) -> Volume:
        return _strongest(self.pattern, int(_PATTERN_SHARE_SHOWN * np.count_nonzero(self.pattern.data)))


def curves_figure(curves: Mapping[str, pd.DataFrame], kept: int, name: str) -> Figure:
    """A panel for each tested contrast. Each table has `voxel_set`, `n_voxels`, `auc` and `sd`."""
    canvas, panels = new_figure(3.0, columns=len(curves), sharey=True)
    for axes, (contrast, curve) in zip(panels, curves.items(), strict=True):
        styles = line_styles(curve["voxel_set"].unique())
        for voxel_set, points in curve.groupby("voxel_set", sort=False):
            sizes, auc, sd, style = points["n_voxels"], points["auc"], points["sd"], styles[voxel_set]
            axes.fill_between(sizes, auc - sd, (auc + sd).clip(upper=1), color=style["color"], alpha=0.2, linewidth=0)
            axes.plot(sizes, auc, label=voxel_set, marker="o", markersize=4, markevery=[0], **style)
        axes.axvline(kept, color=GREY, linestyle=":", linewidth=1)
        axes.set(xscale="log", xlabel="Voxels kept", title=contrast)
        axes.grid(axis="y")
        plain_ticks(axes.xaxis)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    panels[0].set_ylabel("AUC")
    panels[0].legend()
    caption = (
        "Read from the right: each voxel set starts at its dot and loses its weakest voxels step by step. Bands are "
        "one standard deviation over repeats, which is far less than the uncertainty of the score. The dotted line is "
        f"the size fixed beforehand ({kept:,}). The peak of a curve is not a fair score, since it was picked by "
        "looking."
    )
    rows = pd.concat(curves, names=["contrast"]).reset_index("contrast")
    return figure_block(canvas, "AUC against the number of voxels", caption, name, rows)


def sizes_table(sizes: pd.DataFrame) -> Table:
    """`sizes` has a row for each model and fold."""
    counts = sizes.groupby("model", sort=False)["n_voxels"]
    shown = pd.DataFrame(
        {
            "Fewest": counts.min(),
            "Median": counts.median().round().astype(int),
            "Most": counts.max(),
            "Folds with no voxel": counts.agg(lambda values: (values == 0).sum()),
        }
    )
    caption = (
        "Every mask is made from a fold's training people alone, so sizes vary. A set that starts no larger than the "
        "size fixed for elimination is about halved instead."
    )
    return Table("Voxels in each model", caption, shown.reset_index(names="Model"), "desc-rfe_sizes", sizes)


def map_blocks(maps: ModelMaps, groups: tuple[str, str], anatomy: Anatomy) -> list[Block]:
    positive = groups[0]
    return [
        figure_block(
            draw_slices(maps.discrimination, "Mean weight"),
            f"Discrimination map of {maps.model}",
            f"The {maps.n_voxels:,} largest weights, averaged over all folds. Where it is blue, less grey matter moves "
            f"the margin towards {positive}. Weights also serve to cancel noise, so they do not say where tissue is "
            "lost.",
            f"{maps.entity}_desc-weight_slices",
        ),
        cluster_table(
            cluster_rows(maps.discrimination, "weight", anatomy),
            "weight",
            "Touching voxels of one sign in the discrimination map. They describe the model and are not a test.",
            f"{maps.entity}_desc-weight_clusters",
        ),
        figure_block(
            draw_slices(maps.strong_pattern, "Grey matter per unit of margin"),
            f"Activation pattern of {maps.model}",
            f"How grey matter changes with the margin, at the {_PATTERN_SHARE_SHOWN:.0%} of voxels where it changes "
            f"most. Blue: people who score more like {positive} have less here. This is the map to read for anatomy.",
            f"{maps.entity}_desc-pattern_slices",
        ),
        figure_block(
            draw_slices(maps.share_kept, "Share of folds", signed=False),
            "How often each voxel was kept",
            "Dark voxels survived elimination in nearly every fold; yellow ones owe their place to a few people. Folds "
            "share most of their training people, so a new cohort would agree less than this.",
            f"{maps.entity}_desc-kept_slices",
        ),
    ]


def map_layers(maps: ModelMaps, contrast: str) -> list[Layer]:
    title = f"{contrast} {maps.model}"
    return [
        Layer(f"{title}: discrimination map", "weight", maps.discrimination),
        Layer(f"{title}: activation pattern", "slope", maps.strong_pattern),
        Layer(f"{title}: how often kept", "share of folds", maps.share_kept, is_signed=False),
    ]


def _strongest(volume: Volume, count: int) -> Volume:
    sizes = np.abs(volume.data)
    return volume.like(np.where(sizes >= np.partition(sizes.ravel(), -max(count, 1))[-max(count, 1)], volume.data, 0))
