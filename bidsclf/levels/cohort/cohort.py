"""The people of one analysis, with everything that is known of them, row by row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from bidsclf.levels.cohort.scans import VisitScans


@dataclass(frozen=True, eq=False)
class Features:
    """Named columns; `values` is (people, columns) with NaN for what is missing.

    A categorical column becomes one 0/1 column per value, named `column=value`. `regions` holds the atlas's code of
    each column for mri and pet, and is empty otherwise.
    """

    names: tuple[str, ...]
    values: np.ndarray
    regions: tuple[int, ...] = ()

    @property
    def present(self) -> np.ndarray:
        """Who has at least one value."""
        return np.asarray(~np.isnan(self.values).all(axis=1))

    def take(self, rows: np.ndarray) -> Features:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Decision:
    """Whether a person is in a cohort. For someone who is, `reason` names what was left out of their data."""

    participant_id: str
    session_id: str | None
    label: str | None
    included: bool
    reason: str


@dataclass(frozen=True, eq=False)
class Cohort:
    """One row per person, in the order of their ids. Ids carry their `sub-` and `ses-` prefixes."""

    contrast: str
    groups: tuple[str, str]
    """The positive and the negative group, as the user wrote them."""
    participant_ids: tuple[str, ...]
    session_ids: tuple[str | None, ...]
    labels: np.ndarray
    """1 for the positive group and 0 for the negative one; in prediction, -1 for anyone else."""
    modalities: Mapping[str, Features]
    demographics: Features
    """Those of `age`, `sex` (1 is male) and `tiv` (ml) that anyone has and that are not the label."""
    covariates: Features
    """The columns named by `--covariates`; everyone has them all."""
    sites: tuple[str | None, ...]
    mmse: np.ndarray
    converted: np.ndarray
    """1 for a converter, 0 for a non-converter, NaN for everyone else."""
    scans: tuple[VisitScans | None, ...]
    tiv_factors: np.ndarray
    """What each person's map is multiplied by to correct it for TIV. The `mri` features already are."""
    decisions: tuple[Decision, ...]
    """Everyone in the dataset, included or not."""
    label_values: Mapping[str, Mapping[str, int]]
    """For each group, the table's values that were read as it, and how many people had each."""
    notes: tuple[str, ...]
    """Sentences for the report about this cohort."""

    def __len__(self) -> int:
        return len(self.participant_ids)

    @property
    def maps(self) -> tuple[Path, ...]:
        """The modulated GM maps: one per person in a cohort that was selected for maps."""
        return tuple(scans.gm_map for scans in self.scans if scans and scans.gm_map)

    @property
    def commonest_reasons(self) -> str:
        return commonest_reasons(self.decisions)

    def demographic(self, name: str) -> np.ndarray:
        """Everyone's `age`, `sex` or `tiv`; all NaN if nobody has it."""
        if name not in self.demographics.names:
            return np.full(len(self), np.nan)
        return self.demographics.values[:, self.demographics.names.index(name)]

    def keeping(self, kept: np.ndarray, reason: str) -> Cohort:
        """The people where `kept` is true. The others are recorded as left out for `reason`."""
        rows = np.flatnonzero(kept)
        dropped = set(_take(self.participant_ids, np.flatnonzero(~kept)))
        return replace(
            self,
            participant_ids=_take(self.participant_ids, rows),
            session_ids=_take(self.session_ids, rows),
            labels=self.labels[rows],
            modalities={name: features.take(rows) for name, features in self.modalities.items()},
            demographics=self.demographics.take(rows),
            covariates=self.covariates.take(rows),
            sites=_take(self.sites, rows),
            mmse=self.mmse[rows],
            converted=self.converted[rows],
            scans=_take(self.scans, rows),
            tiv_factors=self.tiv_factors[rows],
            decisions=tuple(
                replace(decision, included=False, reason=reason) if decision.participant_id in dropped else decision
                for decision in self.decisions
            ),
        )


def commonest_reasons(decisions: Iterable[Decision]) -> str:
    """A sentence on why people were left out, or nothing."""
    reasons = Counter(decision.reason for decision in decisions if not decision.included)
    listed = "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common(3))
    return f"The commonest reasons for leaving people out: {listed}." if listed else ""


def _take(items: Sequence, rows: np.ndarray) -> tuple:
    return tuple(items[row] for row in rows)


def cohort_rows(cohorts: Mapping[str, Sequence[Cohort]]) -> list[dict[str, object]]:
    """The rows of cohort.tsv: everyone once per analysis, included if any of its contrasts uses them."""
    rows: list[dict[str, object]] = []
    for analysis, its_cohorts in cohorts.items():
        for decisions in zip(*(cohort.decisions for cohort in its_cohorts), strict=True):
            used = {cohort.contrast: one for cohort, one in zip(its_cohorts, decisions, strict=True) if one.included}
            shown = list(used.values()) or decisions
            rows.append(
                {
                    "analysis": analysis,
                    "participant_id": shown[0].participant_id,
                    "session_id": shown[0].session_id,
                    "label": shown[0].label,
                    "included": bool(used),
                    "reason": "; ".join(dict.fromkeys(one.reason for one in shown if one.reason)) or None,
                    "contrasts": " ".join(used) or None,
                }
            )
    return rows
