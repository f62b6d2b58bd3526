"""How far two classifiers make the same calls."""

from dataclasses import dataclass

import numpy as np

from bidsclf.learning.predictions import Predictions
from bidsclf.learning.scores import paired


@dataclass(frozen=True)
class Agreement:
    """Over all the margins that both have. A measure that is undefined is NaN."""

    jaccard: float
    """Of the people whom either classifies rightly, the share that both do."""
    jaccard_positive: float
    """Of the people whom either calls positive, the share that both do."""
    kappa: float
    """Cohen's kappa between their calls."""


def agreement(first: Predictions, second: Predictions) -> Agreement:
    first, second = paired(first, second)
    a, b, truth = first.margin > 0, second.margin > 0, first.truth
    by_chance = _ratio(a.sum() * b.sum() + (~a).sum() * (~b).sum(), len(a))
    kappa = _ratio(np.sum(a == b) - by_chance, len(a) - by_chance)
    return Agreement(_jaccard(a == truth, b == truth), _jaccard(a, b), kappa)


def _jaccard(first: np.ndarray, second: np.ndarray) -> float:
    return _ratio(np.sum(first & second), np.sum(first | second))


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
