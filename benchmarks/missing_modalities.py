"""Our handling of missing modalities beside complete-case training and mean filling, on the real CSF dataset."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bidsclf.learning.multikernel_learner import MULTIKERNEL, MultiKernelLearner
from bidsclf.learning.scores import mean_score
from bidsclf.learning.validation import Batch, Fit, Fold, cross_validate, stratified_folds

METHODS = ("bidsclf", "mean filling", "complete cases")


@dataclass(frozen=True)
class Rivals:
    """All three score everyone. The rivals are the same SVM and search, with training means put in the gaps."""

    ours: MultiKernelLearner

    def __call__(self, folds: Sequence[Fold]) -> Batch:
        return Batch([self._fit(fold) for fold in folds])

    def _fit(self, fold: Fold) -> Fit:
        complete = ~np.isnan(np.hstack([*self.ours.modalities.values()])[fold.train]).any(axis=1)
        fewer = replace(fold, train=fold.train[complete], labels=fold.labels[complete])
        batches = self.ours([fold]), self._filled(fold)([fold]), self._filled(fewer)([fewer])
        return Fit({name: batch.fits[0].margins[MULTIKERNEL] for name, batch in zip(METHODS, batches, strict=True)})

    def _filled(self, fold: Fold) -> MultiKernelLearner:
        filled = {
            name: np.where(np.isnan(values), np.nanmean(values[fold.train], axis=0), values)
            for name, values in self.ours.modalities.items()
        }
        return replace(self.ours, modalities=filled)


def read_dataset(folder: Path) -> tuple[dict[str, np.ndarray], np.ndarray]:
    people = pd.read_table(folder / "participants.tsv", index_col=0)
    tables = {name: pd.read_table(folder / "phenotype" / f"{name}.tsv", index_col=0) for name in ("csf", "panel")}
    tables["apoe"] = people[["apoe4"]]
    values = {name: table.loc[people.index].to_numpy(float) for name, table in tables.items()}
    return values, (people["diagnosis"] == "Impaired").to_numpy()


def one_draw(values: dict[str, np.ndarray], labels: np.ndarray, share: float, seed: int) -> list[list[float]]:
    """Remove each modality from each person with probability `share`, but leave everyone at least one."""
    generator = np.random.default_rng(seed)
    draws = generator.random((len(values), len(labels)))
    kept = (draws > share) | (draws == draws.max(axis=0))
    holed = {name: np.where(has[:, None], values[name], np.nan) for name, has in zip(values, kept, strict=True)}
    learner = Rivals(MultiKernelLearner(holed, np.zeros((len(labels), 0))))
    found = cross_validate(learner, stratified_folds(labels, 10, 1, seed), labels).held_out
    return [[mean_score(found[method], metric) for method in METHODS] for metric in ("auc", "balanced_accuracy")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="the csf folder of the test data")
    parser.add_argument("--draws", type=int, default=20)
    arguments = parser.parse_args()
    values, labels = read_dataset(arguments.dataset)
    print(f"| Removed | Metric | {' | '.join(METHODS)} |   (in brackets: our lead and its standard error)")
    for share in (0.3, 0.5):
        scores = np.array([one_draw(values, labels, share, seed) for seed in range(arguments.draws)])
        for metric, own in zip(("AUC", "Balanced accuracy"), scores.transpose(1, 2, 0), strict=True):
            leads = own[0] - own[1:]
            errors = leads.std(axis=1, ddof=1) / np.sqrt(arguments.draws)
            rivals = [f"{own[at + 1].mean():.3f} ({leads[at].mean():+.3f} ± {errors[at]:.3f})" for at in range(2)]
            print(f"| {share:.0%} | {metric} | {own[0].mean():.3f} | {' | '.join(rivals)} |", flush=True)


if __name__ == "__main__":
    main()
