"""Newton steps of the SVM solver: an active-set method on a Cholesky factor that is updated as people come and go.

The *members* are the people whose coefficients may move. `factor` is upper triangular, and `factor.T @ factor` is the
members' kernel plus a constant and a tiny ridge. The constant changes nothing for moves that sum to zero. The ridge
turns a direction without curvature into a very long step, which ends at a bound as it should.
"""

import numpy as np

from bidsclf.runtime.compiled import fast_kernel

_RIDGE = 1e-11
_MAX_JOINING = 8
_MAX_JOINED = 64


@fast_kernel
def newton_steps(
    kernel: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    coefficients: np.ndarray,
    residuals: np.ndarray,
    tolerance: float,
) -> None:
    """Improve `coefficients` and their `residuals` in place, usually up to the optimum."""
    people = len(coefficients)
    members, before = np.empty(people + _MAX_JOINED, np.int64), np.empty(people)
    size, shift = 0, 1e-100
    for person in range(people):
        before[person] = coefficients[person]
        if lower[person] < coefficients[person] < upper[person]:
            members[size], shift = person, max(shift, kernel[person, person])
            size += 1
    factor = np.empty((size + _MAX_JOINED, size + _MAX_JOINED))
    if size == 0 or not _factorise(kernel, members[:size], shift, factor):
        return
    for _ in range(_MAX_JOINED):
        size, level = _descend(factor, members[:size], lower, upper, coefficients, residuals)
        for person in range(people):
            if coefficients[person] != before[person]:
                _subtract(residuals, coefficients[person] - before[person], kernel[person])
                before[person] = coefficients[person]
        urgency, settled = _urgency(lower, upper, coefficients, residuals, level, members[:size]), size
        for _ in range(min(_MAX_JOINING, len(factor) - size)):
            worst, most = -1, tolerance / 2
            for person in range(people):
                if urgency[person] > most:
                    worst, most = person, urgency[person]
            if worst < 0:
                break
            members[size], urgency[worst] = worst, 0
            size += _append(kernel, members[: size + 1], shift, factor)
        if size == settled:
            return


@fast_kernel
def _descend(
    factor: np.ndarray,
    members: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    coefficients: np.ndarray,
    residuals: np.ndarray,
) -> tuple[int, float]:
    """Move to the members' optimum, dropping each that meets a bound. Returns their number and common residual."""
    size = len(members)
    slope, ones, step = np.empty(size), np.empty(size), np.empty(size)
    for place in range(size):
        slope[place], ones[place] = residuals[members[place]], 1
    _solve_lower(factor, slope)
    _solve_lower(factor, ones)
    while True:
        level = _dot(ones[:size], slope[:size]) / _dot(ones[:size], ones[:size])
        if size == 1:
            return size, level
        drift = 0.0  # rounding must not break the zero sum
        for place in range(size - 1, -1, -1):
            known = _dot(factor[place, place + 1 : size], step[place + 1 : size])
            step[place] = (slope[place] - level * ones[place] - known) / factor[place, place]
            drift += step[place] / size
        length, blocked = 1.0, size
        for place in range(size):
            person = members[place]
            step[place] -= drift
            room = (upper[person] if step[place] > 0 else lower[person]) - coefficients[person]
            if abs(room) < length * abs(step[place]):
                length, blocked = abs(room / step[place]), place
        for place in range(size):
            person = members[place]
            coefficients[person] = min(max(coefficients[person] + length * step[place], lower[person]), upper[person])
            slope[place] -= length * (slope[place] - level * ones[place])
        if blocked == size:
            return size, level
        person = members[blocked]
        coefficients[person] = upper[person] if step[blocked] > 0 else lower[person]
        _remove(factor, members, size, blocked, slope, ones)
        size -= 1


