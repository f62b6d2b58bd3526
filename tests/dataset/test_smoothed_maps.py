import os
from concurrent.futures import ThreadPoolExecutor

import nibabel as nib
import numpy as np
import pytest
from nilearn.image import smooth_img

from bidsclf.dataset.images import write_image
from bidsclf.dataset.smoothed_maps import brain_field, smooth_maps
from bidsclf.errors import DataError
from bidsclf.imaging.volume import Volume
from bidsclf.runtime.parallel import Workers

AFFINE = np.array([[-4.0, 0, 0, 96], [0, 4, 0, -130], [0, 0, 4, -100], [0, 0, 0, 1]])


def write_map(path, seed, affine=AFFINE):
    write_image(path, Volume(np.random.default_rng(seed).random((48, 58, 52)), affine))
    return path


@pytest.fixture
def maps(tmp_path):
    return [write_map(tmp_path / f"{seed}.nii.gz", seed) for seed in range(3)]


def cached(maps, widths=(8,)):
    return smooth_maps(maps, brain_field(maps[0]), widths, maps[0].parent / "out", Workers())


def stamps(smoothed):
    return [(file.stat().st_ino, file.stat().st_mtime_ns) for file in smoothed.files]


def test_the_stack_holds_what_nilearn_gives(maps, tmp_path):
    field = brain_field(maps[0])
    cached(maps)[8].write_stack(tmp_path / "stack.npy")
    expected = [smooth_img(nib.load(path), 8).get_fdata()[field.data] for path in maps]
    np.testing.assert_allclose(np.load(tmp_path / "stack.npy"), np.transpose(expected), atol=1e-3)


def test_only_a_changed_map_is_smoothed_again(maps):
    before = cached(maps)[8]
    first_stamps, dated = stamps(before), maps[1].stat()
    assert stamps(cached(maps[::-1], (3, 8))[8]) == first_stamps[::-1]
    write_map(maps[1], seed=9)
    os.utime(maps[1], ns=(dated.st_atime_ns, dated.st_mtime_ns))
    after = cached(maps)[8]
    assert [a == b for a, b in zip(stamps(after), first_stamps, strict=True)] == [True, False, True]
    assert list(after.files[1].parent.iterdir()) == [after.files[1]] != [before.files[1]]


@pytest.mark.parametrize("kept_bytes", [0, 50, 5000])
def test_what_a_crash_left_is_made_again(maps, kept_bytes):
    file = cached(maps)[8].files[0]
    whole = file.read_bytes()
    file.write_bytes(whole[:kept_bytes])
    (file.parent / ".partial-1.npy").touch()
    cached(maps)
    assert file.read_bytes() == whole and list(file.parent.iterdir()) == [file]


def test_studies_can_fill_the_cache_at_once(maps):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda width: cached(maps, (8, width))[8].read(slice(0, 999)), (2, 3, 4)))
    assert results[0].any() and all(np.array_equal(result, results[0]) for result in results)


def test_maps_on_another_grid_or_outside_the_brain_are_refused(maps):
    far = AFFINE.copy()
    far[:3, 3] += 900
    write_map(maps[2], 0, far)
    with pytest.raises(DataError, match=r"2\.nii\.gz is not on the grid"):
        cached(maps)
    with pytest.raises(DataError, match="does not overlap the brain"):
        brain_field(maps[2])
