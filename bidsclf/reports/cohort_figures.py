"""Pictures of the cohort: who has which modalities, and how the scans' quality measures are spread."""

import numpy as np
import pandas as pd

from bidsclf.reports.blocks import Figure
from bidsclf.reports.colours import GREY, INK, NEGATIVE_COLOUR, ORANGE, POSITIVE_COLOUR, VERMILION
from bidsclf.reports.figures import figure_block, new_figure, short

_MOST_PATTERNS = 16
_PANELS_ACROSS = 4
_VERDICT_STYLES = {
    "passed": {"color": GREY, "marker": "o", "alpha": 0.5, "markersize": 3, "markeredgewidth": 0},
    "outlier": {"color": ORANGE, "marker": "^", "markersize": 4},
    "failed": {"color": VERMILION, "marker": "x", "markersize": 5},
}


def missing_figure(present: pd.DataFrame, labels: np.ndarray, groups: tuple[str, str], name: str) -> Figure:
    """`present` has a row for each person and a boolean column for each modality."""
    patterns, which = np.unique(present.to_numpy(), axis=0, return_inverse=True)
    counts = np.array([np.bincount(which[side], minlength=len(patterns)) for side in (labels, ~labels)])
    order = np.argsort(-counts.sum(axis=0), kind="stable")
    shown, places = order[:_MOST_PATTERNS], np.arange(min(len(order), _MOST_PATTERNS))
    canvas, (grid, bars) = new_figure(1.2 + 0.3 * len(shown), 1, 2, sharey=True, width_ratios=[1, 2.2])
    rows, columns = np.indices(patterns[shown].shape).reshape(2, -1)
    grid.scatter(columns, rows, 60, np.where(patterns[shown].ravel(), INK, "white"), edgecolors=GREY)
    grid.set_xticks(range(present.shape[1]), map(short, present.columns), rotation=90 if present.shape[1] > 4 else 0)
    grid.set(yticks=[], xlim=(-0.6, present.shape[1] - 0.4), ylim=(len(shown) - 0.5, -0.5), frame_on=False)
    drawn = []
    for own, offset, colour in zip(counts, (-0.2, 0.2), (POSITIVE_COLOUR, NEGATIVE_COLOUR), strict=True):
        drawn.append(bars.barh(places + offset, 100 * own[shown] / own.sum(), 0.38, color=colour))
        bars.bar_label(drawn[-1], own[shown], padding=2, fontsize=7)
    bars.set_xlabel("Percent of the group")
    bars.legend(drawn, map(short, groups), loc="lower right")
    caption = (
        "Each row is one combination of modalities, filled where present. The bars count who has it in each group. "
        "Where the two bars differ, having a modality hints at the group; the models are kept from using that."
    )
    data = pd.DataFrame(patterns[order], columns=[f"has_{modality}" for modality in present.columns])
    data[["n_positive", "n_negative"]] = counts.T[order]
    return figure_block(canvas, "Who has which modalities", caption, name, data)


def quality_figure(measures: pd.DataFrame, outlying: pd.DataFrame, passed: np.ndarray, kind: str, name: str) -> Figure:
    """`measures` and the boolean `outlying` have a row for each scan, indexed by its name."""
    rows = -(-measures.shape[1] // _PANELS_ACROSS)
    canvas, panels = new_figure(0.3 + 0.9 * rows, rows, _PANELS_ACROSS)
    heights = np.arange(len(measures)) * 0.618 % 1  # spreads the points evenly, and alike in every panel
    for axes, measure in zip(panels, measures, strict=False):
        verdicts = np.where(passed, np.where(outlying[measure], "outlier", "passed"), "failed")
        for verdict, style in _VERDICT_STYLES.items():
            chosen = verdicts == verdict
            axes.plot(measures[measure][chosen], heights[chosen], linestyle="none", label=verdict, **style)
        axes.set(xlabel=measure, yticks=[], ylim=(-0.15, 1.15))
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=3)
    for axes in panels[measures.shape[1] :]:
        axes.set_visible(False)
    canvas.legend(handles=panels[0].lines, loc="outside upper center", ncols=3)
    caption = (
        "One point for each scan; the height means nothing. An outlier passed quality control but lies far from the "
        "rest of this cohort on that measure. It stays in the study, since disease can be the cause: look at its page."
    )
    return figure_block(canvas, f"Measures of the {kind} scans", caption, name, measures.reset_index())
