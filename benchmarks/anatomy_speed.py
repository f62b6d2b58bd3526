"""Time the whole participant command on one thread, beside a chain of ANTs: N4, SyN, Atropos and modulation.

The peer needs the `benchmark` extra, here or in --peer-python.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nib

from bidsclf.templates.bundled import load_template

THREAD_SETTINGS = ("ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
ANTS = """
import sys, ants
template, gm, wm, t1w = map(ants.image_read, sys.argv[1:])
mask = ants.threshold_image(t1w, 1e-6, 1e9)
brain = ants.n4_bias_field_correction(t1w, mask=mask) * mask
found = ants.registration(template, brain, "SyN", outprefix=sys.argv[1], random_seed=1)
csf = template.new_image_like((1 - gm.numpy() - wm.numpy()).clip(0.01, 1))
priors = [ants.apply_transforms(brain, prior, found["invtransforms"]) for prior in (csf, gm, wm)]
grey = ants.atropos(brain, mask, i=priors, m="[0.1,1x1x1]", c="[5,0]", priorweight=0.25)["probabilityimages"][1]
jacobian = ants.create_jacobian_determinant_image(template, found["fwdtransforms"][0])
ants.image_write(ants.apply_transforms(template, grey, found["fwdtransforms"]) * jacobian, sys.argv[1] + ".gz")
"""


def timed(name, command, **environment):
    """Print and return the CPU seconds of a command and its children."""
    start = time.perf_counter()
    environment = os.environ | dict.fromkeys(THREAD_SETTINGS, "1") | environment
    process = subprocess.Popen(
        list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed: {command}")
    cpu = usage.ru_utime + usage.ru_stime
    print(
        f"{name:34} {cpu:6.1f} CPU s {time.perf_counter() - start:6.1f} s {usage.ru_maxrss / 1e6:5.2f} GB", flush=True
    )
    return cpu


def participant(scratch, scan, *options):
    output = tempfile.mkdtemp(dir=scratch)
    return [sys.executable, "-m", "bidsclf", scan.parents[2], output, "participant", *options]


def one_scan(scratch, scan):
    return participant(scratch, scan, "--nprocs", 1, "--participant-label", scan.parents[1].name)


def write_template(scratch):
    """The stripped template and its grey and white matter, as files for a peer."""
    template = load_template()
    images = {"t1w": template.t1w.data * template.brain_mask.data, "gm": template.gm.data, "wm": template.wm.data}
    for name, data in images.items():
        nib.save(nib.Nifti1Image(data, template.t1w.affine), scratch / f"{name}.nii")
    return [scratch / f"{name}.nii" for name in images]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stripped", type=Path, help="a stripped 1 mm T1w within its BIDS dataset")
    parser.add_argument("others", type=Path, nargs="*", help="other T1w to time, such as whole heads")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--cohort", type=int, default=0, help="also time this many people on one and two cores")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        cache = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=scratch)}
        timed("bidsclf, cold compile cache", one_scan(scratch, options.stripped), **cache)
        ours = timed("bidsclf", one_scan(scratch, options.stripped), **cache)
        for scan in options.others:
            timed(f"bidsclf, {scan.parents[1].name}", one_scan(scratch, scan), **cache)
        people = sorted(path.name for path in options.stripped.parents[2].glob("sub-*"))[: options.cohort]
        for cores in (1, 2) if people else ():
            command = participant(scratch, options.stripped, "--nprocs", cores, "--participant-label", *people)
            timed(f"bidsclf, {len(people)} people, {cores} cores", command, **cache)
        peer = timed("ANTs chain", [options.peer_python, "-c", ANTS, *write_template(scratch), options.stripped])
        print(f"{peer / ours:.1f} times as fast as the ANTs chain")


if __name__ == "__main__":
    main()
