import numpy as np
import pytest

from bidsclf.imaging.clusters import find_clusters, nearest_regions, talairach
from bidsclf.imaging.regions import Atlas, Region
from bidsclf.imaging.volume import Volume

FLIPPED = np.array([[-2.0, 0, 0, 10], [0, 2, 0, -20], [0, 0, 2, 0], [0, 0, 0, 1]])


def test_clusters_are_split_by_sign_and_sorted_by_size():
    data = np.zeros((8, 8, 8))
    data[1, 1, 1:4] = -3, -6, -4
    data[2, 2, 3] = -1  # touches by an edge
    data[1, 1, 4] = 9  # touches, with the other sign
    data[3, 3, 4] = -2  # touches by a corner only
    clusters = find_clusters(Volume(data, FLIPPED))
    assert [(len(cluster.voxels), cluster.peak_value) for cluster in clusters] == [(4, -6), (1, 9), (1, -2)]
    assert list(clusters[0].peak_mni) == [8, -18, 4]


def test_an_empty_map_has_no_cluster():
    assert find_clusters(Volume(np.zeros((3, 3, 3)), FLIPPED)) == []


@pytest.mark.parametrize(
    ("mni", "published"),
    [((-22, -6, -21), (-21, -5, -16)), ((56, -19, -8), (51, -19, -4)), ((8, -53, 68), (5, -57, 60))],
)
def test_talairach_matches_the_tables_of_retico_2015(mni, published):
    np.testing.assert_allclose(talairach(np.array(mni)), published, atol=1)


def test_a_region_reaches_five_millimetres():
    labels = Volume(np.zeros((8, 3, 3), np.uint8), FLIPPED)
    labels.data[0] = 7
    assert list(nearest_regions(Atlas("a", labels, (Region(7, "r"),)), labels.grid)[:5, 1, 1]) == [7, 7, 7, 0, 0]
