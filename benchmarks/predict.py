"""Time `predict` through the command line: for one processed person, and for copies of a study's people.

BIDS_DIR and OUTPUT_DIR are a study after both levels, such as the demo's.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

RESULTS = ("_desc-quality_stats.json", "_morph.tsv", "_stats.tsv", "_desc-modulated_probseg.nii.gz")


def cost(*arguments: object) -> tuple[float, float]:
    """CPU seconds and peak megabytes of one command."""
    command = [sys.executable, "-m", "bidsclf", *map(str, arguments), "--nprocs", "1"]
    with tempfile.TemporaryFile() as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def copy_cohort(output_dir: Path, folder: Path, people: int) -> None:
    """Links to the results of the study's people under new ids, with simulated labels, ages and CSF values."""
    sources, rng = sorted(output_dir.glob("sub-*/")), np.random.default_rng(0)
    (folder / "bids").mkdir()
    (folder / "out").mkdir()
    (folder / "out/dataset_description.json").write_bytes((output_dir / "dataset_description.json").read_bytes())
    rows = ["participant_id\tdiagnosis\tage\tabeta42\ttau\tptau"]
    for number in range(people):
        source, person = sources[number % len(sources)], f"sub-{number:05}"
        for path in source.rglob("sub-*"):
            if path.name.endswith(RESULTS) and path.parent.name in ("anat", "pet"):
                link = (
                    folder / "out" / person / path.parent.relative_to(source) / path.name.replace(source.name, person)
                )
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path.resolve())
        values = rng.normal([73, 1000, 280, 27], [6, 250, 60, 6])
        rows.append("\t".join([person, rng.choice(["AD", "CN"]), *(f"{value:.1f}" for value in values)]))
    (folder / "bids/participants.tsv").write_text("\n".join(rows) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bids_dir", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--models", nargs="+", default=["multikernel", "wholegmRfe"])
    parser.add_argument("--people", type=int, nargs="*", default=[635, 6350])
    options = parser.parse_args()
    person = min(options.output_dir.glob("sub-*/")).name
    models = {name: next(options.output_dir.glob(f"group/main/models/*_model-{name}")) for name in options.models}
    print(f"{'model':<14}{'people':>8}{'CPU s':>9}{'MB':>7}")
    for name, model in models.items():
        alone = ("predict", "--model", model, "--participant-label", person, "--name", "benchmark")
        seconds, megabytes = np.median([cost(options.bids_dir, options.output_dir, *alone) for _ in range(3)], axis=0)
        print(f"{name:<14}{1:>8}{seconds:>9.1f}{megabytes:>7.0f}", flush=True)
    for people in options.people:
        with tempfile.TemporaryDirectory() as folder:
            copy_cohort(options.output_dir, Path(folder), people)
            for name, model in models.items():
                seconds, megabytes = cost(f"{folder}/bids", f"{folder}/out", "predict", "--model", model)
                print(f"{name:<14}{people:>8}{seconds:>9.1f}{megabytes:>7.0f}", flush=True)


if __name__ == "__main__":
    main()
