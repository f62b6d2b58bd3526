"""The multi-kernel study through the command line, report included, on simulated participant-level tables."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from simulated_features import Population

from bidsclf.dataset.atomic import write_json, write_tsv
from bidsclf.dataset.names import AnatNames, PetNames, Source
from bidsclf.dataset.records import write_record
from bidsclf.templates.bundled import load_cerebra

GROUPS = {"AD": (51, 1.2), "MCI": (99, 0.6), "CN": (52, 0.0)}  # the paper's people, and the mean severity
CASES = {
    "default": [],
    "preset": ["--config", "zhang2011"],
    "missing": [],
    "covariates": ["--covariates", "age", "sex"],
    "sites": ["--site-column", "site"],
    "permutations": ["--permutations", "99"],
}


def write_study(bids: Path, out: Path, scale: int, missing: float) -> None:
    """Clinical values and regional tables. A share `missing` of the people lack PET, and as many lack CSF."""
    generator, atlas = np.random.default_rng(0), load_cerebra()
    diagnoses = np.repeat(list(GROUPS), [scale * size for size, _ in GROUPS.values()])
    people = len(diagnoses)
    population = Population.of((len(atlas.regions), len(atlas.regions), 3), generator)
    mri, pet, csf = population.sample(np.array([GROUPS[group][1] for group in diagnoses]), generator)
    csf[generator.random(people) < missing] = np.nan
    table = pd.DataFrame({"participant_id": [f"sub-{row:05}" for row in range(people)], "diagnosis": diagnoses})
    table["age"], table["sex"] = generator.uniform(60, 88, people), generator.choice(["M", "F"], people)
    table["site"] = generator.choice(list("ABCDEFGHIJ"), people)
    table[["abeta42", "tau", "ptau"]] = 300 + 20 * csf
    write_tsv(bids / "participants.tsv", table)
    write_json(bids / "dataset_description.json", {"Name": "Simulated regional features", "BIDSVersion": "1.10.0"})
    write_json(out / "dataset_description.json", {"Name": "bidsclf", "GeneratedBy": [{"Name": "bidsclf"}]})
    regions = pd.DataFrame([(region.index, region.name) for region in atlas.regions], columns=["index", "name"])
    for person, volumes, uptakes in zip(table["participant_id"], mri, pet, strict=True):
        anat, scan = AnatNames(out, Source(person)), PetNames(out, Source(person))
        write_tsv(anat.regions(atlas.name), regions.assign(gm_volume_mm3=8000 - 400 * volumes))
        write_record(anat.quality, {"passed": True, "tiv_ml": generator.normal(1500, 30)})
        if generator.random() >= missing:
            write_tsv(scan.regions(atlas.name), regions.assign(suvr=1.4 - 0.07 * uptakes))
            write_record(scan.quality, {"passed": True, "fit": generator.normal(0.9, 0.01)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to the group level.")
    parser.add_argument("--scale", type=int, default=1, help="times the paper's 202 people")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments, options = parser.parse_known_args()
    print("| Case | People | Wall s | CPU s | Peak MB |")
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            bids, out = Path(folder) / "bids", Path(folder) / "out"
            write_study(bids, out, arguments.scale, 0.5 if case == "missing" else 0)
            command = [sys.executable, "-m", "bidsclf", bids, out, "group", "--analysis", "multikernel"]
            start = time.perf_counter()
            process = subprocess.Popen([*command, *CASES[case], *options], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"The case {case} failed.")
            wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
            print(
                f"| {case} | {202 * arguments.scale} | {wall:.0f} | {cpu:.0f} | {usage.ru_maxrss >> 10} |", flush=True
            )


if __name__ == "__main__":
    main()
