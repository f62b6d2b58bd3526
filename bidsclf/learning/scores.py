"""Scores of out-of-fold margins, with intervals that reflect the sampling of people.

Each interval holds the true scores from which the observed one would be no surprise, as Wilson's does for a proportion
and Newcombe's (2006) for an AUC. So it stays inside 0 to 1, and a perfect score on few people still has a wide one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bidsclf.learning.predictions import Predictions

METRICS = ("auc", "balanced_accuracy", "accuracy", "sensitivity", "specificity")
FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)
_Z = 1.959964
_CANDIDATES = np.linspace(0, 1, 10_001)


@dataclass(frozen=True)
class Score:
    """A score with its 95% interval, and its least and greatest value over repeats. NaN where it is undefined."""

    value: float
    ci_low: float
    ci_high: float
    min: float
    max: float


@dataclass(frozen=True)
class Difference:
    """One model's score minus another's on the same people and folds, with its 95% interval."""

    value: float
    ci_low: float
    ci_high: float


def score(predictions: Predictions, metric: str = "auc") -> Score:
    """The score and its interval. It is wider where the people tested also trained other folds' models."""
    by_repeat = repeat_scores(predictions, metric)
    if len(by_repeat) == 0:
        return Score(*[np.nan] * 5)
    value = mean_score(predictions, metric)
    variance = _variance_rule(metric, *predictions.group_sizes)
    # People who differ more than the rule assumes widen the interval; they never narrow it.
    observed, expected = np.sum(_influence(predictions, metric) ** 2), variance(np.array(value))
    spread = variance(_CANDIDATES) * (max(1, observed / expected) if expected > 0 else 1)
    if predictions.cross_validated:
        spread *= _training_inflation(_CANDIDATES)
    return Score(value, *_plausible(value, spread), float(min(*by_repeat, value)), float(max(*by_repeat, value)))


def share_interval(share: float, people: int) -> tuple[float, float]:
    """Wilson's interval."""
    return _plausible(share, _CANDIDATES * (1 - _CANDIDATES) / people)


def _plausible(value: float, variances: np.ndarray) -> tuple[float, float]:
    plausible = np.append(_CANDIDATES[(_CANDIDATES - value) ** 2 <= _Z**2 * variances], value)
    return float(plausible.min()), float(plausible.max())


def mean_score(predictions: Predictions, metric: str = "auc") -> float:
    """The score alone, which is much cheaper than its interval."""
    by_repeat = repeat_scores(predictions, metric)
    return float(by_repeat.mean()) if len(by_repeat) else np.nan


def repeat_scores(predictions: Predictions, metric: str = "auc") -> np.ndarray:
    """The score of each repeat that has one. AUC is averaged over folds, whose margins are not on one scale."""
    if len(predictions.margin) == 0:
        return np.zeros(0)
    truth, repeat = predictions.truth, predictions.repeat
    if metric == "auc":
        edges = predictions.fold_edges
        folds = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        scores = _group_means(
            repeat[edges[:-1]], _group_means(folds, np.where(truth, _placements(predictions), np.nan))
        )
    else:
        right = (predictions.margin > 0) == truth
        shares = _class_shares(metric, *predictions.group_sizes)
        rates = [_group_means(repeat, np.where(truth == label, right, np.nan)) for label in (True, False)]
        scores = np.sum([share * rate for share, rate in zip(shares, rates, strict=True) if share], axis=0)
    return scores[~np.isnan(scores)]


def difference(first: Predictions, second: Predictions, metric: str = "auc") -> Difference:
    """`first` minus `second` on the margins that both have, with a paired interval after Newcombe (1998)."""
    first, second = paired(first, second)
    a, b = score(first, metric), score(second, metric)
    if np.isnan(a.value):
        return Difference(np.nan, np.nan, np.nan)
    u, v = _influence(first, metric), _influence(second, metric)
    norms = np.linalg.norm(u) * np.linalg.norm(v)
    correlation = float(u @ v / norms) if norms > 0 else 0.0

    def reach(x: float, y: float) -> float:
        # Newcombe's x² + y² - 2rxy, rearranged so that two lopsided intervals of one and the same model cancel.
        unequal = ((a.ci_high - a.ci_low) - (b.ci_high - b.ci_low)) / 2
        return float(np.sqrt(max((1 - correlation) * (x**2 + y**2) + correlation * unequal**2, 0)))

    value = a.value - b.value
    below, above = reach(a.value - a.ci_low, b.ci_high - b.value), reach(a.ci_high - a.value, b.value - b.ci_low)
    return Difference(value, value - below, value + above)


