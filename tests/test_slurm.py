"""The Slurm script, against stand-ins for `sbatch` and `bidsclf` that record what they are given."""

import os
import subprocess
from pathlib import Path

from bidsclf.settings.arguments import parse_arguments

SCRIPT = Path(__file__).parents[1] / "scripts" / "slurm.sh"
STAND_INS = {
    "sbatch": 'n=$(ls jobs | wc -l); echo "$@" > "requests/$n"; cat > "jobs/$n"; echo "4$n;cluster"',
    "bidsclf": r'printf "%s\n" "$@"',
}


def test_everyone_is_in_one_job_and_the_group_follows_whatever_happens(tmp_path):
    people = [f"sub-{number}" for number in range(5)]
    for folder in ("bin", "jobs", "requests", *(f"my données/{person}" for person in people)):
        (tmp_path / folder).mkdir(parents=True)
    for name, body in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    def run(*command, **variables):
        environment = os.environ | variables | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()

    run(SCRIPT, "my données", "out $HOME", "--modality", "panel=panel_*", PEOPLE_PER_JOB="2")
    assert "--array 0-2 " in (tmp_path / "requests/0").read_text()
    assert "--dependency afterany:40 " in (tmp_path / "requests/1").read_text()
    jobs = [parse_arguments(run("bash", "jobs/0", SLURM_ARRAY_TASK_ID=str(task))) for task in range(3)]
    assert [label for job in jobs for label in job["participant_label"]] == people
    group = parse_arguments(run("bash", "jobs/1"))
    assert (group["bids_dir"], group["output_dir"], group["analysis_level"]) == ("my données", "out $HOME", "group")
    assert group["modality"] == ["panel=panel_*"]
