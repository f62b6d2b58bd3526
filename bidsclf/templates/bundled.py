"""The template and atlas that ship with the package; scripts/build_template.py makes their files."""

import csv
from functools import cache
from pathlib import Path

import numpy as np

from bidsclf.imaging.regions import Atlas, Region
from bidsclf.imaging.template import Template
from bidsclf.imaging.volume import Grid, Volume

SPACE = "MNI152NLin2009cSym"
GRID = Grid((113, 137, 117), np.array([[1.5, 0, 0, -84], [0, 1.5, 0, -120], [0, 0, 1.5, -78], [0, 0, 0, 1]]))

_DATA = Path(__file__).parent / "data"
_AFFINE = np.array([[1.0, 0, 0, -96], [0, 1, 0, -132], [0, 0, 1, -78], [0, 0, 0, 1]])


@cache
def load_template() -> Template:
    with np.load(_DATA / "template.npz") as stored:

        def mirrored(name: str, steps_per_unit: int = 255) -> Volume:
            half = stored[name]
            return Volume(np.concatenate([half[:0:-1], half]) / np.float32(steps_per_unit), _AFFINE)

        return Template(*map(mirrored, ("t1w", "gm", "wm", "nuclei", "grey_zone")), mirrored("depth", 4), GRID)


@cache
def load_cerebra() -> Atlas:
    with (_DATA / "cerebra.tsv").open(encoding="utf-8") as table:
        regions = tuple(
            Region(int(row["index"]), row["name"], row["is_grey"] == "1", row["is_cerebral"] == "1")
            for row in csv.DictReader(table, delimiter="\t")
        )
    with np.load(_DATA / "cerebra.npz") as stored:
        return Atlas("CerebrA", Volume(stored["labels"], _AFFINE), regions)
