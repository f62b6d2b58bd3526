"""The ROC curve and calibration plot of an external test."""

from collections.abc import Mapping, Sequence

import pandas as pd

from bidsclf.learning.predictions import Predictions
from bidsclf.learning.scores import FALSE_POSITIVE_RATES, roc_curve
from bidsclf.reports.blocks import Figure
from bidsclf.reports.colours import BLUE, GREY
from bidsclf.reports.figures import figure_block, new_figure


def calibration_figure(predictions: Predictions, bins: Sequence[Mapping[str, float]], prevalence: float) -> Figure:
    table = pd.DataFrame(bins)
    canvas, (calibration, roc) = new_figure(3.4, columns=2)
    reach = [(table["observed"] - table["ci_low"]).clip(0), (table["ci_high"] - table["observed"]).clip(0)]
    calibration.errorbar(table["predicted"], table["observed"], reach, color=BLUE, marker="o", elinewidth=0.8)
    calibration.set(title="Calibration", xlabel="Predicted probability", ylabel="Share in the positive group")
    roc.plot([0, *FALSE_POSITIVE_RATES], [0, *roc_curve(predictions)], color=BLUE)
    roc.set(title="ROC curve", xlabel="1 - specificity", ylabel="Sensitivity")
    for axes in (calibration, roc):
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    caption = (
        "Left: people in bins of rising probability, with 95% intervals. Points on the diagonal mean that the "
        f"probabilities can be taken at face value. They assume a prevalence of {prevalence:.2g}, and here it is "
        f"{predictions.labels.mean():.2g}; a gap between the two moves every point to one side. Right: the nearer the "
        "curve is to the top left corner, the better the margins rank people."
    )
    return figure_block(canvas, "Calibration plot and ROC curve", caption, name="calibration", data=table)
