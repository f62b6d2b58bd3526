"""The support vector machine, on a precomputed kernel.

The dual is solved for signed coefficients `c`, with `lower <= c <= upper` and `sum(c) = 0`. A person's margin is
`kernel @ c + intercept`, and their *residual* is `sign - kernel @ c`. At the optimum no one whose coefficient can rise
has a larger residual than anyone whose coefficient can fall. Cheap pairwise steps (SMO) find roughly who is at a bound;
Newton steps on the others then finish what would take SMO thousands of steps on an ill-conditioned kernel.
"""

from dataclasses import dataclass

import numpy as np

from bidsclf.learning.svm_newton import newton_steps
from bidsclf.runtime.compiled import fast_kernel

TOLERANCE = 1e-3  # libsvm's stopping rule, and its default
_MAX_ROUNDS = 200
_HUGE = 1e300


@dataclass(frozen=True)
class Svm:
    """A trained machine: one signed coefficient for each training person."""

    coefficients: np.ndarray
    intercept: float

    def margins(self, kernel: np.ndarray) -> np.ndarray:
        """Margins of new people, given their kernel (new, training). Positive means the positive class."""
        return kernel @ self.coefficients + self.intercept


def person_costs(labels: np.ndarray, c: float, balanced: bool) -> np.ndarray:
    """Each person's C. Balanced costs give both classes the same total, as scikit-learn's `class_weight` does."""
    if not balanced:
        return np.full(len(labels), float(c))
    class_sizes = np.where(labels, np.count_nonzero(labels), len(labels) - np.count_nonzero(labels))
    return c * len(labels) / (2 * class_sizes)


def fit_svm(
    kernel: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    start: np.ndarray | None = None,
    tolerance: float = TOLERANCE,
) -> Svm:
    """Train on a finite `kernel` (n, n) and boolean `labels`. A person whose cost is 0 takes no part.

    `start` holds the coefficients of a similar problem, which need not respect `costs`.
    """
    signs = np.where(labels, 1.0, -1.0)
    coefficients = np.zeros(len(signs)) if start is None else _feasible(start, signs, costs)
    kernel = np.ascontiguousarray(kernel, dtype=np.float64)
    _, intercepts = solve_each(kernel, signs, np.array([signs * costs]), coefficients[None], tolerance)
    return Svm(coefficients, float(intercepts[0]))


