"""A template made from a study's own brains, and modulated maps made through it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bidsclf.imaging.fields import invert
from bidsclf.imaging.normalization import brain_image_of_maps, modulate, refine_warp
from bidsclf.imaging.resample import resample
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume

Person = TypeVar("Person")

ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Brain:
    """A person's native tissue maps, and the warp from the standard template's points to theirs."""

    gm: Volume
    wm: Volume
    to_native: Warp


def build_study_template(
    people: Sequence[Person],
    load: Callable[[Person], Brain],
    map_in_order: Callable[[Callable[[Person], Any], Sequence[Person]], Iterable[Any]] = map,
    rounds: int = ROUNDS,
) -> Volume:
    """The mean brain on the standard grid, sharpened by `rounds` of registering everyone to the last mean.

    Memory does not grow with the number of people if `map_in_order` yields its results as they come.
    """
    grid = load(people[0]).to_native.grid
    mean = None
    for _ in range(rounds + 1):
        total = np.zeros((4, *grid.shape))
        for contribution in map_in_order(partial(_contribution, load, mean), people):
            total += contribution
        average = (total / len(people)).astype(np.float32)
        # Undoing the shift that the warps share keeps the template where the standard one is.
        mean = resample(Volume(average[0], grid.affine), grid, invert(Warp(average[1:], grid)))
    assert mean is not None
    return mean


def warp_through(study_template: Volume, brain: Brain) -> Warp:
    """The warp from the study template's points to the person's. It is made alike for people in and not in it."""
    mask = study_template.like(study_template.data > 0.01)
    moving = brain_image_of_maps(brain.gm, brain.wm)
    return refine_warp(study_template, moving, mask, brain.to_native)


def modulate_through(study_template: Volume, brain: Brain) -> Volume:
    return modulate(brain.gm, warp_through(study_template, brain))


def _contribution(load: Callable[[Person], Brain], mean: Volume | None, person: Person) -> np.ndarray:
    """The person's warped brain, then the three components of how far their warp has moved from the standard one."""
    brain = load(person)
    warp = brain.to_native if mean is None else warp_through(mean, brain)
    image = resample(brain_image_of_maps(brain.gm, brain.wm), warp.grid, warp).data
    return np.concatenate([image[np.newaxis], warp.displacement - brain.to_native.displacement])
