"""What a session's label says about when it took place."""

import re
from functools import lru_cache

DAYS_PER_MONTH = 365.25 / 12
_BASELINE = {"bl", "baseline"}
_SCREENING = {"sc", "scmri", "screening"}


def label_months(label: str) -> float | None:
    """Months since baseline for labels such as `M024`, `m24`, `24m`, `month6` and `bl`."""
    label = label.casefold()
    if label in _BASELINE or label in _SCREENING:
        return 0.0
    match = re.fullmatch(r"m(?:onths?)?[ _]?([0-9]{1,4})|([0-9]{1,4})[ _]?m(?:onths?)?", label)
    return float(match[1] or match[2]) if match else None


def label_days(label: str) -> float | None:
    """Days since baseline for labels such as OASIS-3's `d0129`."""
    match = re.fullmatch(r"d([0-9]{1,5})", label.casefold())
    return float(match[1]) if match else None


def is_screening(label: str) -> bool:
    return label.casefold() in _SCREENING


@lru_cache(maxsize=1024)
def visit_key(label: str) -> str:
    """The same for every spelling of a visit: `M000` and `bl`, `M006` and `m06`, `01` and `1`."""
    if is_screening(label):
        return "sc"
    months = label_months(label)
    if months is not None:
        return f"m{months:g}"
    return re.sub(r"(?<![0-9])0+(?=[0-9])|\.0+$|[ _-]", "", label.casefold())


def natural_order(label: str) -> list[tuple[int, str]]:
    """A sort key that puts `visit2` before `visit10`."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split(r"([0-9]+)", visit_key(label))]
