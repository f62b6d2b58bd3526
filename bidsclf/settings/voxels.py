from bidsclf.settings.base import Section


class VoxelSettings(Section):
    """Voxel settings."""
