"""How well warps bring manual labels together: ours, through a study template, and picsl-greedy's.

DATASET holds stripped T1w and, in derivatives/reference, Neuromorphometrics labels; OUTPUT is its participant output.
Overlap is each label's Dice on the template grid, averaged over pairs of people and then over labels.
"""

import argparse
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from anatomy_speed import timed, write_template

from bidsclf.dataset.images import read_image
from bidsclf.dataset.transforms import read_warp
from bidsclf.imaging.resample import resample
from bidsclf.imaging.study_template import Brain, build_study_template, warp_through
from bidsclf.templates.bundled import GRID

LABELS = {"cortex": range(100, 208), "deep": [31, 32, 36, 37, 47, 48, *range(55, 61)], "hippocampus": [47, 48]}
GREEDY = """
import sys
from picsl_greedy import Greedy3D
fixed, moving, labels, grid, out = sys.argv[1:]
pair = f"-threads 1 -i {fixed} {moving} -m NCC 2x2x2 -n 100x50x10"
Greedy3D().execute(f"{pair} -a -dof 12 -ia-image-centers -o {out}.mat")
Greedy3D().execute(f"{pair} -it {out}.mat -o {out}-warp.nii")
Greedy3D().execute(f"-threads 1 -rf {grid} -ri NN -rm {labels} {out} -r {out}-warp.nii {out}.mat")
"""


def overlap(carried):
    dice = []
    for pair in combinations([labels.astype(int).ravel() for labels in carried], 2):
        shared = np.bincount(pair[0][pair[0] == pair[1]], minlength=256)
        sizes = sum(np.bincount(labels, minlength=256) for labels in pair)
        dice.append(2 * shared / np.where(sizes > 0, sizes, np.nan))
    per_label = pd.DataFrame(dice).mean()
    return "  ".join(f"{name} {per_label[list(codes)].mean():.3f}" for name, codes in LABELS.items())


def load_brain(anat):
    gm, wm = (read_image(anat / f"{anat.parent.name}_label-{tissue}_probseg.nii.gz") for tissue in ("GM", "WM"))
    return Brain(gm, wm, read_warp(next(anat.glob("*_from-T1w_*_xfm.h5"))))


def by_greedy(python, scans, references):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        nib.save(nib.Nifti1Image(np.zeros(GRID.shape, np.float32), GRID.affine), scratch / "grid.nii")
        template, out = write_template(scratch)[0], scratch / "carried.nii.gz"
        for scan, reference in zip(scans, references, strict=True):
            timed(f"greedy, {scan.name}", [python, "-c", GREEDY, template, scan, reference, scratch / "grid.nii", out])
            yield np.array(read_image(out).data)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--people", nargs="+", required=True, help="labels of different people, without sub-")
    parser.add_argument("--study-template", action="store_true")
    parser.add_argument("--greedy", action="store_true")
    parser.add_argument("--peer-python", default=sys.executable)
    options = parser.parse_args()
    people = [f"sub-{label}" for label in options.people]
    references = [options.dataset / f"derivatives/reference/{person}/anat/{person}_dseg.nii.gz" for person in people]
    brains = [load_brain(options.output / person / "anat") for person in people]

    def carried(warps):
        return [resample(read_image(path), GRID, warp, True).data for path, warp in zip(references, warps, strict=True)]

    print("bidsclf:", overlap(carried([brain.to_native for brain in brains])), flush=True)
    if options.study_template:
        start = time.process_time()
        study = build_study_template(brains, lambda brain: brain)
        warps = [warp_through(study, brain) for brain in brains]
        cost = (time.process_time() - start) / len(people)
        print(f"study template, {cost:.1f} CPU s a person:", overlap(carried(warps)), flush=True)
    if options.greedy:
        scans = [options.dataset / person / "anat" / f"{person}_T1w.nii.gz" for person in people]
        print("greedy:", overlap(by_greedy(options.peer_python, scans, references)))


if __name__ == "__main__":
    main()
