from bidsclf.settings.base import Section


class StudySettings(Section):
    """Study settings."""
