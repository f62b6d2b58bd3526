"""Simulated modulated grey-matter maps for the voxel-wise benchmarks."""

import time
from contextlib import contextmanager
from functools import cache

import numpy as np

from bidsclf.imaging.filters import smooth_mm
from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Volume
from bidsclf.templates.bundled import GRID, load_cerebra, load_template

MEDIAL_TEMPORAL = ("hippocamp", "entorhinal", "amygdala")


@cache
def _template_and_target():
    atlas = load_cerebra()
    indices = [region.index for region in atlas.regions if any(part in region.name for part in MEDIAL_TEMPORAL)]
    target = resample(atlas.labels.like(np.isin(atlas.labels.data, indices)), GRID)
    return resample(load_template().gm, GRID).data, smooth_mm(target, 6).data


def simulate_map(seed, atrophy):
    """The template's grey matter times fine and coarse noise, less `atrophy` of it in the medial temporal lobes."""
    grey, target = _template_and_target()
    generator = np.random.default_rng(seed)
    variation = np.ones(GRID.shape, np.float32)
    for fwhm, size in ((4, 0.3), (14, 0.1)):
        noise = smooth_mm(Volume(generator.random(GRID.shape, np.float32) - 0.5, GRID.affine), fwhm).data
        variation += size / noise[20:-20, 20:-20, 20:-20].std() * noise
    return Volume(grey * variation.clip(0) * np.float32(1 - atrophy * target), GRID.affine)


def simulate_matrix(atrophies, n_voxels, first_seed=0):
    """(voxels, people): maps smoothed by 3 mm, at the `n_voxels` with most grey matter around them."""
    around = smooth_mm(Volume(_template_and_target()[0], GRID.affine), 6).data.ravel()
    voxels = np.sort(np.argsort(-around)[:n_voxels])
    matrix = np.empty((len(atrophies), n_voxels), np.float32)
    for person, atrophy in enumerate(atrophies):
        matrix[person] = smooth_mm(simulate_map(first_seed + person, atrophy), 3).data.ravel()[voxels]
    return np.ascontiguousarray(matrix.T)


@contextmanager
def cpu_seconds(times, name):
    start = time.process_time()
    yield
    times[name] = time.process_time() - start
