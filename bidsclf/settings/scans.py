from bidsclf.settings.base import Section


class ScanSettings(Section):
    """Scan settings."""
