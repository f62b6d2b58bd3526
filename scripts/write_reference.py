"""Write the options page and the Boutiques descriptor from the settings. `--check` only tests them."""

import sys
from itertools import groupby
from pathlib import Path

from bidsclf.settings.arguments import COMMAND_FLAGS, CONFIG_HELP, LEVELS, POSITIONALS, WITHOUT_EFFECT
from bidsclf.settings.boutiques import descriptor_json
from bidsclf.settings.options import OPTIONS

ROOT = Path(__file__).resolve().parents[1]
INTRODUCTION = f"""<!-- `make reference` writes this page from the settings' docstrings. -->
# Options

```text
bidsclf BIDS_DIR OUTPUT_DIR {{{",".join(LEVELS)}}} [options]
```

Each option in the sections after the first is also a key of the [settings file](settings.md): `--label-column` is
`label_column`. Flags may be spelled with `_` for `-`. Every level accepts every option and uses those that concern it,
so one file can describe a whole study. A switch is turned off by `--no-` and its name.
"""
FOREIGN = "They are accepted so that job scripts carry over. A run that is given one says that it has no effect.\n"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def option_row(option):
    value = "" if option.kind is bool else f" {option.metavar.replace('|', '/')}{' ...' * option.is_list}"
    spellings = ", ".join([f"`{option.flag}{value}`", *(f"`{alias}`" for alias in option.aliases)])
    return spellings, option.default_text and f"`{option.default_text}`", option.help.replace("|", "/")


def options_page():
    command = [(f"`{key.upper()}`", text) for key, text in POSITIONALS.items()] + [
        ("`--config FILE_OR_PRESET`", CONFIG_HELP),
        *((f"`{flag}`", text) for flag, text in COMMAND_FLAGS.items()),
    ]
    parts = [INTRODUCTION, "## The command\n", table(["Argument", "Meaning"], command)]
    for section, options in groupby(OPTIONS.values(), lambda option: option.section):
        parts += [f"## {section}\n", table(["Option", "Default", "Meaning"], map(option_row, options))]
    reasons = [(f"`{flag}`", reason) for flag, (_, reason) in WITHOUT_EFFECT.items()]
    return "\n".join([*parts, "## Other BIDS Apps' options\n", FOREIGN, table(["Option", "Why"], reasons)])


if __name__ == "__main__":
    for name, text in {"docs/reference/options.md": options_page(), "boutiques.json": descriptor_json()}.items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(text, "utf-8")
        elif (ROOT / name).read_text("utf-8") != text:
            sys.exit(f"{name} is out of date. Run `make reference`.")
