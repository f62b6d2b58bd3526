"""How the modalities combine: the weights chosen, scores at other weights, and scores on fewer features."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bidsclf.reports.blocks import Figure
from bidsclf.reports.colours import BLUE, INK
from bidsclf.reports.figures import figure_block, line_styles, new_figure, plain_ticks, short
from bidsclf.reports.score_figures import model_styles
from bidsclf.reports.wording import METRIC_NAMES

_DESCRIPTION = "This describes the data: picking its best point would flatter the score, and the headline does not."


def weight_column(modality: str) -> str:
    return f"weight_{modality}"


def chosen_weights_figure(chosen: pd.DataFrame, modalities: Sequence[str], name: str) -> Figure:
    """`chosen` has a row for each fold, and a `weight_column` for each modality."""
    canvas, (axes,) = new_figure(0.8 + 0.35 * len(modalities))
    for place, modality in enumerate(modalities):
        weights = chosen[weight_column(modality)]
        shares = weights.round(2).value_counts(normalize=True)
        axes.scatter(shares.index, [place] * len(shares), 350 * shares, BLUE, alpha=0.55, linewidth=0)
        axes.vlines(weights.mean(), place - 0.38, place + 0.38, color=INK)
    axes.set_yticks(range(len(modalities)), [short(modality) for modality in modalities])
    axes.set(xlabel="Kernel weight", xlim=(-0.04, 1.04), ylim=(len(modalities) - 0.5, -0.5))
    axes.grid(axis="x")
    caption = (
        "The weight that each training fold gave to each modality. A circle's area is the share of folds that chose "
        "that weight, and the bar is the mean. Scattered circles mean that the data do not settle the weights."
    )
    return figure_block(canvas, "Kernel weights chosen", caption, name, chosen)


def triangle_figure(scores: pd.DataFrame, modalities: Sequence[str], name: str) -> Figure:
    """`scores` has a row for each point of the grid over three modalities, with its weights and metrics."""
    across, up = (scores[weight_column(modality)].round(6) for modality in modalities[1:])
    canvas, panels = new_figure(5.2, 2, 2, sharex=True, sharey=True)
    for axes, metric in zip(panels, ("auc", "accuracy", "sensitivity", "specificity"), strict=True):
        grid = scores[metric].groupby([up, across]).first().unstack()
        mesh = axes.pcolormesh(grid.columns, grid.index, grid, cmap="cividis", edgecolors="white", linewidth=0.4)
        canvas.colorbar(mesh, ax=axes, shrink=0.8, format="{x:.2f}").outline.set_visible(False)
        axes.set(title=METRIC_NAMES[metric], aspect="equal")
    for axes in panels[2:]:
        axes.set_xlabel(f"Weight of {short(modalities[1])}")
    for axes in panels[::2]:
        axes.set_ylabel(f"Weight of {short(modalities[2])}")
    caption = (
        f"Cross-validated scores at fixed kernel weights. {modalities[0]} has the rest, so the corners are "
        f"{modalities[0]} alone (bottom left), {modalities[1]} alone (bottom right) and {modalities[2]} alone (top). "
        f"A bright interior means that the modalities help each other. {_DESCRIPTION}"
    )
    return figure_block(canvas, "Scores over the weight triangle", caption, name, scores)


def profile_figure(scores: pd.DataFrame, modalities: Sequence[str], name: str) -> Figure:
    """`scores` has rows in which the modality named in `varied` runs from weight 0 to 1."""
    canvas, panels = new_figure(4.2, 2, 2, sharex=True)
    styles = line_styles(modalities)
    for axes, metric in zip(panels, ("auc", "accuracy", "sensitivity", "specificity"), strict=True):
        for modality, rows in scores.groupby("varied", sort=False):
            axes.plot(rows[weight_column(modality)], rows[metric], **styles[modality])
        axes.set_ylabel(METRIC_NAMES[metric])
        axes.grid(axis="y")
    for axes in panels[2:]:
        axes.set_xlabel("Weight of the modality")
    _legend(canvas, panels[0], scores["varied"].unique())
    caption = (
        "Cross-validated scores as one modality's weight runs from 0 (left out) to 1 (alone), while the others share "
        f"the rest equally. A peak in between means that combining helps. {_DESCRIPTION}"
    )
    return figure_block(canvas, "Scores at other weights", caption, name, scores)


def kept_figure(scores: pd.DataFrame, name: str) -> Figure:
    """`scores` has a row for each `model` and number of features `kept`."""
    canvas, panels = new_figure(2.9, 1, 2)
    models = list(scores["model"].unique())
    styles = model_styles(models, "multikernel")
    for axes, metric in zip(panels, ("accuracy", "auc"), strict=True):
        for model, rows in scores.groupby("model", sort=False):
            axes.plot(rows["kept"], rows[metric], marker="o", markersize=3, **styles[model])
        axes.set(xscale="log", xlabel="Regions or features kept of each modality", ylabel=METRIC_NAMES[metric])
        axes.set_xticks(scores["kept"].unique())
        plain_ticks(axes.xaxis)
        axes.grid(axis="y")
    _legend(canvas, panels[0], models)
    caption = (
        "Each training fold ranks the features by a t-test and keeps only the first few; small modalities stay whole. "
        f"A curve that levels early means that a few features carry the signal. {_DESCRIPTION}"
    )
    return figure_block(canvas, "Scores against the number of regions kept", caption, name, scores)


def _legend(canvas: Any, axes: Any, names: Sequence[str]) -> None:
    canvas.legend(axes.lines, [short(name) for name in names], loc="outside upper center", ncols=min(len(names), 4))
