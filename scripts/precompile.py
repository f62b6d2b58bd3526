"""Compile every kernel into the installed package, by running a tiny study. The container's build calls this.

Run it with `python -I`, so that the installed package is imported and not a checkout beside this file.
"""

import os
import shutil
import tempfile
from pathlib import Path

from bidsclf.cli import run_level
from bidsclf.runtime.caches import PRECOMPILED, private_cache
from bidsclf.runtime.resources import use_single_threaded_libraries

SMALL = ["--contrast", "AD:CN", "--folds", "2", "--repeats", "1", "--vbm-permutations", "100"]


def use_every_kernel(bids_dir, output_dir):
    # Imported only now: the folder of precompiled kernels must exist first, for they take a portable CPU from that.
    from bidsclf.demo.cohort import simulate_cohort
    from bidsclf.demo.people import Design
    from bidsclf.runtime.parallel import Workers

    def run(level, *options):
        if run_level([str(bids_dir), str(output_dir), level, "--nprocs", "1", *map(str, options)]):
            raise SystemExit(f"The {level} level failed on the simulated study.")

    simulate_cohort(
        bids_dir, Design(control=4, dementia=4, converter=2, stable=2, dropout=0, rescanned=0), 0, Workers()
    )
    run("participant")
    run("group", *SMALL, "--covariates", "age")
    run("group", *SMALL, "--name", "zhang", "--config", "zhang2011", "--modality", "mri", "csf")
    run("group", *SMALL, "--name", "retico", "--analysis", "rfe", "--study-template")
    for model in sorted(output_dir.glob("group/[mr]*/models/*[lm]")):
        run("predict", "--model", model, "--participant-label", "01")


if __name__ == "__main__":
    use_single_threaded_libraries()
    PRECOMPILED.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"] = scratch
        use_every_kernel(Path(scratch, "bids"), Path(scratch, "out"))
        shutil.copytree(private_cache(), PRECOMPILED, dirs_exist_ok=True)
    PRECOMPILED.chmod(0o755)
