"""Every choice a user can make, as one typed, frozen object."""

from bidsclf.settings.prediction import PredictionSettings
from bidsclf.settings.run import RunSettings
from bidsclf.settings.scans import ScanSettings
from bidsclf.settings.study import StudySettings
from bidsclf.settings.tables import TableSettings
from bidsclf.settings.voxels import VoxelSettings


class Settings(PredictionSettings, VoxelSettings, StudySettings, TableSettings, ScanSettings, RunSettings):
    """All sections, with their keys side by side."""
