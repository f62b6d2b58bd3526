"""How much each frame of a dynamic PET counts in its average."""

from collections.abc import Sequence

import numpy as np

from bidsclf.dataset.pet_scans import PetScan
from bidsclf.errors import DataError

TIMING_KEYS = ("FrameTimesStart", "FrameDuration", "InjectionStart", "ImageDecayCorrected", "TracerRadionuclide")
_HALF_LIFE_SECONDS = {"18": 6586.2, "11": 1221.8, "15": 122.2}
_LEAST_COVERAGE = 0.5


def frame_weights(scan: PetScan, frames: int, window_minutes: Sequence[float]) -> tuple[np.ndarray, float]:
    """Each frame's share of the seconds that fall in the window after injection, and the minutes that they cover."""
    starts = _seconds(scan, "FrameTimesStart", frames) - _seconds(scan, "InjectionStart", 1)
    durations = _seconds(scan, "FrameDuration", frames)
    opens, closes = np.array(window_minutes) * 60
    inside = np.maximum(np.minimum(starts + durations, closes) - np.maximum(starts, opens), 0)
    if inside.sum() < _LEAST_COVERAGE * (closes - opens):
        raise DataError(
            f"Cannot use {scan.image.path}: its frames run from {starts.min() / 60:.4g} to "
            f"{(starts + durations).max() / 60:.4g} minutes after injection and cover less than half of the window "
            f"of {opens / 60:g} to {closes / 60:g}. Set --pet-window START END, or correct FrameTimesStart, "
            "FrameDuration and InjectionStart (seconds from TimeZero) in its sidecar."
        )
    return inside / inside.sum() * _decay_factors(scan, starts + durations / 2 - opens), float(inside.sum() / 60)


def _seconds(scan: PetScan, key: str, count: int) -> np.ndarray:
    try:
        values = np.array(scan.metadata.get(key), float).ravel()
    except (TypeError, ValueError, OverflowError):
        values = np.array([np.nan])
    if values.size != count or not (np.abs(values) < 1e7).all():
        expected = f"{count} numbers of seconds, one for each frame" if count > 1 else "a number of seconds"
        raise DataError(
            f"Cannot use {scan.image.path}: a scan of several frames needs {key} in its JSON sidecar, as {expected}. "
            "Add it, or average the frames into one image."
        )
    return values


def _decay_factors(scan: PetScan, seconds: np.ndarray) -> np.ndarray | float:
    if str(scan.metadata.get("ImageDecayCorrected")).casefold() != "false":
        return 1.0
    mass = "".join(filter(str.isdigit, str(scan.metadata.get("TracerRadionuclide", "F18"))))
    if mass not in _HALF_LIFE_SECONDS:
        raise DataError(
            f"Cannot use {scan.image.path}: it is not corrected for decay, and its TracerRadionuclide is not F18, C11 "
            "or O15. Correct the frames for decay first."
        )
    return 2 ** np.clip(seconds / _HALF_LIFE_SECONDS[mass], -100, 100)
