from bidsclf.settings.base import Section


class PredictionSettings(Section):
    """Prediction settings."""
