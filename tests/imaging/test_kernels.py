"""Smoothing, resampling and fields against plain SciPy and NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from bidsclf.dataset.transforms import read_warp, write_warp
from bidsclf.errors import DataError
from bidsclf.imaging.bias import BiasBasis
from bidsclf.imaging.denoise import denoised, noise_level
from bidsclf.imaging.fields import compose, invert, local_jacobian, regrid, unfold
from bidsclf.imaging.filters import smooth
from bidsclf.imaging.frame import Frame
from bidsclf.imaging.resample import map_points, resample
from bidsclf.imaging.similarity import PatchCorrelation
from bidsclf.imaging.transforms import Warp, rotation, translation
from bidsclf.imaging.volume import Grid, Volume

seeds = st.integers(0, 2**32 - 1)
shapes = st.tuples(*[st.integers(2, 14)] * 3)
quick = settings(max_examples=25)


def random_affine(random):
    stretch = np.diag([*random.uniform(0.7, 1.6, 3) * random.choice([-1, 1], 3), 1])
    return translation(random.uniform(-3, 3, 3)) @ rotation(*random.uniform(-0.5, 0.5, 3)) @ stretch


def random_warp(random, strength=0.6):
    shape = (24, 26, 22)
    field = ndimage.gaussian_filter(random.standard_normal((3, *shape)), (0, 3, 3, 3), mode="wrap")
    field = (field * strength / field.std()).astype(np.float32)
    return Warp(field, Grid(shape, random_affine(random)), after=random_affine(random))


def inner_points(warp, random):
    voxels = random.uniform(5, np.array(warp.grid.shape) - 6, (200, 3))
    return voxels, voxels @ warp.grid.affine[:3, :3].T + warp.grid.affine[:3, 3]


@quick
@given(seeds, shapes, st.tuples(*[st.floats(0, 5)] * 3))
def test_smoothing_matches_scipy(seed, shape, sigmas):
    data = np.random.default_rng(seed).random(shape)
    expected = ndimage.gaussian_filter(data, sigmas, mode="nearest", truncate=3)
    np.testing.assert_allclose(smooth(data, np.array(sigmas)), expected, atol=1e-5)


@quick
@given(seeds, shapes, st.booleans())
def test_resampling_matches_scipy(seed, shape, nearest):
    random = np.random.default_rng(seed)
    volume, grid, matrix = Volume(random.random(shape), np.eye(4)), Grid((5, 6, 7), np.eye(4)), random_affine(random)
    where = random.random(grid.shape) > 0.2
    voxels = np.tensordot(matrix[:3, :3], np.indices(grid.shape), 1) + matrix[:3, 3, None, None, None]
    inside = ((voxels >= -0.5) & (voxels < np.array(shape)[:, None, None, None] - 0.5)).all(axis=0)
    expected = ndimage.map_coordinates(volume.data, voxels, order=int(not nearest), mode="nearest") * inside * where
    np.testing.assert_allclose(resample(volume, grid, matrix, nearest, where).data, expected, atol=1e-4)


@quick
@given(seeds)
def test_a_warp_moves_points_and_images_alike(seed):
    random = np.random.default_rng(seed)
    warp = random_warp(random)
    voxels, points = inner_points(warp, random)
    moved = voxels + np.transpose([ndimage.map_coordinates(part, voxels.T, order=1) for part in warp.displacement])
    to_world = warp.after @ warp.grid.affine
    np.testing.assert_allclose(map_points(warp, points), moved @ to_world[:3, :3].T + to_world[:3, 3], atol=1e-3)
    x_ramp = Volume(
        np.broadcast_to(np.linspace(-200, 200, 3)[:, None, None], (3, 3, 3)),
        Grid((401,) * 3, translation(np.full(3, -200))).with_spacing(200).affine,
    )
    expected = map_points(warp, warp.grid.points(np.ones(warp.grid.shape, bool)))[:, 0]
    np.testing.assert_allclose(resample(x_ramp, warp.grid, warp).data.ravel(), expected, atol=1e-2)


@quick
@given(seeds)
def test_inverse_and_finer_grid_keep_points(seed):
    random = np.random.default_rng(seed)
    warp = random_warp(random)
    _, points = inner_points(warp, random)
    assert np.linalg.norm(map_points(invert(warp), map_points(warp, points)) - points, axis=1).mean() < 0.03
    finer = regrid(warp, warp.grid.with_spacing(warp.grid.spacing / 2))
    np.testing.assert_allclose(map_points(finer, points), map_points(warp, points), atol=1e-3)


def test_inverse_holds_where_plain_iteration_diverges():
    offsets = np.indices((31, 31, 31), np.float32) - 15
    swelling = Warp(offsets * 1.6 * np.exp(-(offsets**2).sum(axis=0) / 50), Grid((31, 31, 31), np.eye(4)))
    points = np.random.default_rng(0).uniform(13, 17, (100, 3))
    np.testing.assert_allclose(map_points(invert(swelling), map_points(swelling, points)), points, atol=0.08)


def test_composition_and_jacobian_match_numpy():
    random = np.random.default_rng(1)
    field, step = random_warp(random).displacement, random_warp(random).displacement
    composed = np.empty_like(field)
    compose(field, step, np.ones(field.shape[1:], bool), composed)
    there = np.indices(field.shape[1:]) + step
    expected = step + [ndimage.map_coordinates(part, there, order=1, mode="nearest") for part in field]
    np.testing.assert_allclose(composed, expected, atol=1e-4)
    slopes = np.moveaxis(np.array([np.gradient(part) for part in field]), (0, 1), (3, 4)) + np.eye(3)
    inner = (slice(1, -1),) * 3
    np.testing.assert_allclose(local_jacobian(field)[inner], np.linalg.det(slopes)[inner], atol=1e-4)


def test_folds_are_relaxed():
    field = random_warp(np.random.default_rng(2), strength=1.7).displacement
    assert local_jacobian(field).min() < 0
    unfold(field)
    assert local_jacobian(field).min() > 0.1


def test_similarity_slopes_match_finite_differences():
    random = np.random.default_rng(3)
    fixed = random.random(3000)
    moving = (fixed**2 + 0.3 * random.random(3000)).astype(np.float32)
    compare = PatchCorrelation(fixed, random.uniform(0, 90, (3000, 3)))
    direction = (1e-3 * np.sign(compare(moving)[1])).astype(np.float32)
    rise = (compare(moving + direction)[0] - compare(moving - direction)[0]) / 2
    assert compare(moving)[1] @ direction == pytest.approx(rise, rel=0.02)


def test_a_strong_quadratic_bias_is_fitted_from_scattered_voxels():
    grid = Grid((30, 34, 28), np.diag([5.0, 5, 5, 1]))
    x, y, z = np.indices(grid.shape) / 30
    log_bias = 0.8 * x - 0.9 * (y - 0.5) ** 2 + 0.5 * x * z
    basis = BiasBasis(grid)
    weights = np.random.default_rng(4).random(grid.shape) > 0.7
    np.testing.assert_allclose(basis.field(basis.fit(log_bias, weights * 1.0, 100)), np.exp(log_bias), rtol=1e-3)


def test_denoising_lowers_noise_and_keeps_an_edge():
    clean = np.zeros((30, 30, 30), np.float32)
    clean[15:] = 1
    noisy = clean + np.random.default_rng(5).normal(0, 0.05, clean.shape).astype(np.float32)
    noise = noise_level(noisy, clean > 0)
    assert noise == pytest.approx(0.05, rel=0.15)
    assert (denoised(noisy, noise) - clean).std() < 0.02


@quick
@given(seeds, st.permutations(range(3)))
def test_a_frame_keeps_every_voxel_in_its_place(seed, order):
    random = np.random.default_rng(seed)
    volume = Volume(random.random((4, 5, 6), np.float32), random_affine(random)[:, [*order, 3]])
    frame = Frame(volume.grid)
    upright = frame.upright(volume)
    np.testing.assert_array_equal(resample(upright, volume.grid, nearest=True).data, volume.data)
    np.testing.assert_array_equal(frame.restored(upright.data).data, volume.data)


@pytest.mark.parametrize("inverse", [False, True])
def test_a_warp_survives_its_file(tmp_path, inverse):
    random = np.random.default_rng(6)
    warp = random_warp(random)
    _, points = inner_points(warp, random)
    if inverse:
        warp, points = invert(warp), map_points(warp, points)
    write_warp(tmp_path / "warp.h5", warp)
    np.testing.assert_allclose(map_points(read_warp(tmp_path / "warp.h5"), points), map_points(warp, points), atol=0.02)


def test_a_damaged_warp_is_named(tmp_path):
    (tmp_path / "warp.h5").write_bytes(b"not a warp")
    with pytest.raises(DataError, match=r"warp\.h5 is not a readable warp"):
        read_warp(tmp_path / "warp.h5")
