"""The whole `retico2015` study through the command line, from simulated maps on disk to the report.

The study template needs real tissue maps, so it is off here and timed apart. Other options go to bidsclf.
Memory is read from Linux's /proc.
"""

import argparse
import resource
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
from simulated_maps import simulate_map

from bidsclf.dataset.atomic import write_json, write_tsv
from bidsclf.dataset.images import write_compact_image
from bidsclf.dataset.names import AnatNames, Source
from bidsclf.dataset.output_folder import prepare
from bidsclf.dataset.records import write_record
from bidsclf.imaging.regions import regional_sums
from bidsclf.imaging.resample import resample
from bidsclf.runtime.parallel import Workers
from bidsclf.templates.bundled import GRID, load_cerebra

# The paper's numbers of people, with each group's diagnosis, conversion and mean atrophy.
GROUPS = [(144, "AD", None, 0.15), (189, "CN", None, 0), (136, "MCI", "yes", 0.09), (166, "MCI", "no", 0.04)]


def simulate_people(scale):
    generator = np.random.default_rng(0)
    kinds = [kind for count, *kind in GROUPS for _ in range(round(scale * count))]
    for number, (diagnosis, converted, mean_atrophy) in enumerate(kinds):
        atrophy = generator.normal(mean_atrophy, 0.07)
        row = {"participant_id": f"sub-{number:05}", "diagnosis": diagnosis, "converted": converted}
        row |= {"age": round(generator.normal(75, 6)), "sex": "FM"[number % 2], "site": f"site {number // 2 % 10}"}
        yield row | {"mmse": min(30, round(generator.normal(28 - 25 * atrophy, 2)))}, atrophy


@cache
def region_labels():
    return resample(load_cerebra().labels, GRID, nearest=True)


def write_person(person, output):
    row, atrophy = person
    seed, atlas = int(row["participant_id"][4:]), load_cerebra()
    names, tiv = AnatNames(output, Source(row["participant_id"])), np.random.default_rng(seed).normal(1500, 130)
    grey = simulate_map(seed, atrophy)
    grey = grey.like(grey.data * np.float32(tiv / 1900))
    write_compact_image(names.modulated_gm, grey, in_mni=True)
    volumes = zip(atlas.regions, regional_sums(region_labels(), grey, atlas) * GRID.voxel_mm3, strict=True)
    rows = [{"index": region.index, "name": region.name, "gm_volume_mm3": volume} for region, volume in volumes]
    write_tsv(names.regions(atlas.name), rows)
    write_record(names.quality, {"passed": True, "tiv_ml": tiv})


def simulate_study(folder, scale, nprocs):
    people = list(simulate_people(scale))
    write_json(folder / "bids" / "dataset_description.json", {"Name": "Simulated maps", "BIDSVersion": "1.11.1"})
    prepare(folder / "bids", folder / "out", ())
    Workers(nprocs).map(partial(write_person, output=folder / "out"), people, "Simulating", threads=True)
    write_tsv(folder / "bids" / "participants.tsv", [row for row, _ in people])


def timed(command):
    """Wall and CPU seconds, and the peaks in GB of all resident memory and of the part that is not mapped files."""
    before, start, peaks = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), np.zeros(2)
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            with suppress(KeyError):  # a process that has just ended reports no memory
                status = dict(
                    line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
                )
                peaks = np.maximum(peaks, [int(status[key].split()[0]) / 2**20 for key in ("VmHWM", "RssAnon")])
            time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, *peaks


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="made on the first run; needs 9 GB at scale 1")
    parser.add_argument("--scale", type=float, default=1, help="times the paper's 635 people")
    parser.add_argument("--nprocs", type=int, default=2)
    parser.add_argument("--runs", type=int, default=2, help="runs after the first find the maps smoothed")
    options, extra = parser.parse_known_args()
    if not (options.folder / "bids" / "participants.tsv").exists():
        simulate_study(options.folder, options.scale, options.nprocs)
    command = [sys.executable, "-m", "bidsclf", options.folder / "bids", options.folder / "out", "group"]
    command += ["--config", "retico2015", "--no-study-template", "--conversion-column", "converted"]
    rows = [timed([*command, "--nprocs", str(options.nprocs), *extra]) for _ in range(options.runs)]
    print(f"{'run':>4}{'wall s':>9}{'CPU s':>9}{'resident GB':>13}{'not mapped GB':>15}")
    for number, (wall, cpu, resident, private) in enumerate(rows, 1):
        print(f"{number:4}{wall:9.0f}{cpu:9.0f}{resident:13.1f}{private:15.1f}")


if __name__ == "__main__":
    main()
