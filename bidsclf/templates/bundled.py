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
_STEPS_PER_UNIT = {"t1w": 255, "gm": 255, "wm": 255, "nuclei": 255, "grey_zone": 255, "depth": 4}
_SHAPE = (193, 229, 193)
_AFFINE = np.array([[1.0, 0, 0, -96], [0, 1, 0, -132], [0, 0, 1, -78], [0, 0, 0, 1]])


@cache
def load_template() -> Template:
    maps = np.empty((len(_STEPS_PER_UNIT), *_SHAPE), np.float32)
    midline = _SHAPE[0] // 2
    with np.load(_DATA / "template.npz") as right_halves:
        for whole, (name, steps) in zip(maps, _STEPS_PER_UNIT.items(), strict=True):
            np.divide(right_halves[name], np.float32(steps), out=whole[midline:])
            whole[:midline] = whole[:midline:-1]
    return Template(Volume(maps[0], _AFFINE), maps[1:], GRID)


@cache
def load_cerebra() -> Atlas:
    with (_DATA / "cerebra.tsv").open(encoding="utf-8") as table:
        regions = tuple(
            Region(int(row["index"]), row["name"], row["is_grey"] == "1", row["is_cerebral"] == "1")
            for row in csv.DictReader(table, delimiter="\t")
        )
    with np.load(_DATA / "cerebra.npz") as stored:
        return Atlas("CerebrA", Volume(stored["labels"], _AFFINE), regions)
