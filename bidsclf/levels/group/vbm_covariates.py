"""The covariates of a cohort's VBM, and what the reader must know about them."""

import numpy as np

from bidsclf.learning.vbm import two_sample_design
from bidsclf.levels.cohort.cohort import Cohort, Features
from bidsclf.settings import Settings

_WORRYING_OVERLAP = 0.5  # the share of the group labels' variance that the covariates explain


def requested_covariates(cohort: Cohort, settings: Settings) -> Features:
    """Every column asked for, usable or not: an empty or constant one changes no t."""
    columns: dict[str, np.ndarray] = {name: cohort.demographic(name) for name in settings.vbm_covariates}
    columns |= dict(zip(cohort.covariates.names, cohort.covariates.values.T, strict=True))
    return Features(tuple(columns), np.array(list(columns.values()), float).reshape(len(columns), len(cohort)).T)


def varying(covariates: Features) -> dict[str, np.ndarray]:
    """The columns that take part in the model."""
    columns = zip(covariates.names, covariates.values.T, strict=True)
    return {name: values for name, values in columns if len(np.unique(values[~np.isnan(values)])) > 1}


def covariate_worries(cohort: Cohort, covariates: Features) -> list[str]:
    used, worries = varying(covariates), []
    for name, values in zip(covariates.names, covariates.values.T, strict=True):
        n_missing = int(np.isnan(values).sum())
        if n_missing == len(values):
            worries.append(f"VBM is not adjusted for {name}, which is missing for everyone.")
        elif name not in used:
            worries.append(f"VBM is not adjusted for {name}, which is constant in this cohort.")
        elif n_missing:
            worries.append(
                f"The VBM covariate {name} is missing for {n_missing} of {len(values)} people. They were given the "
                "others' mean, so its effect is not removed from them."
            )
    return worries + _overlap_worries(cohort.labels == 1, used)


def _overlap_worries(is_positive: np.ndarray, used: dict[str, np.ndarray]) -> list[str]:
    if not used:
        return []
    design = two_sample_design(is_positive, np.column_stack(list(used.values())))
    if design.share_explained < _WORRYING_OVERLAP:
        return []
    alone = {name: two_sample_design(is_positive, values[:, None]).share_explained for name, values in used.items()}
    culprits = ", ".join(name for name, share in alone.items() if share >= max(alone.values()) / 2)
    remedy = "To see the unadjusted difference, leave it out of --vbm-covariates and --covariates."
    if not design.effect.any():
        return [
            f"A VBM covariate ({culprits}) determines the groups exactly. It was kept, so no group difference is left "
            f"to test and every t is 0. {remedy}"
        ]
    return [
        f"A VBM covariate ({culprits}) nearly equals the contrast: the covariates explain {design.share_explained:.0%} "
        f"of who is in which group. It was kept, so VBM tests only the difference that it does not explain, with "
        f"standard errors {(1 - design.share_explained) ** -0.5:.1f} times as large. Finding little here does not "
        f"mean that the groups' grey matter is alike. {remedy}"
    ]
