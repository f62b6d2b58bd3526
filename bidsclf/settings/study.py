"""What a study compares, how it is validated, and the regional multi-kernel model."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from bidsclf.settings.base import Flag, Section

Analysis = Literal["multikernel", "vbm", "rfe", "conversion"]


class StudySettings(Section):
    """Group level: the study, its validation and the multi-kernel SVM."""

    contrast: Annotated[tuple[str, ...], Flag("POSITIVE:NEGATIVE")] = ()
    """Groups to tell apart, as POSITIVE:NEGATIVE. Default: AD:CN and MCI:CN, where those groups are present."""

    analysis: tuple[Analysis, ...] = ()
    """Analyses to run. Default: each one that the data allow."""

    folds: int = Field(10, ge=2, le=1000)
    """Folds of the cross-validation."""

    repeats: int = Field(10, ge=1, le=1000)
    """Times the cross-validation is repeated with new folds."""

    permutations: int = Field(0, ge=0, le=100_000)
    """Times the whole nested procedure is rerun on shuffled labels, for a p value of the headline AUC."""

    inner_folds: int = Field(5, ge=2, le=100)
    """Folds of the search for kernel weights inside each training set."""

    weight_step: float = Field(0.1, ge=0.01, le=1)
    """Step of the grid of kernel weights."""

    weight_selection: Literal["smooth", "accuracy", "equal"] = "smooth"
    """Kernel weights: nearest to equal among those alike on a smooth score, best by accuracy, or simply equal."""

    regional_c: float = Field(1.0, gt=0, le=1e6)
    """The SVM's cost C in the regional and table models."""

    scale_kernels: bool = True
    """Scale each modality's kernel to a mean diagonal of 1, so that a few features can compete with many."""

    balance_classes: bool = True
    """Weight the two groups equally in every SVM, whatever their sizes."""

    top_regions: int = Field(11, ge=1, le=100)
    """Features of each modality that the report lists and draws."""

    @field_validator("contrast")
    @classmethod
    def _two_groups_each(cls, contrasts: tuple[str, ...]) -> tuple[str, ...]:
        for contrast in contrasts:
            groups = [group.strip() for group in contrast.split(":")]
            if len(groups) != 2 or not all(groups) or groups[0] == groups[1]:
                raise ValueError(f"{contrast!r} must name two different groups as POSITIVE:NEGATIVE, such as AD:CN")
        return tuple(dict.fromkeys(contrasts))

    @field_validator("weight_step")
    @classmethod
    def _divides_one(cls, step: float) -> float:
        if abs(round(1 / step) * step - 1) > 1e-3:
            raise ValueError(f"{step} does not divide 1; try 0.05, 0.1, 0.2 or 0.25")
        return step
