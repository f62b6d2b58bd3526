"""The clusters of a map as a table, with coordinates and anatomy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bidsclf.imaging.clusters import Cluster, find_clusters, talairach
from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.volume import Volume
from bidsclf.reports.blocks import Table

_MOST_SHOWN = 30
_MOST_REGIONS = 5
_MNI, _TALAIRACH = ([f"{space}_{axis}" for axis in "xyz"] for space in ("mni", "talairach"))


@dataclass(frozen=True, eq=False)
class Anatomy:
    """An atlas, and the region that each voxel of the maps' grid is named after."""

    atlas: Atlas
    labels: np.ndarray

    @cached_property
    def names(self) -> dict[int, str]:
        return {0: "Outside the atlas"} | {region.index: region.name for region in self.atlas.regions}

    def name(self, index: int) -> str:
        return self.names.get(index, f"Region {index}")


def cluster_rows(volume: Volume, statistic: str, anatomy: Anatomy, p: Volume | None = None) -> pd.DataFrame:
    """One row for each cluster of the voxels that are not zero, largest first."""
    labels, voxel_mm3 = anatomy.labels.ravel(), volume.grid.voxel_mm3
    clusters = find_clusters(volume)

    def row(number: int, cluster: Cluster) -> list[object]:
        size, peak = len(cluster.voxels), cluster.peak_mni
        places = anatomy.name(labels[cluster.voxels[0]]), _shares(labels[cluster.voxels], anatomy)
        return [number, size, size * voxel_mm3, cluster.peak_value, *peak.round(1), *talairach(peak).round(1), *places]

    columns = ["cluster", "n_voxels", "volume_mm3", f"peak_{statistic}", *_MNI, *_TALAIRACH, "peak_region", "regions"]
    rows = pd.DataFrame([row(*numbered) for numbered in enumerate(clusters, 1)], columns=columns)
    if p is not None:
        rows.insert(4, "peak_p_fwe", [p.data.flat[cluster.voxels[0]] for cluster in clusters])
    return rows


def cluster_table(rows: pd.DataFrame, statistic: str, caption: str, name: str) -> Table:
    """The largest clusters for the page, and all of them for the file."""
    largest = rows.head(_MOST_SHOWN)
    shown = {"Voxels": largest["n_voxels"], f"Peak {statistic}": largest[f"peak_{statistic}"]}
    if "peak_p_fwe" in rows:
        shown["Corrected p"] = largest["peak_p_fwe"]
    shown |= {"MNI": _points(largest[_MNI]), "Talairach": _points(largest[_TALAIRACH])}
    shown |= {"At the peak": largest["peak_region"], "Regions covered": largest["regions"]}
    if len(rows) > _MOST_SHOWN:
        caption += f" These are the {_MOST_SHOWN} largest of {len(rows)}; the file has them all."
    if len(rows):
        caption += " Coordinates are the peak's, in millimetres; the Talairach ones are an approximate conversion."
    return Table("Clusters", caption, pd.DataFrame(shown), name, rows)


def _points(coordinates: pd.DataFrame) -> list[str]:
    return [",\N{NO-BREAK SPACE}".join(str(round(value)) for value in point) for point in coordinates.to_numpy()]


def _shares(labels: np.ndarray, anatomy: Anatomy) -> str:
    indices, counts = np.unique(labels, return_counts=True)
    largest = np.argsort(-counts, kind="stable")[:_MOST_REGIONS]
    shares = {anatomy.name(indices[place]): counts[place] / len(labels) for place in largest}
    return "; ".join(f"{name} {share:.0%}" for name, share in shares.items() if share >= 0.01)
