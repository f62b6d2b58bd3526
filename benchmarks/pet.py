"""Pose and SUVR of simulated PET through the command line, beside ANTs' rigid registration, on one thread each.

DATASET holds T1w scans and, in derivatives/reference, their manual Neuromorphometrics labels. Every second trial has
the headers a full 150 mm and 20 degrees apart; the others are anywhere up to that.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from painted_pet import centre_of, paint, pose_error, random_pose, scan

ONE_THREAD = os.environ | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1", "OMP_NUM_THREADS": "1"}
FLIP = np.diag([-1.0, -1, 1, 1])
LOSS = 0.25
LOSING = ["inferior parietal", "middle temporal", "precuneus", "supramarginal", "superior parietal"]
ANTS = """
import sys, time, ants, numpy as np
start = time.process_time()
found = ants.registration(ants.image_read(sys.argv[1]), ants.image_read(sys.argv[2]), "Rigid", outprefix=sys.argv[3])
transform = ants.read_transform(found["fwdtransforms"][0])
turn, shift, centre = transform.parameters[:9].reshape(3, 3), transform.parameters[9:], transform.fixed_parameters
print(time.process_time() - start, *turn.ravel(), *(shift + centre - turn @ centre))
"""


def as_pose(parameters):
    """ITK's twelve parameters, which are in LPS, as a RAS matrix."""
    return FLIP @ nib.affines.from_matvec(np.reshape(parameters[:9], (3, 3)), parameters[9:]) @ FLIP


class Person:
    """A one-person dataset whose PET runs are the trials."""

    def __init__(self, dataset, name, folder):
        self.name, self.bids, self.out = name, folder / name, folder / "out"
        self.labels = nib.load(dataset / f"derivatives/reference/{name}/anat/{name}_dseg.nii.gz")
        self.t1w = self.bids / f"{name}/anat/{name}_T1w.nii.gz"
        for datatype in ("anat", "pet"):
            (self.bids / name / datatype).mkdir(parents=True)
        self.t1w.symlink_to(dataset.resolve() / self.t1w.relative_to(self.bids))
        self.process()

    def add(self, run, image):
        path = self.bids / f"{self.name}/pet/{self.name}_trc-FDG_run-{run}_pet.nii.gz"
        image.to_filename(path)
        return path

    def process(self):
        """The CPU seconds of the whole command, start-up included."""
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "bidsclf", self.bids, self.out, "participant", "--nprocs", "1"]
        subprocess.run(command, check=True, capture_output=True, env=ONE_THREAD)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    def output(self, run, ending):
        return self.out / f"{self.name}/pet/{self.name}_trc-FDG_run-{run}_{ending}"

    def suvr(self, run):
        return pd.read_csv(self.output(run, "atlas-CerebrA_stats.tsv"), sep="\t", index_col="name").suvr

    def pose(self, run):
        line = self.output(run, "from-pet_to-T1w_mode-image_xfm.txt").read_text().splitlines()[3]
        return as_pose(np.array(line.split()[1:], float))


def ants_row(python, person, pet, true, centre):
    command = [python, "-c", ANTS, person.t1w, pet, f"{person.bids}/ants"]
    printed = subprocess.run(command, check=True, capture_output=True, env=ONE_THREAD).stdout.split()
    seconds, *parameters = map(float, printed)
    millimetres, degrees = pose_error(as_pose(parameters), true, centre)
    return {"tool": "ANTs rigid", "mm": millimetres, "degrees": degrees, "seconds": seconds}


def trials_of(person, seed, options):
    """Run 0 is the still, noiseless scan that SUVRs are compared with. The last run has a loss on the left."""
    rng = np.random.default_rng(seed)
    healthy, lesioned = (paint(person.labels, np.random.default_rng(seed), loss) for loss in (0, LOSS))
    centre = centre_of(healthy)
    person.add(0, scan(healthy, np.eye(4), rng, 0))
    alone = person.process()
    sizes = [(150, 20) if run % 2 else rng.uniform(0, (150, 20)) for run in range(1, options.trials + 2)]
    poses = dict(enumerate((random_pose(centre, rng, *size) for size in sizes), start=1))
    files = {
        run: person.add(run, scan(lesioned if run > options.trials else healthy, pose, rng, options.noise))
        for run, pose in poses.items()
    }
    seconds = person.process() / len(files)
    rows = []
    for run in range(1, options.trials + 1):
        millimetres, degrees = pose_error(person.pose(run), poses[run], centre)
        change = 100 * (person.suvr(run) / person.suvr(0) - 1).abs().median()
        rows.append({"tool": "bidsclf", "mm": millimetres, "degrees": degrees, "seconds": seconds, "suvr": change})
        if (run - 1) * options.people + seed < options.ants_trials:
            rows.append(ants_row(options.ants_python, person, files[run], poses[run], centre))
    ratio = person.suvr(options.trials + 1) / person.suvr(0)
    loss = {side: 100 * (1 - ratio[[f"{side} {name}" for name in LOSING]].mean()) for side in ("Left", "Right")}
    return rows, {**loss, "alone": alone}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--people", type=int, default=5)
    parser.add_argument("--trials", type=int, default=10, help="for each person")
    parser.add_argument("--noise", type=float, default=0.1, help="SD of a voxel, as a share of the cortex's uptake")
    parser.add_argument("--ants-trials", type=int, default=5, help="in all, dealt out over the people")
    parser.add_argument("--ants-python", default=sys.executable, help="an interpreter that has antspyx")
    options = parser.parse_args()

    names = sorted(path.name for path in options.dataset.glob("sub-*"))
    chosen = [names[index] for index in np.linspace(0, len(names) - 1, options.people).astype(int)]
    with tempfile.TemporaryDirectory() as folder:
        results = [trials_of(Person(options.dataset, name, Path(folder)), n, options) for n, name in enumerate(chosen)]
    trials, people = pd.DataFrame([row for rows, _ in results for row in rows]), pd.DataFrame([p for _, p in results])
    trials["within"] = (trials.mm <= 1) & (trials.degrees <= 1)
    summaries = {"within": ["sum", "count"], "seconds": "median"}
    summaries |= {column: ["median", "max"] for column in ("mm", "degrees", "suvr")}
    print(trials.groupby("tool").agg(summaries).round(2).to_string())
    print("within: 1 mm and 1 degree. suvr: a trial's median regional change, in percent. seconds: CPU, for a scan.")
    print(f"One PET in a command of its own, start-up included: {people.alone.median():.1f} CPU seconds.")
    print(f"A loss of {LOSS:.0%} on the left, in percent:\n{people[['Left', 'Right']].round(1).to_string()}")


if __name__ == "__main__":
    main()
