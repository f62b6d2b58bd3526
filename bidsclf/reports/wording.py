"""Numbers and lists as they are written in sentences."""

from collections.abc import Iterable
from math import isnan

from bidsclf.reports.blocks import Estimate
from bidsclf.reports.page import MISSING

METRIC_NAMES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
}
_MODEL_NAMES = {
    "multikernel": "the multi-kernel SVM",
    "wholegm": "the SVM on all grey matter",
    "vbm": "the SVM on the voxels that VBM finds",
    "prior": "the SVM on the prior regions",
}


def model_phrase(model: str) -> str:
    base = model.removesuffix("-rfe")
    return _MODEL_NAMES.get(base, base) + (" with recursive elimination" if base != model else "")


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def with_interval(value: float, low: float, high: float, style: str = ".2f") -> str:
    return MISSING if isnan(value) else f"{value:{style}} ({low:{style}} to {high:{style}})"


def estimate(value: float, low: float, high: float, style: str = ".3f") -> Estimate:
    return Estimate(MISSING) if isnan(value) else Estimate(f"{value:{style}}", f"{low:{style}} to {high:{style}}")


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
