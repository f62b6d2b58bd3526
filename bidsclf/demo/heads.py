"""Simulated T1w and FDG-PET scans, with the truth behind them."""

from dataclasses import dataclass

import numpy as np

from bidsclf.demo.phantom import CSF, GM, MEDIAL_TEMPORAL, WM, make_phantom, regions_named
from bidsclf.imaging.filters import smooth, smooth_mm
from bidsclf.imaging.resample import resample
from bidsclf.imaging.transforms import Warp, rotation, translation
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.templates.bundled import GRID, load_cerebra

# Where Alzheimer's disease lowers the uptake of glucose.
HYPOMETABOLIC = ("precuneus", "posterior cingulate", "isthmus cingulate", "inferior parietal", "middle temporal")

_FIELD_OF_VIEW = Grid((190, 224, 184), translation(np.array([-94.5, -127.5, -82.0])))
_PET_FWHM_MM = 7.0


@dataclass(frozen=True)
class Head:
    """A scan and, on its grid, the true tissue fractions. `medial_temporal` is where `gm` loses to atrophy."""

    t1w: Volume
    gm: Volume
    wm: Volume
    csf: Volume
    medial_temporal: Volume
    to_template: Warp


@dataclass(frozen=True)
class Scanner:
    """`noise` is its standard deviation over white matter's signal, and `bias` that of the field's logarithm."""

    voxel_mm: float = 2.0
    noise: float = 0.025
    bias: float = 0.08


def simulate_head(
    seed: int,
    atrophy: float = 0.0,
    *,
    thinning: float = 0.0,
    size: float = 0.92,
    scanner: Scanner = Scanner(),
    visit: int = 0,
) -> Head:
    """A whole head. `seed` fixes its shape, and with `visit` its pose, bias and noise.

    `atrophy` is the share of medial-temporal grey matter lost, and `thinning` that of the rest. `size` is relative to
    the template, which is larger than most heads.
    """
    session = np.random.default_rng([seed, 1, visit])
    to_template = _random_shape(np.random.default_rng([seed, 0]), size) @ _random_pose(session, degrees=5, mm=3)
    grid = _FIELD_OF_VIEW.with_spacing(scanner.voxel_mm)
    phantom = make_phantom(atrophy, thinning)

    def scanned(values: np.ndarray) -> Volume:
        # A voxel averages its box: the same blur for the signal and the truth keeps the two consistent.
        blurred = smooth(values, 0.3 * max(scanner.voxel_mm, 1.5))
        return resample(phantom.tissues.like(blurred), grid, to_template)

    signal = scanned(phantom.t1w.data).data * np.exp(scanner.bias * _smooth_noise(session, grid, 60))
    real, imaginary = 0.9 * scanner.noise * session.standard_normal((2, *grid.shape), np.float32)
    tissues = phantom.tissues.data
    medial_temporal = np.isin(np.arange(256), regions_named(*MEDIAL_TEMPORAL))[load_cerebra().labels.data]
    return Head(
        t1w=Volume(np.hypot(signal + real, imaginary) * np.float32(session.uniform(400, 1200)), grid.affine),
        gm=scanned(tissues == GM),
        wm=scanned(tissues == WM),
        csf=scanned(tissues == CSF),
        medial_temporal=scanned(medial_temporal & (tissues == GM)),
        to_template=to_template,
    )


def simulate_pet(head: Head, seed: int, hypometabolism: float = 0.0) -> Volume:
    """A static FDG scan of `head` in another pose, with uptake lower by `hypometabolism` in `HYPOMETABOLIC`."""
    random = np.random.default_rng([seed, 2])
    labels = resample(load_cerebra().labels, head.t1w.grid, head.to_template, nearest=True).data
    regional = random.normal(1, 0.04, int(labels.max()) + 1)
    regional[regions_named(*HYPOMETABOLIC)] *= 1 - hypometabolism
    outside = 1 - head.gm.data - head.wm.data - head.csf.data
    scalp = 0.15 * outside * head.t1w.data / np.percentile(head.t1w.data, 99)
    uptake = head.t1w.like(head.gm.data * regional[labels] + 0.3 * head.wm.data + scalp)
    uptake.data[np.isin(labels, regions_named("brainstem"))] = 0.5
    grid = _FIELD_OF_VIEW.with_spacing(2.5)
    clean = resample(smooth_mm(uptake, _PET_FWHM_MM), grid, _random_pose(random, degrees=4, mm=4)).data
    counts = clean + 0.15 * np.sqrt(clean) * smooth(random.standard_normal(grid.shape, np.float32), 0.7)
    return Volume(np.maximum(counts, 0) * np.float32(random.uniform(8e3, 2e4)), grid.affine)


def _random_shape(random: np.random.Generator, size: float) -> Warp:
    grid = GRID.with_spacing(4.0)
    displacement_mm = [1.3 * _smooth_noise(random, grid, 20) + 0.6 * _smooth_noise(random, grid, 8) for _ in range(3)]
    stretch = np.diag([*(1 / (size * random.normal(1, 0.02, 3))), 1])
    return Warp(np.array(displacement_mm, np.float32) / np.float32(4), grid, before=stretch)


def _random_pose(random: np.random.Generator, degrees: float, mm: float) -> np.ndarray:
    return translation(random.uniform(-mm, mm, 3)) @ rotation(*np.radians(random.uniform(-degrees, degrees, 3)))


def _smooth_noise(random: np.random.Generator, grid: Grid, sigma_mm: float) -> np.ndarray:
    """A random field on `grid`, of mean 0 and standard deviation 1."""
    coarse = grid.with_spacing(sigma_mm / 2)
    margin = 6
    padded = smooth(random.standard_normal(np.add(coarse.shape, 2 * margin), np.float32), 2)
    field = resample(Volume(padded[(slice(margin, -margin),) * 3], coarse.affine), grid).data
    return (field - field.mean()) / field.std()
