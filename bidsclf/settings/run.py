from bidsclf.settings.base import Section


class RunSettings(Section):
    """Run settings."""
