"""Train on part of a processed study, apply the saved models to the rest with `predict`, and score the pooled results.

Further options go to the group level.
"""

import argparse
import contextlib
import io
from pathlib import Path

import pandas as pd
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from bidsclf.cli import main as bidsclf

NAME = "held-out"


def run(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if code := bidsclf([*map(str, arguments), "--name", NAME]):
            raise SystemExit(code)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bids_dir", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--label-column", default="agegroup")
    parser.add_argument("--contrast", default="old:young")
    parser.add_argument("--parts", type=int, default=3)
    options, further = parser.parse_known_args()
    folders, groups = (options.bids_dir, options.output_dir), options.contrast.split(":")
    labels = pd.read_csv(options.bids_dir / "participants.tsv", sep="\t", index_col=0)[options.label_column]
    labels = labels[labels.isin(groups)]
    study = ("--label-column", options.label_column, "--contrast", options.contrast, *further)
    tables = []
    for train, test in StratifiedKFold(options.parts, shuffle=True, random_state=0).split(labels, labels):
        run(*folders, "group", *study, "--participant-label", *labels.index[train])
        for model in sorted((options.output_dir / "group" / NAME / "models").iterdir()):
            run(*folders, "predict", "--model", model, "--participant-label", *labels.index[test])
            tables.append(pd.read_csv(options.output_dir / "predict" / NAME / "predictions.tsv", sep="\t"))
    print(f"{'model':<14}{'people':>8}{'AUC':>8}{'Brier':>8}{'flagged':>9}")
    for model, rows in pd.concat(tables).groupby("model"):
        truth, probabilities = rows["label"] == groups[0], rows["probability"]
        auc, brier = roc_auc_score(truth, probabilities), brier_score_loss(truth, probabilities)
        print(f"{model:<14}{len(rows):>8}{auc:>8.3f}{brier:>8.3f}{rows['flags'].count():>9}")


if __name__ == "__main__":
    main()
