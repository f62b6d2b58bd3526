"""Change one whole-head T1w as real scans differ, and compare its regional volumes with the clean scan's.

The last rows are spoilt on purpose and must fail quality control.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage

from bidsclf.dataset.images import read_image
from bidsclf.errors import DataError
from bidsclf.imaging.anatomy import process_t1w
from bidsclf.imaging.frame import Frame
from bidsclf.imaging.labelling import BrainRegions
from bidsclf.imaging.transforms import rotation, translation
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.templates.bundled import load_cerebra, load_template

RANDOM = np.random.default_rng(0)


def regional_volumes(found):
    return BrainRegions(load_cerebra(), load_cerebra(), found.brain_mask, found.gm, found.to_template).grey_volumes()


def regridded(scan, change, shape):
    """Cubic resampling onto voxels that `change` takes to the scan's."""
    return Volume(ndimage.affine_transform(scan.data, change, output_shape=shape), scan.affine @ change)


def tilted(scan, angles):
    """The head turned within a grid that stays upright."""
    margin = (30 / scan.grid.spacing).astype(int)
    grid = Grid(tuple(scan.data.shape + 2 * margin), scan.affine @ translation(-margin))
    centre = (scan.affine @ [*np.array(scan.data.shape) / 2, 1])[:3]
    turn = translation(centre) @ rotation(*np.radians(angles)) @ translation(-centre)
    return Volume(regridded(scan, np.linalg.inv(scan.affine) @ turn @ grid.affine, grid.shape).data, grid.affine)


def with_long_neck(scan):
    extra = int(150 / scan.grid.spacing[2])
    lowest = int(np.argmax(scan.data.sum(axis=(0, 1)) > 0.5 * np.median(scan.data.sum(axis=(0, 1)))))
    neck = np.pad(scan.data[..., lowest:], [(0, 0), (0, 0), (extra, 0)], mode="edge")
    return Volume(neck, scan.affine @ translation([0, 0, lowest - extra]))


def variants(scan, clean):
    data, shape, spacing = scan.data, np.array(scan.data.shape), scan.grid.spacing
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, size, dtype=np.float32) for size in shape), indexing="ij", sparse=True)
    white = np.median(data[clean.wm.data > 0.9])
    away = ndimage.distance_transform_edt(~clean.brain_mask.data, spacing)
    centre = ndimage.center_of_mass(clean.brain_mask.data)
    i, j, k = np.indices(shape, sparse=True)
    shear = np.eye(4)
    shear[1, 2] = 0.25
    yield "origin 300 mm away", Volume(data, translation([173, -173, 173]) @ scan.affine)
    yield "oblique header", Volume(data, rotation(*np.radians([-25, 20, 20])) @ scan.affine)
    yield "pitched 30 degrees", tilted(scan, (30, 0, 0))
    yield "rolled 30 degrees", tilted(scan, (0, 30, 0))
    yield (
        "sheared grid",
        regridded(scan, translation([0, -0.25 * shape[2], 0]) @ shear, shape + np.array([0, shape[2] // 4, 0])),
    )
    yield (
        "other axis order",
        Volume(data.T[::-1], scan.affine[:, [2, 1, 0, 3]] @ translation([shape[2] - 1, 0, 0]) @ np.diag([-1, 1, 1, 1])),
    )
    yield "NaN background", scan.like(np.where((data < 0.05 * white) & (away > 10), np.nan, data))
    yield "z-scored", scan.like((data - data.mean()) / data.std())
    yield "times 1e-6", scan.like(data * np.float32(1e-6))
    yield "bias gradient", scan.like(data * np.exp(0.5 * x - 0.4 * y + 0.4 * z))
    yield "bias waves", scan.like(data * (1 + 0.3 * np.sin(2.5 * x + 1) * np.cos(2 * y)) * (1 + 0.25 * np.sin(3 * z)))
    yield "long neck", with_long_neck(scan)
    yield "defaced", scan.like(data * ~((away > 6) & (j > centre[1] + 25 / spacing[1]) & (k < centre[2])))
    yield "stripped", scan.like(data * clean.brain_mask.data)
    step = round(4 / spacing[2])
    yield "4 mm slices", scan.like(ndimage.uniform_filter1d(data, step, axis=2)).every([1, 1, step])
    yield "0.5 mm voxels", regridded(scan, np.diag([*0.5 / spacing, 1]), (shape * spacing / 0.5).astype(int))
    yield (
        "spoilt: T2-like",
        scan.like(white * (clean.csf.data + 0.55 * clean.gm.data + 0.4 * clean.wm.data) + 0.5 * data * (away > 0)),
    )
    yield "spoilt: half blank", scan.like(data * (i > centre[0]))
    top = np.flatnonzero(clean.brain_mask.data.any(axis=(0, 1)))[-1]
    yield "spoilt: top 30 mm cut", scan[0:, 0:, 0 : int(top - 30 / spacing[2])]
    yield "spoilt: half is noise", scan.like(np.where(i > centre[0], data, abs(RANDOM.normal(0, 0.03 * white, shape))))
    yield "spoilt: heavy noise", scan.like(abs(data + RANDOM.normal(0, 0.3 * white, shape)))
    yield "spoilt: only noise", scan.like(RANDOM.random(shape))
    yield "spoilt: back to front", scan.like(data[:, ::-1])
    yield "spoilt: upside down", scan.like(data[:, :, ::-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("t1w", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="words in the names of the rows to run")
    options = parser.parse_args()
    scan = read_image(options.t1w)
    scan = Frame(scan.grid).upright(scan)
    clean = process_t1w(scan, load_template())
    expected = regional_volumes(clean)
    for name, changed in variants(scan, clean):
        if not any(word in name for word in options.only):
            continue
        try:
            found = process_t1w(changed, load_template())
        except DataError as refusal:
            print(f"{name:24} refused: {refusal}")
            continue
        change = np.median(abs(regional_volumes(found) / np.maximum(expected, 1) - 1)[expected > 500])
        failed = [problem[problem.rindex("(") + 1 :].split(";")[0] for problem in found.quality.problems]
        tiv = found.tiv_ml / clean.tiv_ml - 1
        print(f"{name:24} regions {change:6.2%}  TIV {tiv:+7.2%}  {', '.join(failed) or 'passes'}", flush=True)


if __name__ == "__main__":
    main()
