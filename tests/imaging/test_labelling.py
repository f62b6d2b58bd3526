"""Slabs along x: a grey region up to 9, a ventricle from 10 to 12, nothing from 13 to 19, and another grey region."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidsclf.imaging.deformable import undeformed
from bidsclf.imaging.labelling import BrainRegions
from bidsclf.imaging.regions import Atlas, Region
from bidsclf.imaging.transforms import translation
from bidsclf.imaging.volume import Volume


def slabs(codes, widths):
    return Volume(np.repeat(codes, widths).astype(np.uint8)[:, None, None] * np.ones((30, 30), np.uint8), np.eye(4))


GUIDE = Atlas("slabs", slabs([1, 2, 0, 3], [10, 3, 7, 10]), (Region(1, "a"), Region(2, "b", False), Region(3, "c")))


def regions(fraction, atlas=GUIDE, shift=0.0):
    """Of a block of 20 x 4 x 4 voxels that begins at x = 5."""
    gm = Volume(np.full((20, 4, 4), fraction, np.float32), translation([5, 10, 10]))
    return BrainRegions(atlas, GUIDE, gm, gm, undeformed(translation([shift, 0, 0]), GUIDE.labels.grid))


@pytest.mark.parametrize(("fraction", "widths"), [(0.3, [5, 3, 7, 5]), (0.6, [5, 3, 5, 7]), (1, [7, 1, 5, 7])])
def test_only_grey_enough_voxels_join_a_grey_region_within_reach(fraction, widths):
    found = regions(fraction)
    assert found.labels().data[:, 0, 0].tolist() == np.repeat([1, 2, 0, 3], widths).tolist()
    assert found.grey_volumes() == pytest.approx(16 * fraction * np.array(widths)[[0, 1, 3]])


def test_a_voxel_on_a_border_is_shared():
    assert regions(0.3, shift=0.5).grey_volumes() == pytest.approx(16 * 0.3 * np.array([4.5, 3, 5.5]))


@given(st.floats(-2, 2))
def test_a_border_is_placed_to_a_third_of_a_voxel(shift):
    assert regions(0.25, shift=shift).grey_volumes()[0] / 4 == pytest.approx(5 - shift, abs=0.3)


def test_an_atlas_of_part_of_the_grey_matter_gains_strays_and_not_the_rest():
    part = Atlas("part", slabs([0, 7, 0], [8, 2, 20]), (Region(7, "edge"),))
    assert np.flatnonzero(regions(1, part).labels().data[:, 0, 0]).tolist() == [3, 4, 5, 6]