def solve_each(
    kernel: np.ndarray, signs: np.ndarray, limits: np.ndarray, coefficients: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Improve each row of feasible `coefficients` in place, between 0 and that row of signed `limits`.

    Returns everyone's margins (rows, people), those with a limit of 0 included, and each row's intercept.
    """
    residuals, intercepts = signs - coefficients @ kernel, np.empty(len(limits))
    _solve(kernel, np.minimum(limits, 0), np.maximum(limits, 0), coefficients, residuals, intercepts, float(tolerance))
    return signs - residuals + intercepts[:, None], intercepts


def _feasible(start: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Clip to the bounds, then shrink the heavier class until the coefficients sum to zero."""
    sizes = np.clip(start * signs, 0, costs)
    positive, negative = sizes[signs > 0].sum(), sizes[signs < 0].sum()
    if not np.isclose(positive, negative, rtol=1e-12, atol=0):
        sizes[(signs > 0) == (positive > negative)] *= min(positive, negative) / max(positive, negative)
    return sizes * signs


@fast_kernel
def _solve(
    kernel: np.ndarray,
    lowers: np.ndarray,
    uppers: np.ndarray,
    all_coefficients: np.ndarray,
    all_residuals: np.ndarray,
    intercepts: np.ndarray,
    tolerance: float,
) -> None:
    people = len(kernel)
    diagonal = np.empty(people)
    for person in range(people):
        diagonal[person] = kernel[person, person]
    for row in range(len(intercepts)):
        lower, upper, coefficients, residuals = lowers[row], uppers[row], all_coefficients[row], all_residuals[row]
        for attempt in range(_MAX_ROUNDS):
            budget = _smo_budget(people, _free_residuals(lower, upper, coefficients, residuals)[0], attempt)
            if _smo_steps(kernel, diagonal, lower, upper, coefficients, residuals, tolerance, budget):
                break
            newton_steps(kernel, lower, upper, coefficients, residuals, tolerance)
            _, highest, lowest = _extremes(lower, upper, coefficients, residuals)
            if highest - lowest < tolerance:
                break
        intercepts[row] = _intercept(lower, upper, coefficients, residuals)


@fast_kernel
def _smo_budget(people: int, free: int, attempt: int) -> int:
    """SMO steps to try before Newton: enough to place people from a cold start, or what a factorisation costs."""
    if free == 0 or attempt > 0:
        return (2 + attempt) * people + free**3 // (30 * people)
    return free**3 // (300 * people)


@fast_kernel
def _smo_steps(
    kernel: np.ndarray,
    diagonal: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    coefficients: np.ndarray,
    residuals: np.ndarray,
    tolerance: float,
    budget: int,
) -> bool:
    """Move pairs of coefficients, chosen as Fan, Chen and Lin (2005) do. True once the optimum is reached."""
    for step in range(budget + 1):
        rising, highest, lowest = _extremes(lower, upper, coefficients, residuals)
        if highest - lowest < tolerance:
            return True
        if step == budget:
            break
        row = kernel[rising]
        falling, best_gain = 0, -1.0
        for person in range(len(row)):
            gap = highest - residuals[person] if coefficients[person] > lower[person] else 0.0
            curvature = max(diagonal[rising] + diagonal[person] - 2 * row[person], 1e-12)
            if gap * abs(gap) > best_gain * curvature:
                falling, best_gain = person, gap * abs(gap) / curvature
        curvature = max(diagonal[rising] + diagonal[falling] - 2 * row[falling], 1e-12)
        room_up, room_down = upper[rising] - coefficients[rising], coefficients[falling] - lower[falling]
        move = min((highest - residuals[falling]) / curvature, room_up, room_down)
        coefficients[rising] = upper[rising] if move == room_up else coefficients[rising] + move
        coefficients[falling] = lower[falling] if move == room_down else coefficients[falling] - move
        other = kernel[falling]
        for person in range(len(row)):
            residuals[person] -= move * (row[person] - other[person])
    return False


@fast_kernel
def _extremes(
    lower: np.ndarray, upper: np.ndarray, coefficients: np.ndarray, residuals: np.ndarray
) -> tuple[int, float, float]:
    """Who has the highest residual of those that can rise, that residual, and the lowest of those that can fall."""
    rising, highest, lowest = 0, -_HUGE, _HUGE
    for person in range(len(residuals)):
        up = residuals[person] if coefficients[person] < upper[person] else -_HUGE
        if up > highest:
            rising, highest = person, up
        lowest = min(lowest, residuals[person] if coefficients[person] > lower[person] else _HUGE)
    return rising, highest, lowest


@fast_kernel
def _intercept(lower: np.ndarray, upper: np.ndarray, coefficients: np.ndarray, residuals: np.ndarray) -> float:
    """The mean residual of the free people, or without any the middle of the range that the bounded ones allow."""
    free, total = _free_residuals(lower, upper, coefficients, residuals)
    if free:
        return total / free
    _, highest, lowest = _extremes(lower, upper, coefficients, residuals)
    return (highest + lowest) / 2 if highest > -_HUGE and lowest < _HUGE else 0.0


@fast_kernel
def _free_residuals(
    lower: np.ndarray, upper: np.ndarray, coefficients: np.ndarray, residuals: np.ndarray
) -> tuple[int, float]:
    """How many people are at neither bound, and the sum of their residuals."""
    free, total = 0, 0.0
    for person in range(len(residuals)):
        inside = (lower[person] < coefficients[person]) & (coefficients[person] < upper[person])
        free += inside
        total += residuals[person] if inside else 0.0
    return free, total
