"""The group level: a cohort's features in, a validated study out."""

from bidsclf.levels.group.recipe import run

__all__ = ["run"]
