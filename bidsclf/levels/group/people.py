"""The report's account of who was analysed: the groups side by side, missing modalities, and who was left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bidsclf.learning.group_differences import category_difference_p, mean_difference_p
from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.cohort.scans import MRI
from bidsclf.levels.group.results import all_covariates, site_codes
from bidsclf.reports.blocks import Block, Table
from bidsclf.reports.cohort_figures import missing_figure
from bidsclf.reports.page import MISSING
from bidsclf.reports.wording import counted, listed

SITE = "site"
_NAMES = {"age": "Age, years", "sex": "Male", "tiv": "Intracranial volume, ml", SITE: "Sites"}


@dataclass(frozen=True)
class Comparison:
    """One characteristic of the positive and of the negative group, as text, and the p of their difference."""

    name: str
    summaries: tuple[str, str]
    p: float


def compare_covariates(cohort: Cohort) -> Iterator[Comparison]:
    """Age, sex, TIV, the named covariates and site: what may differ between the groups besides the disease."""
    covariates, sites = all_covariates(cohort), site_codes(cohort)
    for name, values in zip(covariates.names, covariates.values.T, strict=True):
        yield _compare(name, values, cohort.labels == 1)
    if sites.max() > 0:
        known, labels = sites[sites >= 0], cohort.labels[sites >= 0] == 1
        positive, negative = (counted(len(set(known[side])), "site", "sites") for side in (labels, ~labels))
        yield Comparison(SITE, (positive, negative), category_difference_p(known, labels))


def compare_voxel_sizes(cohort: Cohort) -> Iterator[Comparison]:
    """Each group's commonest T1w voxel size, if the cohort has more than one."""
    sizes = np.array([scans.t1w.voxel_size if scans and scans.t1w else "" for scans in cohort.scans])
    sizes, labels = sizes[sizes != ""], cohort.labels[sizes != ""] == 1

    def commonest(own: np.ndarray) -> str:
        [(size, count)] = Counter(own).most_common(1)
        return f"{count / len(own):.0%} at {size}"

    if MRI in cohort.modalities and len(set(sizes)) > 1 and len(set(labels)) > 1:
        summaries = commonest(sizes[labels]), commonest(sizes[~labels])
        yield Comparison("T1w voxels", summaries, category_difference_p(sizes, labels))


def compare_presence(cohort: Cohort) -> Iterator[Comparison]:
    """For each modality that someone lacks, the share of each group that has it."""
    for name, features in cohort.modalities.items():
        if not features.present.all():
            yield _compare(name, 1.0 * features.present, cohort.labels == 1)


def people_blocks(cohort: Cohort, name: str, by_modality: bool) -> list[Block]:
    blocks: list[Block] = [_characteristics(cohort, f"{name}_groups")]
    if by_modality and any(compare_presence(cohort)):
        present = pd.DataFrame({modality: features.present for modality, features in cohort.modalities.items()})
        blocks.append(missing_figure(present, cohort.labels == 1, cohort.groups, f"{name}_missing"))
    return blocks


def left_out_table(rows: Sequence[dict[str, object]]) -> list[Block]:
    """`rows` are those of cohort.tsv."""
    reasons = Counter((row["reason"], row["analysis"]) for row in rows if not row["included"])
    analyses: dict[tuple[object, int], list[str]] = {}
    for (reason, analysis), count in reasons.most_common():
        analyses.setdefault((reason, count), []).append(str(analysis))
    shown = [
        {"People": count, "Reason": reason, "Left out of": ", ".join(names)}
        for (reason, count), names in analyses.items()
    ]
    caption = "People of the dataset who are in no contrast of an analysis. cohort.tsv names each of them."
    return [Table("Who was left out", caption, shown)] if shown else []


def _characteristics(cohort: Cohort, name: str) -> Table:
    labels = cohort.labels == 1
    comparisons = [Comparison("People", (str(labels.sum()), str((~labels).sum())), np.nan), *compare_covariates(cohort)]
    comparisons += compare_voxel_sizes(cohort)
    if not np.isnan(cohort.mmse).all():
        comparisons.append(_compare("MMSE", cohort.mmse, labels))
    columns = ["Characteristic", *(f"Group {group}" for group in cohort.groups), "p"]
    shown = pd.DataFrame(
        [(_NAMES.get(one.name, one.name), *one.summaries, one.p) for one in comparisons], columns=columns
    )
    read_as = [
        f"{listed(f'{value!r} ({count})' for value, count in values.items())} as {group}"
        for group, values in cohort.label_values.items()
        if values
    ]
    caption = "Mean ± standard deviation (range), or a share. p is from a t-test, or a chi-squared test for categories."
    return Table(
        "The groups",
        f"{caption} The table's values were read so: {'; '.join(read_as)}." if read_as else caption,
        shown,
        name,
    )


def _compare(name: str, values: np.ndarray, labels: np.ndarray) -> Comparison:
    values, labels = values[~np.isnan(values)], labels[~np.isnan(values)]
    is_share = bool(np.isin(values, (0, 1)).all())

    def summary(own: np.ndarray) -> str:
        if len(own) == 0:
            return MISSING
        if is_share:
            return f"{own.mean():.0%}"
        return f"{own.mean():.1f} ± {own.std(ddof=min(1, len(own) - 1)):.1f} ({own.min():.4g} to {own.max():.4g})"

    test = category_difference_p if is_share else mean_difference_p
    return Comparison(name, (summary(values[labels]), summary(values[~labels])), test(values, labels))