@fast_kernel
def _urgency(
    lower: np.ndarray,
    upper: np.ndarray,
    coefficients: np.ndarray,
    residuals: np.ndarray,
    level: float,
    members: np.ndarray,
) -> np.ndarray:
    """How far from the members' common residual each other person is, if they have room to move towards it."""
    urgency = np.empty(len(residuals))
    for person in range(len(residuals)):
        gap = residuals[person] - level
        room = upper[person] - coefficients[person] if gap > 0 else coefficients[person] - lower[person]
        urgency[person] = abs(gap) if room > 0 else 0.0
    for person in members:
        urgency[person] = 0
    return urgency


@fast_kernel
def _factorise(kernel: np.ndarray, members: np.ndarray, shift: float, factor: np.ndarray) -> bool:
    """Cholesky's method. False if the kernel is not positive semi-definite."""
    size = len(members)
    for place in range(size):
        row, source = factor[place, place:size], kernel[members[place]]
        for column in range(len(row)):
            row[column] = source[members[place + column]] + shift
        row[0] += _RIDGE * shift
        for above in range(0, place - 3, 4):
            a, b = factor[above, place:size], factor[above + 1, place:size]
            c, d = factor[above + 2, place:size], factor[above + 3, place:size]
            a0, b0, c0, d0 = a[0], b[0], c[0], d[0]
            for column in range(len(row)):
                row[column] -= a0 * a[column] + b0 * b[column] + c0 * c[column] + d0 * d[column]
        for above in range(place - place % 4, place):
            _subtract(row, factor[above, place], factor[above, place:size])
        if row[0] < _RIDGE * shift / 2:
            return False
        scale = 1 / np.sqrt(row[0])
        for column in range(len(row)):
            row[column] *= scale
    return True


@fast_kernel
def _append(kernel: np.ndarray, members: np.ndarray, shift: float, factor: np.ndarray) -> bool:
    """Extend the factor to the last of `members`. False if the kernel would then be indefinite."""
    size, person = len(members) - 1, members[-1]
    column = np.empty(size)
    for place in range(size):
        column[place] = kernel[person, members[place]] + shift
    _solve_lower(factor, column)
    pivot = kernel[person, person] + shift + _RIDGE * shift - _dot(column, column)
    if pivot < _RIDGE * shift / 2:
        return False
    for place in range(size):
        factor[place, size] = column[place]
    factor[size, size] = np.sqrt(pivot)
    return True


@fast_kernel
def _remove(factor: np.ndarray, members: np.ndarray, size: int, gone: int, slope: np.ndarray, ones: np.ndarray) -> None:
    """Delete a member's column and restore the triangle by rotations, which the two solved vectors follow."""
    for place in range(gone + 1):
        row = factor[place, gone:size]
        for column in range(len(row) - 1):
            row[column] = row[column + 1]
    for place in range(gone, size - 1):
        members[place] = members[place + 1]
        top, bottom = factor[place, place : size - 1], factor[place + 1, place:size]
        scale = 1 / np.sqrt(top[0] ** 2 + bottom[1] ** 2)
        cosine, sine = top[0] * scale, bottom[1] * scale
        for column in range(len(top)):
            a, b = top[column], bottom[column + 1]
            top[column], bottom[column] = cosine * a + sine * b, cosine * b - sine * a
        for vector in (slope, ones):
            a, b = vector[place], vector[place + 1]
            vector[place], vector[place + 1] = cosine * a + sine * b, cosine * b - sine * a


@fast_kernel
def _solve_lower(factor: np.ndarray, vector: np.ndarray) -> None:
    """Solve `factor.T @ x = vector` in place."""
    size = len(vector)
    for place in range(size):
        vector[place] /= factor[place, place]
        _subtract(vector[place + 1 :], vector[place], factor[place, place + 1 : size])


@fast_kernel
def _subtract(target: np.ndarray, scale: float, source: np.ndarray) -> None:
    for place in range(len(target)):
        target[place] -= scale * source[place]


@fast_kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total
