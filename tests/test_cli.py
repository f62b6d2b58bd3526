import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidsclf import __version__
from bidsclf.cli import main
from bidsclf.errors import UsageError
from bidsclf.settings.arguments import parse_arguments
from bidsclf.settings.files import load_settings
from bidsclf.settings.options import OPTIONS


def settings_of(command):
    words = command.split() if isinstance(command, str) else command
    arguments = parse_arguments(["bids", "out", "participant", *words])
    return load_settings(arguments.get("config"), {key: arguments[key] for key in arguments.keys() & OPTIONS})


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("--participant_label sub-01 02 --session-label ses-M000", "--participant-label 01 02 --session-label M000"),
        ("--participant-label 01 --participant-label 02", "--participant-label 01,02"),
        *((f"{flag} 3", "--nprocs 3") for flag in ("--nthreads", "--n_cpus", "--n-cpus")),
        *((f"{flag} 2048", "--mem 2G") for flag in ("--mem_mb", "--mem-mb")),
        ("-d my_tool=a_b", "--derivatives=my_tool=a_b"),
        ("--skip_bids_validator --skip-bids-validation --skip_bids_validation --notrack --sloppy -vv", ""),
        ("-w work --clean-workdir --omp-nthreads 4 --bids-database-dir db --output-spaces T1w MNI152NLin6Asym", ""),
    ],
)
def test_other_apps_spellings(theirs, ours):
    assert settings_of(theirs) == settings_of(ours)


def test_a_flag_turns_off_what_a_preset_turns_on():
    assert settings_of("--config zhang2011").complete_cases
    assert not settings_of("--config zhang2011 --no-complete-cases").complete_cases


@pytest.mark.parametrize("flag", ["-v", "--version"])
def test_version(flag, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([flag])
    assert capsys.readouterr().out == f"bidsclf {__version__}\n"


@pytest.mark.parametrize(
    ("command", "exit_code", "message"),
    [
        ("", 64, "BIDS_DIR"),
        ("bids out grop", 64, "participant"),
        ("bids out group --fold 3", 64, "Did you mean --folds?"),
        ("bids out group --nprocs 0", 64, "--nprocs cannot be"),
        ("bids out group --name ../../up", 64, "one folder"),
        ("bids out participant --participant-label ../up", 64, "BIDS label"),
        ("bids bids participant", 64, "is an input"),
        ("absent out participant", 66, "absent"),
        ("absent out group", 66, "absent"),
        ("bids out group --config absent.toml", 66, "absent.toml"),
        ("bids file participant", 73, "file"),
        ("bids file/out group", 73, "cannot be written"),
    ],
)
def test_mistakes_get_a_sentence_and_an_exit_code(tmp_path, monkeypatch, capsys, command, exit_code, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bids").mkdir()
    (tmp_path / "file").touch()
    assert main(command.split()) == exit_code
    said = capsys.readouterr().err
    assert message in said
    assert "Traceback" not in said
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["bids", "file"]


FLAGS = st.sampled_from([option.flag for option in OPTIONS.values()])
VALUES = st.text(max_size=6) | st.sampled_from(["0", "-1", "nan", "1e999", "9" * 5000, "a=", "=", "~nobody/x", "a:b"])


@given(st.lists(st.tuples(FLAGS, VALUES), max_size=3))
def test_any_command_line_is_understood_or_refused_in_words(pairs):
    try:
        settings = settings_of([f"{flag}={value}" for flag, value in pairs])
    except UsageError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert (Path("group") / settings.name).resolve().parent == Path("group").resolve()


def test_help_describes_every_setting_and_loads_no_slow_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bidsclf", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "pydantic" in loaded
    assert not loaded & {"numpy", "numba", "pandas", "joblib", "rich", "matplotlib", "bids"}
    assert all(option.help and option.flag in run.stdout for option in OPTIONS.values())
