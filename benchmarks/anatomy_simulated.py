"""Tissue volumes and planted medial-temporal atrophy on simulated heads, beside their truth."""

import argparse

import numpy as np
import pandas as pd

from bidsclf.demo.heads import Scanner, simulate_head
from bidsclf.demo.phantom import MEDIAL_TEMPORAL, regions_named
from bidsclf.imaging.anatomy import process_t1w
from bidsclf.imaging.labelling import BrainRegions
from bidsclf.templates.bundled import load_cerebra, load_template


def measure(head, denoise):
    found = process_t1w(head.t1w, load_template(), denoise)
    atlas = load_cerebra()
    volumes = BrainRegions(atlas, atlas, found.brain_mask, found.gm, found.to_template).grey_volumes()
    medial_temporal = np.isin([region.index for region in atlas.regions], regions_named(*MEDIAL_TEMPORAL))
    brain = head.gm.data + head.wm.data > 0
    return {
        "gm_bias": found.gm.millilitres / head.gm.millilitres - 1,
        "wm_bias": found.wm.millilitres / head.wm.millilitres - 1,
        "gm_rms_error": np.sqrt(np.mean((found.gm.data - head.gm.data)[brain] ** 2)),
        "tiv_bias": found.tiv_ml / sum(tissue.millilitres for tissue in (head.gm, head.wm, head.csf)) - 1,
        "medial_temporal": volumes[medial_temporal].sum(),
        "passed": found.quality.passed,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voxel-mm", type=float, default=1.0)
    parser.add_argument("--noise", type=float, default=0.025)
    parser.add_argument("--atrophy", type=float, nargs="*", default=[0.05, 0.1, 0.2, 0.3])
    parser.add_argument("--thinning", type=float, default=0.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--denoise", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    scanner = Scanner(options.voxel_mm, options.noise)
    rows = {
        planted: measure(
            simulate_head(options.seed, planted, thinning=options.thinning, scanner=scanner, visit=visit),
            options.denoise,
        )
        for visit, planted in enumerate([0.0, *options.atrophy])
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("planted")
    volumes = table.pop("medial_temporal")
    print(table.assign(recovered=1 - volumes / volumes.iloc[0]).round(3).to_string())


if __name__ == "__main__":
    main()
