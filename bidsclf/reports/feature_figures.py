"""Which regions and columns differ between the groups, and which the model leans on."""

import numpy as np
import pandas as pd

from bidsclf.imaging.regions import Atlas
from bidsclf.reports.blocks import Figure, Table
from bidsclf.reports.brain import draw_regions
from bidsclf.reports.colours import GREY, NEGATIVE_COLOUR, POSITIVE_COLOUR
from bidsclf.reports.figures import figure_block, new_figure, short

_PANELS = {"t": "t", "weight": "SVM weight", "pattern": "Activation pattern"}


def leading(features: pd.DataFrame, count: int) -> pd.DataFrame:
    """The features that are among the first `count` by p value or by weight, in order of p value."""
    return features[(features["rank_by_p"] <= count) | (features["rank_by_weight"] <= count)].sort_values("rank_by_p")


def feature_table(features: pd.DataFrame, count: int, groups: tuple[str, str], name: str) -> Table:
    """`features` has a row for every feature of one modality."""
    top = leading(features, count)
    shown = pd.DataFrame(
        {
            "Feature": top["name"],
            "Rank by p": top["rank_by_p"],
            "t": top["t"],
            "p": top["p"],
            "Rank by weight": top["rank_by_weight"],
            "Weight": top["weight"],
            "Pattern": top["pattern"],
            "Kept by t": top["kept_by_t"].map("{:.0%}".format),
            "Kept by weight": top["kept_by_weight"].map("{:.0%}".format),
        }
    )
    caption = (
        f"The first {min(count, len(features))} of {len(features)} by a two-sample t-test on everyone (p is not "
        f"corrected for their number) and by SVM weight. Positive values mean higher in {groups[0]} than in "
        f"{groups[1]}. 'Kept' is the share of training folds that also ranked the feature among the first {count}. "
        "The TSV file holds every feature."
    )
    return Table("Top features", caption, shown, name, features.sort_values("rank_by_p"))


def feature_figure(features: pd.DataFrame, count: int, groups: tuple[str, str], name: str) -> Figure:
    top = leading(features, count)
    canvas, panels = new_figure(0.7 + 0.17 * len(top), 1, len(_PANELS), sharey=True)
    for axes, (column, label) in zip(panels, _PANELS.items(), strict=True):
        axes.barh(range(len(top)), top[column], color=np.where(top[column] > 0, POSITIVE_COLOUR, NEGATIVE_COLOUR))
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.set_xlabel(label)
        axes.spines["left"].set_visible(False)
        axes.tick_params(left=False)
    panels[0].set_yticks(range(len(top)), [short(text) for text in top["name"]])
    panels[0].set_ylim(len(top) - 0.5, -0.5)
    caption = (
        f"Bars to the right mean higher in {groups[0]}. A weight says what the model uses, and can be large for a "
        "feature that only cancels noise in others. The activation pattern, each feature's correlation with the "
        "model's output, says where the signal lies. Both are means over the training folds."
    )
    return figure_block(canvas, "Group difference, weight and pattern", caption, name, top)


def brain_figures(features: pd.DataFrame, count: int, atlas: Atlas, groups: tuple[str, str], name: str) -> list[Figure]:
    """The leading regions on the template: by t-test, by weight and by activation pattern."""
    figures = []
    for column, label in _PANELS.items():
        top = features.loc[features[column].abs().nlargest(count).index, ["index", "name", column]]
        if top[column].any():
            canvas = draw_regions(atlas, dict(zip(top["index"], top[column], strict=True)), label)
            caption = (
                f"The {len(top)} regions of largest absolute value, on the template. Negative values mean lower in "
                f"{groups[0]} than in {groups[1]}."
            )
            figures.append(
                figure_block(canvas, f"On the brain: {label}", caption, f"{name}_stat-{column}_regions", top)
            )
    return figures
