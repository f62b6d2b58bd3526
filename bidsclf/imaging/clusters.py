"""Connected clusters of a map, with their peaks and anatomy."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Grid, Volume

# Lancaster et al. 2007, for images normalised to an ICBM152 template by SPM.
_MNI_TO_TALAIRACH = np.array(
    [[0.9254, 0.0024, -0.0118, -1.0207], [-0.0048, 0.9316, -0.0871, -1.7667], [0.0152, 0.0883, 0.8924, 4.0926]]
)
_FACES_AND_EDGES = ndimage.generate_binary_structure(3, 2)
_NEAREST_REGION_MM = 5


@dataclass(frozen=True, eq=False)
class Cluster:
    """Touching voxels of one sign."""

    voxels: np.ndarray
    """Flat indices into the map, the peak first."""
    peak_value: float
    peak_mni: np.ndarray


def find_clusters(volume: Volume) -> list[Cluster]:
    """The clusters of voxels that are not zero, largest first. Voxels touch by a face or an edge, as in SPM."""
    values = volume.data.ravel()
    clusters = []
    for side in (volume.data < 0, volume.data > 0):
        labels = ndimage.label(side, _FACES_AND_EDGES)[0].ravel()
        voxels = np.flatnonzero(labels)
        voxels = voxels[np.lexsort((-np.abs(values[voxels]), labels[voxels]))]
        for members in np.split(voxels, np.flatnonzero(np.diff(labels[voxels], prepend=0)))[1:]:
            peak = volume.affine[:3] @ [*np.unravel_index(members[0], volume.data.shape), 1]
            clusters.append(Cluster(members, float(values[members[0]]), peak))
    return sorted(clusters, key=lambda cluster: (-len(cluster.voxels), -abs(cluster.peak_value)))


def talairach(mni: np.ndarray) -> np.ndarray:
    return _MNI_TO_TALAIRACH @ [*mni, 1]


def nearest_regions(atlas: Atlas, grid: Grid) -> np.ndarray:
    """The grey region at each voxel of `grid`, or else the nearest within 5 mm, which is how far smoothing spreads."""
    labels = resample(atlas.labels, grid, nearest=True).data
    is_grey = np.isin(labels, [region.index for region in atlas.regions if region.is_grey])
    distance, nearest = ndimage.distance_transform_edt(~is_grey, grid.spacing, return_indices=True)
    return np.where(distance <= _NEAREST_REGION_MM, labels[tuple(nearest)], 0)
