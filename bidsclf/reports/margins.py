"""People's margins, and how they relate to the MMSE."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from bidsclf.reports.blocks import Block, Table, Text
from bidsclf.reports.colours import GREY, NEGATIVE_COLOUR, POSITIVE_COLOUR
from bidsclf.reports.figures import figure_block, new_figure
from bidsclf.reports.page import MISSING
from bidsclf.reports.wording import p_text

_FEWEST_FOR_RHO = 4


def margins_table(people: pd.DataFrame, positive: str, name: str) -> Table:
    """`people` has `participant_id`, `session_id`, `label`, `mmse` and each model's mean margin."""
    caption = f"The mean over all folds' models. Above zero, the person looks more like the {positive} group."
    return Table("Each person's margin", caption, people.drop(columns="session_id"), name, people)


def mmse_blocks(people: pd.DataFrame, groups: tuple[str, str], models: Sequence[str], name: str) -> list[Block]:
    """A scatter plot for the first of `models`, and Spearman's rho for all of them."""
    people = people.dropna(subset="mmse")
    correlations = pd.DataFrame(
        {"model": model, "people": who} | _correlation(rows[model], rows["mmse"])
        for model in models
        for who, rows in [("both groups", people), *((group, people[people["label"] == group]) for group in groups)]
    )
    if correlations["rho"].isna().all():
        return [Text("Margins were not compared with the MMSE, which too few people have.")]
    overall = correlations.iloc[0]
    canvas, (axes,) = new_figure(2.9)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(people))
    for group, colour, marker in zip(groups, (POSITIVE_COLOUR, NEGATIVE_COLOUR), "^o", strict=True):
        members = people["label"] == group
        scores, margins = (people["mmse"] + jitter)[members], people[models[0]][members]
        axes.scatter(scores, margins, s=14, color=colour, marker=marker, alpha=0.7, linewidths=0, label=group)
    axes.axhline(0, color=GREY, linewidth=0.8)
    title = f"Spearman's rho in {overall['n']} people: {_with_p(overall['rho'], overall['p'])}"
    axes.set(xlabel="MMSE", ylabel=f"Margin of {models[0]}", title=title)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    plotted = people[["participant_id", "label", "mmse", models[0]]]
    caption = (
        "One mark for each person, moved sideways a little so that equal scores do not hide each other. A negative rho "
        "means that brains which look more diseased go with worse cognition."
    )
    note = "Over both groups, rho partly restates that they differ; within a group it does not."
    shown = [
        {"Model": model} | {f"In {row.people}": _with_p(row.rho, row.p) for row in rows.itertuples()}
        for model, rows in correlations.groupby("model", sort=False)
    ]
    return [
        figure_block(canvas, "Margin against MMSE", caption, f"{name}_mmse", plotted),
        Table("Spearman's rho of margin and MMSE", note, shown, f"{name}_spearman", correlations),
    ]


def _with_p(rho: float, p: float) -> str:
    return MISSING if np.isnan(rho) else f"{rho:.2f} ({p_text(p)})"


def _correlation(margins: pd.Series, mmse: pd.Series) -> dict[str, float]:
    margins, mmse = margins.dropna(), mmse[margins.notna()]
    if len(margins) < _FEWEST_FOR_RHO or min(margins.nunique(), mmse.nunique()) < 2:
        return {"n": len(margins), "rho": np.nan, "p": np.nan}
    result = spearmanr(margins, mmse)
    return {"n": len(margins), "rho": result.statistic, "p": result.pvalue}
