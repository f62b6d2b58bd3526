"""The Boutiques descriptor, by which platforms such as CBRAIN learn our options."""

import json
from pathlib import Path
from typing import Any

from bidsclf import __version__
from bidsclf.settings.arguments import COMMAND_FLAGS, CONFIG_HELP, LEVELS, POSITIONALS
from bidsclf.settings.options import OPTIONS, Option

# The ids that the BIDS execution specification reserves.
_RESERVED = {"participant_label": "SubjectLabel", "session_label": "SessionLabel"}
_TYPES = {bool: "Flag", int: "Number", float: "Number", Path: "File", str: "String"}


def descriptor_json() -> str:
    inputs = [
        _input("InputDataset", "File", POSITIONALS["bids_dir"]),
        _input("OutputLocation", "String", POSITIONALS["output_dir"]),
        _input("AnalysisLevel", "String", POSITIONALS["analysis_level"]) | {"value-choices": LEVELS},
        _input("Help", "Flag", "Show the options and stop.", "--help"),
        _input("ToolVersion", "Flag", COMMAND_FLAGS["--version"], "--version"),
        _input("config", "String", CONFIG_HELP, "--config"),
        *(entry for option in OPTIONS.values() for entry in _inputs_for(option)),
    ]
    descriptor = {
        "name": "bidsclf",
        "description": "From raw scans to a cross-validated dementia classifier and its report.",
        "author": "The bidsclf developers",
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join(["bidsclf", *(entry["value-key"] for entry in inputs)]),
        "inputs": inputs,
        "output-files": [{"id": "results", "name": "Derivative dataset", "path-template": "[OUTPUTLOCATION]"}],
        "tags": {"application-type": "bids", "domain": ["neuroimaging", "mri", "pet"]},
        # The specification's table and its prose name this key differently.
        "custom": {"BIDSAppSpecVersion": "0.0.1", "BIDSApplicationVersion": "0.0.1"},
    }
    return json.dumps(descriptor, indent=2) + "\n"


def _input(identifier: str, kind: str, description: str, flag: str | None = None) -> dict[str, Any]:
    entry = {"id": identifier, "name": identifier, "type": kind, "description": description}
    return (
        entry
        | {"value-key": f"[{identifier.upper()}]"}
        | ({"command-line-flag": flag, "optional": True} if flag else {})
    )


def _inputs_for(option: Option) -> list[dict[str, Any]]:
    # No default-value: Boutiques would pass it as a flag, which overrules the settings file.
    entry = _input(_RESERVED.get(option.key, option.key), _TYPES[option.kind], option.help, option.flag)
    if option.kind is bool:
        return [entry, _input(f"no_{option.key}", "Flag", f"Turn {option.key} off.", f"--no-{option.flag[2:]}")]
    extras = {"list": option.is_list, "integer": option.kind is int, "value-choices": list(map(str, option.choices))}
    return [entry | {key: value for key, value in extras.items() if value}]
