"""Applying a saved model."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from bidsclf.settings.base import Flag, Section


class PredictionSettings(Section):
    """Predict level."""

    model: Annotated[Path | None, Flag("PATH")] = None
    """The saved model to apply: a folder under `group/<study>/models/`."""

    prevalence: Annotated[float, Field(gt=0, lt=1), Flag("SHARE")] = 0.5
    """The share of the positive group among the people scored, between 0 and 1. Probabilities are given for it."""
