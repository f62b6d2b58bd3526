"""The cohort's scans side by side: their quality measures, verdicts and outliers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bidsclf.dataset.names import person_report
from bidsclf.dataset.processed import ProcessedScan
from bidsclf.levels.cohort.scans import is_selected
from bidsclf.levels.group.study import Study
from bidsclf.reports.blocks import Block, Link, Section, Table
from bidsclf.reports.cohort_figures import quality_figure
from bidsclf.reports.wording import counted

_OUTLYING = 4  # robust standard deviations from the median
_MAD_TO_SD = 1.4826
_FEWEST_FOR_OUTLIERS = 10


def quality_report(study: Study) -> tuple[list[Section], list[str]]:
    """The section on quality, if there are scans of ours, and what should worry the reader about them."""
    visits = [
        scans.processed
        for scans in study.data.scans
        if scans.processed and is_selected((scans.participant_id, scans.session_id), study.settings)
    ]
    kinds: dict[str, list[ProcessedScan[Any]]] = {
        "T1w": [one.t1w for one in visits if one.t1w],
        "PET": [one.pet for one in visits if one.pet],
    }
    blocks: list[Block] = []
    worries = []
    for kind, scans in kinds.items():
        if scans:
            blocks += _blocks(scans, kind, study.output_dir)
            if failed := sum(not scan.passed for scan in scans):
                fate = (
                    "Those named by --keep-failed were used." if study.settings.keep_failed else "They were left out."
                )
                worries.append(
                    f"{failed} of {counted(len(scans), f'{kind} scan', f'{kind} scans')} failed quality control. {fate}"
                )
    return ([Section("Quality of the scans", blocks, "quality/")] if blocks else []), worries


def outliers(measures: pd.DataFrame, passed: np.ndarray) -> pd.DataFrame:
    """Which values lie far from those of the scans that passed."""
    distances = (measures - measures[passed].median()).abs()
    spread = _MAD_TO_SD * distances[passed].median()
    return distances.gt(_OUTLYING * spread.where((spread > 0) & (passed.sum() >= _FEWEST_FOR_OUTLIERS)))


def _blocks(scans: Sequence[ProcessedScan[Any]], kind: str, output_dir: Path) -> list[Block]:
    names = pd.Index([scan.names.source.stem for scan in scans], name="scan")
    measures, passed = pd.DataFrame([scan.measures for scan in scans], names), np.array([scan.passed for scan in scans])
    outlying = outliers(measures, passed)
    remarks = [
        " ".join(scan.problems) or ", ".join(measures.columns[flags])
        for scan, flags in zip(scans, outlying.to_numpy(), strict=True)
    ]
    verdicts = np.select([~passed, outlying.any(axis=1)], ["failed", "outlier"], "passed")
    data = pd.DataFrame({"verdict": verdicts, "why": remarks}, names).join(measures).reset_index()
    shown = data.assign(scan=[_page_link(scan, output_dir) for scan in scans]).sort_values("verdict", kind="stable")
    caption = (
        "Failed scans and outliers come first. Click a column's name to sort, and a scan to open that person's page."
    )
    table = Table(f"Every {kind} scan", caption, shown, f"desc-{kind}_scans", data)
    return (
        [quality_figure(measures, outlying, passed, kind, f"desc-{kind}_measures"), table] if measures.size else [table]
    )


def _page_link(scan: ProcessedScan[Any], output_dir: Path) -> Link | str:
    page = person_report(output_dir, scan.names.source.participant_id)
    return Link(scan.names.source.stem, f"../../{page.name}") if page.exists() else scan.names.source.stem
