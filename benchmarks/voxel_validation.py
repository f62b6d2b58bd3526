"""Checks of the voxel-wise methods on real grey-matter maps: false positives, planted atrophy, and the choice of C.

Needs the participant level's output for a dataset whose participants.tsv has `age` and `sex`.
"""

import argparse
import tempfile
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bidsclf.dataset.images import read_image
from bidsclf.dataset.processed import read_processed
from bidsclf.dataset.smoothed_maps import brain_field, on_field
from bidsclf.imaging.clusters import nearest_regions
from bidsclf.imaging.filters import smooth_mm
from bidsclf.imaging.resample import resample
from bidsclf.learning.rfe_learner import Recipe, VoxelLearner
from bidsclf.learning.rfe_people import People
from bidsclf.learning.scores import mean_score
from bidsclf.learning.validation import cross_validate, stratified_folds
from bidsclf.learning.vbm import draw_orders, family_wise_p, permuted_t, two_sample_design
from bidsclf.learning.vbm_folds import FieldThreshold
from bidsclf.reports.cluster_table import Anatomy, cluster_rows
from bidsclf.templates.bundled import load_cerebra

LEFT_HIPPOCAMPUS, RIGHT_HIPPOCAMPUS = 99, 48
PRIOR = (18, 36, 48, 69, 87, 99)
FWHM = 6


class RealMaps:
    def __init__(self, bids_dir, output_dir):
        self.scans = [visit.t1w for visit in read_processed(output_dir).values() if visit.t1w and visit.t1w.passed]
        table = pd.read_csv(bids_dir / "participants.tsv", sep="\t", index_col="participant_id")
        people = table.loc[[scan.names.source.participant_id for scan in self.scans]]
        self.age, self.tiv = people["age"].to_numpy(float), np.array([scan.tiv_ml for scan in self.scans])
        self.sex = people["sex"].to_numpy() == people["sex"].iloc[0]
        self.covariates = np.column_stack([self.age, self.sex, self.tiv])
        self.field = brain_field(self.scans[0].names.modulated_gm)
        self.regions = resample(load_cerebra().labels, self.field.grid, nearest=True).data

    def smoothed(self, regions=None):
        """(voxels, people): everyone's grey matter, or only that of some regions."""
        inside = True if regions is None else np.isin(self.regions, regions)
        maps = (read_image(scan.names.modulated_gm) for scan in self.scans)
        return np.stack([smooth_mm(each.like(each.data * inside), FWHM).data[self.field.data] for each in maps], axis=1)

    @cached_property
    def values(self):
        return self.smoothed()

    @cached_property
    def grey(self):
        return np.flatnonzero(self.values.mean(axis=1) > 0.1)

    def random_half(self, seed):
        return np.random.default_rng(seed).permutation(len(self.scans)) % 2 == 0


def false_positives(maps, n_studies):
    """Random groups. The permutation test runs on every 16th voxel; the in-fold threshold is tried on all."""
    some, everyone = maps.values[maps.grey[::16]], np.arange(len(maps.scans))
    hits = 0
    for seed in range(n_studies):
        design = two_sample_design(maps.random_half(seed), maps.covariates)
        hits += family_wise_p(*permuted_t(some, design, draw_orders(len(everyone), 500, n_studies + seed))).min() < 0.05
    threshold = FieldThreshold(maps.values, maps.field.data)(maps.grey, everyone, design, 0.05)
    maxima = permuted_t(maps.values[maps.grey], design, draw_orders(len(everyone), 1000, 0))[1]
    print(f"Family-wise error by permutation: {hits / n_studies:.1%} of {n_studies} null studies")
    print(f"Family-wise error at the in-fold threshold ({threshold:.2f}): {np.mean(maxima > threshold):.1%}")


def planted_atrophy(maps, loss):
    patients, anatomy = maps.random_half(0), Anatomy(load_cerebra(), nearest_regions(load_cerebra(), maps.field.grid))
    for region in (LEFT_HIPPOCAMPUS, RIGHT_HIPPOCAMPUS):
        values = (maps.values - loss * patients * maps.smoothed([region]))[maps.grey]
        t, maxima = permuted_t(values, two_sample_design(patients, maps.covariates), draw_orders(len(patients), 500, 0))
        significant = np.zeros(len(maps.values))
        significant[maps.grey] = t * (family_wise_p(t, maxima) < 0.05)
        print(f"\n{loss:.0%} of the {anatomy.name(region)} taken from half of the people:")
        clusters = cluster_rows(on_field(maps.field, significant), "t", anatomy)
        print(clusters[["n_voxels", "peak_t", "mni_x", "mni_y", "mni_z", "regions"]].round(1).to_string(index=False))


def tasks_for_c(maps):
    """Each task's maps, people and labels: three that the scans hold, and one planted."""
    third = np.argsort(np.argsort(maps.age)) * 3 // len(maps.age)
    patients, everyone = maps.random_half(1), third >= 0
    yield maps.values, third >= 1, third == 2
    yield maps.values, third <= 1, third == 1
    yield maps.values, everyone, maps.sex
    yield maps.values - np.float32(0.15 * patients) * maps.smoothed(PRIOR), everyone, patients


def choice_of_c(maps, costs, repeats):
    prior, rows = np.isin(maps.regions[maps.field.data], PRIOR), []
    for task, (values, people, labels) in enumerate(tasks_for_c(maps)):
        with tempfile.TemporaryDirectory() as folder:
            np.save(stack := Path(folder) / "maps.npy", np.ascontiguousarray(values[:, people]))
            none = np.empty((people.sum(), 0))
            cohort, folds = (
                People(stack, 1500 / maps.tiv[people], none),
                stratified_folds(labels[people], 8, repeats, 0),
            )
            for c in costs:
                recipe = Recipe(0.1, 0.05, c, True, 8000, 0.2, ("wholegm", "prior"), whole_curve=False)
                result = cross_validate(
                    VoxelLearner(cohort, maps.field.data, prior, none, recipe), folds, labels[people]
                )
                rows += [
                    {"task": task, "C": c, "model": model, "metric": metric, "value": mean_score(predictions, metric)}
                    for model, predictions in result.held_out.items()
                    for metric in ("auc", "balanced_accuracy")
                ]
    print("\nMean over four tasks (oldest:middle third, middle:youngest third, sex, planted medial temporal loss)")
    print(pd.DataFrame(rows).pivot_table("value", "C", ["metric", "model"]).round(3).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bids_dir", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--null-studies", type=int, default=400)
    parser.add_argument("--loss", type=float, default=0.2)
    parser.add_argument("--costs", type=float, nargs="+", default=[0.1, 0.3, 1, 3, 30])
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    maps = RealMaps(options.bids_dir, options.output_dir)
    false_positives(maps, options.null_studies)
    planted_atrophy(maps, options.loss)
    choice_of_c(maps, options.costs, options.repeats)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
