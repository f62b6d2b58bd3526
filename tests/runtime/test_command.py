import subprocess
import sys

import pytest

from bidsclf.runtime.command import run_command

SWALLOWED = """
import signal, sys, time
from bidsclf.runtime.command import run_command

class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def command():
    Interrupted()
    time.sleep(60)
    return 0

sys.exit(run_command(command))
"""


def test_ctrl_c_that_lands_in_a_destructor_still_stops_the_run():
    run = subprocess.run([sys.executable, "-c", SWALLOWED], capture_output=True, text=True)
    assert run.returncode == 130
    assert run.stderr.startswith("warning: Stopped.")


@pytest.mark.parametrize(
    ("error", "exit_code", "message"),
    [
        (OSError(28, "No space left on device"), 73, "No space"),
        (PermissionError(13, "Permission denied", "sub-01"), 66, "sub-01: Permission denied"),
        (MemoryError(), 1, "--mem"),
        (KeyError("ours"), 70, "a fault in bidsclf"),
    ],
)
def test_faults_from_below_become_sentences(capsys, error, exit_code, message):
    def command():
        raise error

    assert run_command(command) == exit_code
    said = capsys.readouterr().err
    assert message in said
    assert said.count("\n") == 1
