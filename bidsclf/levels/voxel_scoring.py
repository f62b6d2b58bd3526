"""A saved voxel-wise model, and its margin for a new person."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bidsclf.dataset.smoothed_maps import read_map
from bidsclf.imaging.filters import smooth_mm
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.learning.confounds import centred
from bidsclf.levels.cohort.scans import VisitScans


@dataclass(frozen=True, eq=False)
class VoxelModel:
    """A linear model on some voxels of a smoothed map. It holds no training person's own values."""

    grid: Grid
    fwhm: float
    """The smoothing that is added to a map."""
    template: Volume | None
    """The study template that a person's map is made through, if training used one."""
    voxels: np.ndarray
    """Flat indices into the grid."""
    weights: np.ndarray
    tiv_exponent: float
    intercept: float
    confound_centre: np.ndarray
    confound_effects: np.ndarray
    region_of_voxel: np.ndarray
    """A place in `region_names` for each voxel."""
    region_names: tuple[str, ...]
    region_baselines: np.ndarray
    """What each region adds to the margin of the average training person."""

    _ARRAYS = ("voxels", "weights", "confound_centre", "confound_effects", "region_of_voxel", "region_baselines")

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], details: dict[str, Any]) -> Self:
        return cls(
            grid=Grid(tuple(details["shape"]), arrays["affine"]),
            fwhm=details["fwhm"],
            template=Volume(arrays["template"], arrays["affine"]) if "template" in arrays else None,
            tiv_exponent=details["tiv_exponent"],
            intercept=details["intercept"],
            region_names=tuple(details["regions"]),
            **{name: arrays[name] for name in cls._ARRAYS},
        )

    def to_arrays(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        arrays = {"affine": self.grid.affine} | {name: getattr(self, name) for name in self._ARRAYS}
        if self.template:
            arrays["template"] = self.template.data
        details = {"shape": self.grid.shape, "fwhm": self.fwhm, "intercept": self.intercept}
        return arrays, details | {"tiv_exponent": self.tiv_exponent, "regions": self.region_names}

    def score(self, scans: VisitScans, tiv_factor: float, confounds: np.ndarray) -> tuple[float, dict[str, float]]:
        """The margin, and how far each region moves it from that of the average training person."""
        values = smooth_mm(self._map(scans), self.fwhm).data.ravel()[self.voxels]
        terms = values * self.weights * tiv_factor**self.tiv_exponent
        by_region = np.bincount(self.region_of_voxel, terms, len(self.region_names))
        confounding = centred(confounds, self.confound_centre) @ self.confound_effects
        contributions = dict(zip(self.region_names, (by_region - self.region_baselines).tolist(), strict=True))
        return float(by_region.sum() - confounding + self.intercept), contributions

    def _map(self, scans: VisitScans) -> Volume:
        if self.template and scans.t1w:
            from bidsclf.dataset.study_templates import read_brain
            from bidsclf.imaging.study_template import modulate_through

            return modulate_through(self.template, read_brain(scans.t1w.names))
        assert scans.gm_map
        return read_map(scans.gm_map, self.grid)
