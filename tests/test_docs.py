"""The manual says what the product does."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import boutiques
import pytest

from bidsclf import __version__
from bidsclf.cli import main
from bidsclf.settings.arguments import parse_arguments
from bidsclf.settings.files import load_settings, preset_names
from bidsclf.settings.options import OPTIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def fenced(languages, pages=PAGES):
    fence = re.compile(rf"^```(?:{languages})\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in pages for block in fence.findall(page.read_text("utf-8"))]


def commands(pages=PAGES):
    lines = "".join(fenced("bash|sh|console", pages)).replace("\\\n", " ").splitlines()
    words = [
        shlex.split(line.removeprefix("$ "), comments=True) for line in lines if re.match(r"(\$ )?bidsclf [^-]", line)
    ]
    return [command[1:] for command in words]


@pytest.mark.parametrize("command", commands(), ids=" ".join)
def test_documented_commands_are_valid(command):
    arguments = parse_arguments(command)
    preset = arguments.get("config") if arguments.get("config") in preset_names() else None
    flags = {key: arguments[key] for key in arguments.keys() & OPTIONS}
    assert load_settings(preset, flags).model_fields_set >= set(flags)


def test_documented_settings_files_load(tmp_path):
    for text in fenced("toml"):
        (tmp_path / "study.toml").write_text(text, "utf-8")
        assert load_settings(tmp_path / "study.toml").model_fields_set


def test_the_python_examples_hold():
    examples = fenced("python", [ROOT / "docs/reference/python.md"])
    assert examples
    for example in examples:
        exec(example, {})


def test_the_tutorial_runs_and_makes_the_files_that_it_names(study_copy, tmp_path, monkeypatch):
    tutorial = ROOT / "docs" / "tutorial.md"
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/bids").symlink_to(study_copy.bids)
    study_copy.out.rename(tmp_path / "demo/out")
    monkeypatch.chdir(tmp_path)
    smaller = ["--folds", "3", "--repeats", "1", "--vbm-permutations", "100"]
    for command in commands([tutorial]):
        if command[0] == "demo/bids":
            assert main([*command, *smaller]) == 0, command
    named = re.findall(r"`(demo/\S+)`", tutorial.read_text("utf-8"))
    assert len(named) > 3
    assert [name for name in named if not Path(name).exists()] == []


def test_the_options_page_and_the_descriptor_are_current():
    run = subprocess.run(
        [sys.executable, ROOT / "scripts/write_reference.py", "--check"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def test_boutiques_accepts_the_descriptor_and_makes_a_command_of_it():
    descriptor = str(ROOT / "boutiques.json")
    boutiques.validate(descriptor)
    invocation = {"InputDataset": "in", "OutputLocation": "out", "AnalysisLevel": "group", "SubjectLabel": ["01", "02"]}
    simulated = boutiques.execute("simulate", descriptor, "-i", json.dumps(invocation | {"folds": 5}))
    arguments = parse_arguments(shlex.split(simulated.shell_command)[1:])
    assert (arguments["participant_label"], arguments["folds"]) == (["01", "02"], "5")


def test_the_site_builds_with_every_page_and_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_the_citation_names_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()
