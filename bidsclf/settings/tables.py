from bidsclf.settings.base import Section


class TableSettings(Section):
    """Table settings."""