def paired(first: Predictions, second: Predictions) -> tuple[Predictions, Predictions]:
    """Both models' margins for just the people and folds that both scored, in the same order."""
    folds = 1 + max(first.fold.max(initial=0), second.fold.max(initial=0))
    a, b = ((each.repeat * folds + each.fold) * len(each.labels) + each.person for each in (first, second))
    return first.where(np.isin(a, b)), second.where(np.isin(b, a))


def roc_curve(predictions: Predictions) -> np.ndarray:
    """Sensitivity at each of `FALSE_POSITIVE_RATES`, with each repeat's folds pooled, averaged over repeats."""
    curves = []
    for positives, negatives in _fold_margins(predictions.pooled()):
        if len(positives) and len(negatives):
            thresholds = np.append(np.inf, np.unique(np.concatenate([positives, negatives]))[::-1])
            false, true = (1 - np.searchsorted(np.sort(m), thresholds) / len(m) for m in (negatives, positives))
            curves.append(np.interp(FALSE_POSITIVE_RATES + 1e-9, false, true))
    return np.mean(curves, axis=0) if curves else np.full(len(FALSE_POSITIVE_RATES), np.nan)


def _fold_margins(predictions: Predictions) -> list[tuple[np.ndarray, np.ndarray]]:
    truth, margin = predictions.truth, predictions.margin
    return [(margin[a:b][truth[a:b]], margin[a:b][~truth[a:b]]) for a, b in pairwise(predictions.fold_edges)]


def _placements(predictions: Predictions) -> np.ndarray:
    """For each margin, the share of its fold's other class that it is rightly ordered against. Ties count half."""
    truth = predictions.truth
    result = np.full(len(truth), np.nan)
    for (a, b), (positives, negatives) in zip(
        pairwise(predictions.fold_edges), _fold_margins(predictions), strict=True
    ):
        if len(positives) and len(negatives):
            result[a:b][truth[a:b]] = _share_below(positives, negatives)
            result[a:b][~truth[a:b]] = 1 - _share_below(negatives, positives)
    return result


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / (2 * len(others))


def _group_means(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    counts = np.bincount(groups, known)
    return np.bincount(groups, np.where(known, values, 0)) / np.where(counts > 0, counts, np.nan)


def _class_shares(metric: str, positives: int, negatives: int) -> tuple[float, float]:
    """How much the mean of the positive and of the negative people each count in a metric."""
    prevalence = positives / (positives + negatives)
    return {
        "auc": (1.0, 1.0),
        "balanced_accuracy": (0.5, 0.5),
        "accuracy": (prevalence, 1 - prevalence),
        "sensitivity": (1.0, 0.0),
        "specificity": (0.0, 1.0),
    }[metric]


def _influence(predictions: Predictions, metric: str) -> np.ndarray:
    """How far each person moves the score. The sum of squares is its variance over samples of test people."""
    right = _placements(predictions) if metric == "auc" else 1.0 * ((predictions.margin > 0) == predictions.truth)
    means = predictions.person_means(right)
    influence = np.zeros(len(means))
    for label, share in zip((True, False), _class_shares(metric, *predictions.group_sizes), strict=True):
        group = (predictions.labels == label) & ~np.isnan(means)
        if group.any():
            influence[group] = share * (means[group] - means[group].mean()) / np.count_nonzero(group)
    return influence


def _variance_rule(metric: str, positives: int, negatives: int) -> Callable[[np.ndarray], np.ndarray]:
    """The variance of the score of a fixed model on this many people, as a function of its true score."""
    if metric == "auc":
        others = (positives + negatives) / 2 - 1
        return lambda p: p * (1 - p) * (1 + others * ((1 - p) / (2 - p) + p / (1 + p))) / (positives * negatives)
    shares = _class_shares(metric, positives, negatives)
    factor = sum(share**2 / size for share, size in zip(shares, (positives, negatives), strict=True) if share)
    return lambda p: p * (1 - p) * factor


def _training_inflation(true_score: np.ndarray) -> np.ndarray:
    """Each pair of people meets twice in cross-validation, each helping to train the model that tests the other.

    Without signal that doubles the variance. As the signal grows the models depend less on who trained them.
    """
    return 2 - 0.6 * np.clip(2 * true_score - 1, 0, 1)
