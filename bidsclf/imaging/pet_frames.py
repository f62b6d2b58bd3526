"""From the frames of a dynamic PET to one static image."""

from collections.abc import Iterable

import numpy as np
from nibabel.affines import apply_affine

from bidsclf.imaging.affine import register_rigid
from bidsclf.imaging.filters import smooth_mm
from bidsclf.imaging.pet_registration import clipped_to_brain_level
from bidsclf.imaging.resample import blurred_for, resample
from bidsclf.imaging.volume import Volume

_DENOISING_FWHM_MM = 6.0
# A frame that seems to have moved less is left as it is: interpolating would blur it and mend nothing.
_NEGLIGIBLE_MM = 0.3
# Less than this is too little to register. Quality control fails such a scan for its field of view.
_THINNEST_MM, _LEAST_HEAD_MM3 = 40.0, 5e4


def average_frames(frames: Iterable[Volume], weights: np.ndarray, realign: bool) -> tuple[Volume, float | None]:
    """The weighted sum of `frames` in the pose of the first, and, if realigned, how many mm the head moved."""
    frames = iter(frames)
    first = next(frames)
    total, seen = np.ascontiguousarray(first.data * np.float32(weights[0])), np.full(first.data.shape, weights[0], "f")
    is_thick = (first.grid.spacing * first.data.shape).min() >= _THINNEST_MM
    follower = _Follower(first) if realign and is_thick else None
    for frame, weight in zip(frames, weights[1:].astype(np.float32), strict=True):
        inside: np.ndarray | float = 1.0
        if follower and follower.follow(frame) > _NEGLIGIBLE_MM:
            inside = resample(frame.like(np.ones_like(seen)), first.grid, follower.pose).data
            frame = resample(frame, first.grid, follower.pose)
        total += weight * frame.data
        seen += weight * inside
    # Where the head carried a frame out of view, the other frames speak for it.
    return first.like(total * (np.float32(weights.sum()) / seen)), follower.farthest_mm if follower else None


class _Follower:
    """Tracks the head from frame to frame; `pose` takes points of the first frame to those of the latest."""

    def __init__(self, first: Volume) -> None:
        self._first = _denoised(first)
        head = smooth_mm(clipped_to_brain_level(self._first), 12.0).data > 0.2
        # The scanner's edge stays still while the head moves, so it must not count.
        rims = np.minimum(np.ceil(8 / self._first.grid.spacing).astype(int), np.array(head.shape) // 4)
        inner = np.zeros_like(head)
        inner[tuple(slice(rim, size - rim) for rim, size in zip(rims, head.shape, strict=True))] = True
        has_head = np.count_nonzero(head & inner) * self._first.grid.voxel_mm3 > _LEAST_HEAD_MM3
        self._mask = self._first.like(head & inner if has_head else inner)
        self._points = self._mask.grid.points(self._mask.data)[::50]
        self.pose = np.eye(4)
        self.farthest_mm = 0.0

    def follow(self, frame: Volume) -> float:
        """Update the pose, and give the mean distance of the head from where it first was."""
        self.pose = register_rigid(self._first, _denoised(frame), self._mask, self.pose)
        moved = float(np.linalg.norm(apply_affine(self.pose, self._points) - self._points, axis=1).mean())
        self.farthest_mm = max(self.farthest_mm, moved)
        return moved


def _denoised(frame: Volume) -> Volume:
    return smooth_mm(blurred_for(frame.like(frame.data / np.abs(frame.data).max()), 4.0), _DENOISING_FWHM_MM)
