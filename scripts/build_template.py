"""Build the bundled template: `python scripts/build_template.py FOLDER`.

FOLDER holds McGill's ICBM 2009c symmetric T1w, its mask, the CerebrA atlas and CerebrA_LabelDetails.csv, at any depth.
"""

import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn import datasets
from scipy import ndimage

DATA = Path(__file__).parents[1] / "bidsclf/templates/data"
NOT_GREY = ("ventricle", "white matter", "brainstem", "optic chiasm")
NOT_CEREBRAL = ("cerebell", "vermal", "brainstem", "fourth ventricle")
BRIGHT_NUCLEI = ("thalamus", "putamen", "pallidum", "caudate", "accumbens")


def tissue_prior(tissue):
    """Nilearn's 2009a map, shifted by whole voxels onto the 2009c grid."""
    (path,) = (Path(datasets.__file__).parent / "data").glob(f"mni_icbm152_{tissue}_tal*")
    source = nib.load(path).get_fdata()
    prior = np.zeros((193, 229, 193))
    prior[:, :, 6:] = source[2:195, 2:231, :187]
    return prior / prior.max()


def region_table(details):
    rows = [
        (row[column], f"{side} {row['Label Name'].strip().lower()}")
        for _, row in details.iterrows()
        for side, column in (("Right", "RH Label"), ("Left", "LH Labels"))
    ]
    table = pd.DataFrame(sorted(rows), columns=["index", "name"])
    table["is_grey"] = (~table["name"].str.contains("|".join(NOT_GREY))).astype(int)
    table["is_cerebral"] = (~table["name"].str.contains("|".join(NOT_CEREBRAL))).astype(int)
    return table


def build(folder):
    t1w, mask, labels = (
        nib.load(next(folder.rglob(f"mni_icbm152_{name}.nii*"))).get_fdata()
        for name in ("t1_tal_nlin_sym_09c", "t1_tal_nlin_sym_09c_mask", "CerebrA_tal_nlin_sym_09c")
    )
    mask, labels = ndimage.binary_fill_holes(mask > 0.5), labels.round().astype(np.uint8)
    regions = region_table(pd.read_csv(next(folder.rglob("CerebrA_LabelDetails.csv"))))

    def named(*words):
        return np.isin(labels, regions["index"][regions["name"].str.contains("|".join(words))])

    def distance_to(chosen):
        return ndimage.distance_transform_edt(~chosen)

    gm = tissue_prior("gm") * mask
    to_grey = distance_to(np.isin(labels, regions["index"][regions["is_grey"] == 1]))
    # Where white matter meets CSF it looks grey, and the prior inherits that: the atlas knows better.
    looks_grey = (distance_to(named("t lateral ventricle", "brainstem", "chiasm")) <= 3) & (to_grey > 1)
    grey_zone = ((to_grey <= 3) | (gm > 0.15)) & ~looks_grey & ~named("brainstem")
    fractions = {
        "t1w": t1w / t1w.max(),
        "grey_zone": ndimage.gaussian_filter(grey_zone.astype(float), 0.7),
        "gm": gm,
        "wm": tissue_prior("wm") * mask,
        "nuclei": ndimage.gaussian_filter(named(*BRIGHT_NUCLEI).astype(float), 0.7),
    }
    maps = {name: np.round(255 * values).astype(np.uint8) for name, values in fractions.items()}
    depth = distance_to(~mask) - distance_to(mask)
    maps["depth"] = np.clip(np.round(4 * depth), -127, 127).astype(np.int8)
    # The template is symmetric, so the midline and right half say everything.
    np.savez_compressed(DATA / "template.npz", **{name: values[96:] for name, values in maps.items()})
    np.savez_compressed(DATA / "cerebra.npz", labels=labels)
    regions.to_csv(DATA / "cerebra.tsv", sep="\t", index=False)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
