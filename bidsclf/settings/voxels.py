"""Voxel-based morphometry and the voxel-wise classifiers."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from bidsclf.settings.base import Flag, Section

Width = Annotated[float, Field(ge=0, le=30)]


class VoxelSettings(Section):
    """Group level: voxel-wise analyses."""

    gm_threshold: float = Field(0.1, ge=0, lt=1)
    """A voxel is analysed where the mean smoothed grey matter exceeds this."""

    vbm_fwhm: Annotated[tuple[Width, ...], Flag("MM")] = Field((6.0,), min_length=1, max_length=10)
    """Smoothing of the maps for VBM, as full width at half maximum; each width gets its own analysis."""

    vbm_covariates: tuple[Literal["age", "sex", "tiv"], ...] = ("age", "sex", "tiv")
    """Covariates of VBM, besides any that --covariates names."""

    vbm_alpha: float = Field(0.05, ge=0.0001, le=0.5)
    """The family-wise error rate of VBM, over both directions."""

    vbm_permutations: int = Field(1000, ge=100, le=100_000)
    """Permutations behind the corrected p map."""

    voxel_fwhm: Annotated[Width, Flag("MM")] = 6.0
    """Smoothing of the maps for the voxel-wise classifiers, as full width at half maximum."""

    voxel_c: float = Field(1.0, gt=0, le=1e6)
    """The voxel-wise SVM's cost C, in units of one over the mean squared length of the centred training maps."""

    rfe_voxels: int = Field(8000, ge=1)
    """Voxels that recursive elimination keeps for the reported models. A set no larger than this is halved."""

    rfe_step: float = Field(0.2, ge=0.01, le=0.9)
    """The share of the remaining voxels that each step of elimination drops."""

    prior_regions: Annotated[tuple[str, ...], Flag("REGION")] = ()
    """Regions of the prior voxel set, by index or part of a name. Default: hippocampal and entorhinal ones."""

    study_template: bool = False
    """Make the grey-matter maps through a template built from the study's own training people."""

    @field_validator("vbm_fwhm", "vbm_covariates")
    @classmethod
    def _once_each(cls, values: tuple) -> tuple:
        return tuple(dict.fromkeys(values))

    @model_validator(mode="after")
    def _alpha_is_reachable(self) -> Self:
        if self.vbm_alpha * self.vbm_permutations < 1:
            raise ValueError(
                f"vbm_alpha {self.vbm_alpha:g} needs vbm_permutations of at least {1 / self.vbm_alpha:.0f}"
            )
        return self
