"""How well models did: scores, ROC curves, paired differences, sites and shuffled labels."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bidsclf.learning.permutation import p_value
from bidsclf.learning.predictions import Predictions
from bidsclf.learning.scores import FALSE_POSITIVE_RATES, difference, roc_curve, score
from bidsclf.reports.blocks import Figure, Table
from bidsclf.reports.colours import BLUE, GREY, INK, SKY
from bidsclf.reports.figures import figure_block, line_styles, new_figure, short
from bidsclf.reports.wording import METRIC_NAMES, estimate, p_text

_LEADING = ("auc", "balanced_accuracy")
_MOST_CURVES = 12


def score_table(scores: pd.DataFrame, groups: tuple[str, str], name: str) -> Table:
    """`scores` holds rows of scores.tsv."""
    shown = []
    for model, rows in scores.groupby("model", sort=False):
        cells = {METRIC_NAMES[row.metric]: estimate(row.value, row.ci_low, row.ci_high) for row in rows.itertuples()}
        shown.append({"Model": model, **cells, "People": f"{rows.n_positive.iloc[0]} + {rows.n_negative.iloc[0]}"})
    caption = (
        "Scores on people whom the model had not seen, with 95% intervals. An AUC of 0.5 is chance and 1 is perfect. "
        f"Sensitivity is the share of {groups[0]} called {groups[0]}, specificity the share of {groups[1]} called "
        f"{groups[1]}, and balanced accuracy their mean. People are {groups[0]} + {groups[1]}. "
        "The TSV file adds the least and greatest score over repeats."
    )
    return Table("Scores", caption, shown, name, scores)


def roc_figure(predictions: Mapping[str, Predictions], title: str, headline: str = "", name: str = "") -> Figure:
    """ROC curves beside each model's AUC and its interval. The `headline` model is drawn bold, with a band."""
    canvas, (curves, bars) = new_figure(max(3.3, 0.2 * len(predictions)), 1, 2, width_ratios=[1, 0.9])
    styles = model_styles(list(predictions), headline)
    data = []
    for place, (model, each) in enumerate(predictions.items()):
        sensitivity, auc = roc_curve(each), score(each)
        if place < _MOST_CURVES:
            curves.plot(np.append(0, FALSE_POSITIVE_RATES), np.append(0, sensitivity), **styles[model])
        if model == headline:
            by_repeat = [roc_curve(each.where(each.repeat == repeat)) for repeat in np.unique(each.repeat)]
            band = np.min(by_repeat or [sensitivity], axis=0), np.max(by_repeat or [sensitivity], axis=0)
            curves.fill_between(FALSE_POSITIVE_RATES, *band, color=INK, alpha=0.15, linewidth=0)
        bars.plot([auc.ci_low, auc.ci_high], [place, place], **styles[model])
        bars.plot(auc.value, place, "o", color=styles[model]["color"], markersize=5, clip_on=False)
        curve = {"model": model, "false_positive_rate": FALSE_POSITIVE_RATES, "sensitivity": sensitivity}
        data.append(pd.DataFrame(curve | {"auc": auc.value, "ci_low": auc.ci_low, "ci_high": auc.ci_high}))
    curves.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    curves.set(xlabel="1 - specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01), box_aspect=1)
    _finish_intervals(bars, list(predictions))
    caption = (
        "Left: each point of a curve is one threshold on the margin, and the nearer the curve runs to the top left "
        "corner the better. A curve pools the folds and is averaged over repeats, which a band spans. "
        "Right: each model's AUC, averaged over folds, with its 95% interval, in its curve's colour and dashes."
    )
    return figure_block(canvas, title, caption, name, pd.concat(data))


def model_styles(models: Sequence[str], headline: str) -> dict[str, dict[str, Any]]:
    """Line styles in which the headline stands out and the covariates stand back."""
    fixed: dict[str, dict[str, Any]] = {
        headline: {"color": INK, "linewidth": 2.2, "zorder": 3},
        "covariates": {"color": GREY, "linestyle": ":"},
    }
    return line_styles(model for model in models if model not in fixed) | fixed


def difference_table(predictions: Mapping[str, Predictions], headline: str, name: str) -> Table:
    """The headline against every other model, and those against each other unless they are many."""
    others = [model for model in predictions if model != headline]
    pairs = [(headline, model) for model in others]
    pairs += combinations(others, 2) if len(others) < _MOST_CURVES else []
    data, shown = [], []
    for first, second in pairs:
        found = {metric: difference(predictions[first], predictions[second], metric) for metric in _LEADING}
        data += [{"model": first, "versus": second, "metric": metric, **asdict(found[metric])} for metric in found]
        auc = found["auc"]
        verdict = "better" if auc.ci_low > 0 else "worse" if auc.ci_high < 0 else "no clear difference"
        cells = {METRIC_NAMES[metric]: estimate(d.value, d.ci_low, d.ci_high, "+z.3f") for metric, d in found.items()}
        if first == headline or _are_counterparts(first, second):
            shown.append({"Model": first, "Compared with": second, **cells, "By AUC": verdict})
    caption = (
        "The first model's score minus the second's, on the people and folds that both scored, with 95% intervals. "
        "An interval that holds 0 means that this study cannot say which is better. "
        "The intervals are not corrected for the number of comparisons. The TSV file holds more pairs."
    )
    return Table("Paired differences", caption, shown, name, pd.DataFrame(data))


def site_blocks(
    by_site: Mapping[str, Predictions], sites: Sequence[str], headline: str, name: str
) -> list[Figure | Table]:
    """A fold's number in `by_site` is its place in `sites`."""
    rows = []
    for model, each in by_site.items():
        parts = {sites[site]: each.where(each.fold == site) for site in np.unique(each.fold)}
        for site, part in [("all, pooled", each.pooled()), *parts.items()]:
            sizes = dict(zip(("n_positive", "n_negative"), part.group_sizes, strict=True))
            rows += [
                {"model": model, "site": site, "metric": m, **asdict(score(part, m)), **sizes} for m in METRIC_NAMES
            ]
    data = pd.DataFrame(rows).drop(columns=["min", "max"])
    own = data[data["model"] == headline]
    shown = [
        {"Site left out": site}
        | {METRIC_NAMES[row.metric]: estimate(row.value, row.ci_low, row.ci_high) for row in part.itertuples()}
        | {"People": f"{part.n_positive.iloc[0]} + {part.n_negative.iloc[0]}"}
        for site, part in own.groupby("site", sort=False)
    ]
    caption = (
        f"Scores of {headline} at each site when it was trained on the other sites only, with 95% intervals. "
        "A site that has only one of the groups has no AUC. The TSV file holds the other models too."
    )
    table = Table("Leaving one site out", caption, shown, name, data)
    aucs = own[(own["metric"] == "auc") & own["value"].notna()]
    return [table, _site_figure(aucs, f"{name}Auc")] if len(aucs) else [table]


def permutation_figure(observed: float, null_aucs: np.ndarray, model: str, name: str) -> Figure:
    canvas, (axes,) = new_figure(2.2)
    axes.hist(np.nan_to_num(null_aucs, nan=0.5), bins=np.linspace(0, 1, 81), color=SKY, label="Shuffled labels")
    axes.axvline(observed, color=INK, label="Real labels")
    axes.set(xlabel="AUC", ylabel="Shuffles", xlim=(0, 1.01))
    axes.legend(loc="upper left")
    p = p_value(observed, null_aucs)
    caption = (
        f"The whole procedure for {model}, every choice included, was rerun on {len(null_aucs):,} shuffles of the "
        f"labels. The further the real AUC lies to the right of theirs, the less likely it is luck: {p_text(p)}. "
        f"This many shuffles cannot give a p below {1 / (len(null_aucs) + 1):.2g}."
    )
    data = {"model": model, "shuffle": np.arange(len(null_aucs)) + 1, "auc": null_aucs, "observed": observed, "p": p}
    return figure_block(canvas, "Permutation test", caption, name, pd.DataFrame(data))


def _are_counterparts(first: str, second: str) -> bool:
    """Whether two voxel-wise models differ in just one thing: their voxel set, or elimination."""
    sets = {model.removesuffix("-rfe") for model in (first, second)}
    return sets <= {"wholegm", "vbm", "prior"} and (len(sets) == 1 or first.endswith("-rfe") == second.endswith("-rfe"))


def _site_figure(aucs: pd.DataFrame, name: str) -> Figure:
    canvas, (axes,) = new_figure(0.8 + 0.18 * min(len(aucs), 100))
    places = np.arange(len(aucs))
    axes.hlines(places, aucs["ci_low"], aucs["ci_high"], color=BLUE)
    axes.plot(aucs["value"], places, "o", color=BLUE, markersize=4, clip_on=False)
    _finish_intervals(axes, list(aucs["site"]))
    caption = (
        "Each site's AUC, with its 95% interval, from a model that saw nobody of that site. Small sites vary by chance."
    )
    return figure_block(canvas, "AUC at unseen sites", caption, name, aucs)


def _finish_intervals(axes: Any, names: list[str]) -> None:
    axes.axvline(0.5, color=GREY, linewidth=0.5)
    axes.set_yticks(range(len(names)), [short(name) for name in names])
    axes.set(
        xlabel="AUC with 95% interval", xlim=(max(0, min(0.45, axes.get_xlim()[0])), 1), ylim=(len(names) - 0.5, -0.5)
    )
    axes.grid(axis="x")
