"""What an analysis hands back to the group level."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from bidsclf.learning.predictions import Predictions
from bidsclf.learning.scores import METRICS, score
from bidsclf.levels.cohort.cohort import Cohort, Features
from bidsclf.reports.blocks import Block

COVARIATES = "covariates"


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Models tested on one cohort, all on the same folds. Each gets rows in scores.tsv and predictions.tsv."""

    cohort: Cohort
    trained_on: str
    predictions: Mapping[str, Predictions]
    headline: str
    """The model, fixed beforehand, that the report's answer is about."""
    by_site: Mapping[str, Predictions] = field(default_factory=dict)
    """Predictions with one site left out at a time; a fold's number is its place in `site_names(cohort)`."""
    null_aucs: np.ndarray | None = None
    """The headline model's AUC for each shuffle of the labels."""

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of scores.tsv."""
        return pd.DataFrame(
            self._key(model)
            | {"metric": metric}
            | asdict(score(predictions, metric))
            | dict(zip(("n_positive", "n_negative"), predictions.group_sizes, strict=True))
            for model, predictions in self.predictions.items()
            for metric in METRICS
        )

    def scores_of(self, model: str) -> pd.DataFrame:
        return self.scores[self.scores["model"] == model]

    def prediction_rows(self, model: str) -> pd.DataFrame:
        """One model's rows of predictions.tsv."""
        predictions = self.predictions[model]
        people = predictions.person
        return pd.DataFrame(
            self._key(model)
            | {
                "repeat": predictions.repeat + 1,
                "fold": predictions.fold + 1,
                "participant_id": np.array(self.cohort.participant_ids, object)[people],
                "session_id": np.array(self.cohort.session_ids, object)[people],
                "label": np.array(self.cohort.groups, object)[np.where(predictions.truth, 0, 1)],
                "margin": predictions.margin,
            }
        )

    def _key(self, model: str) -> dict[str, object]:
        return {"contrast": self.cohort.contrast, "trained_on": self.trained_on, "model": model}


@dataclass(frozen=True, eq=False)
class Part:
    """One section of the report, about one contrast. Its blocks' files go to that contrast's folder.

    With an `evaluation` the section opens with the scores, ROC curves, paired differences, sites and permutation test,
    and the answer at the top of the report is written from it. `findings` are further sentences for that answer.
    """

    title: str
    cohort: Cohort
    blocks: Sequence[Block] = ()
    evaluation: Evaluation | None = None
    findings: Sequence[str] = ()
    worries: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class AnalysisResult:
    """One of the analyses that `--analysis` names."""

    name: str
    parts: Sequence[Part]
    cohorts: Sequence[Cohort]
    """Whom it used, for cohort.tsv."""
    methods: str
    """Its paragraph of the methods, citing as `[@haufe2014]` the keys of `reports.references.REFERENCES`."""
    left_out: Sequence[str] = ()
    """Sentences on what it could not do."""


def site_names(cohort: Cohort) -> list[str]:
    return sorted({site for site in cohort.sites if site is not None})


def site_codes(cohort: Cohort) -> np.ndarray:
    """Each person's place in `site_names`, or -1 where the site is unknown."""
    places: dict[str | None, int] = {site: place for place, site in enumerate(site_names(cohort))}
    return np.array([places.get(site, -1) for site in cohort.sites])


def all_covariates(cohort: Cohort) -> Features:
    """Age, sex, TIV and the columns named by `--covariates`, each once."""
    columns: dict[str, np.ndarray] = {}
    for features in (cohort.demographics, cohort.covariates):
        for name, values in zip(features.names, features.values.T, strict=True):
            if not any(np.array_equal(values, other) for other in columns.values()):
                columns.setdefault(name, values)
    return Features(tuple(columns), np.array([*columns.values()]).reshape(len(columns), len(cohort)).T)
