"""From a bias-corrected image to the share of each voxel that is grey matter, white matter and CSF."""

import numpy as np

from bidsclf.imaging.intensity import Levels
from bidsclf.imaging.priors import Priors
from bidsclf.imaging.volume import Volume

# Values this close to a pure tissue's are that tissue with noise. It is the same on both sides of each boundary,
# so boundaries stay where they are.
_DEAD_ZONE = 0.1
_MIN_CONTRAST = 0.03


def tissue_scale(corrected: Volume, levels: Levels) -> Volume:
    """The image with CSF at 0, grey matter at 1 and white matter at 2, whatever the sequence's contrast."""
    above = corrected.data - np.float32(levels.gm)
    darker, brighter = (np.float32(max(gap, _MIN_CONTRAST)) for gap in (levels.gm - levels.csf, 1 - levels.gm))
    above /= np.where(above < 0, darker, brighter)
    above += 1
    return corrected.like(np.clip(above, 0, 4, out=above))


def tissue_fractions(
    tissue: np.ndarray, brain: np.ndarray, priors: Priors, levels: Levels
) -> tuple[np.ndarray, np.ndarray]:
    """Grey and white fractions of voxels on the tissue scale, of which the share `brain` is brain."""
    solid = _ramp(tissue, _DEAD_ZONE, 1 - _DEAD_ZONE) * brain
    white = _ramp(tissue, 1 + _DEAD_ZONE, 2 - _DEAD_ZONE) * brain * (1 - priors.nuclei)
    grey = solid - white
    # What looks grey where none can be is white matter mixed with CSF beside a ventricle, and else a lesion.
    misplaced = grey * (1 - priors.grey_zone)
    white_share = np.clip((levels.gm - levels.csf) / max(1 - levels.csf, _MIN_CONTRAST), 0, 1)
    near_csf = _ramp(1 - priors.gm - priors.wm, 0.03, 0.15)
    return grey - misplaced, white + misplaced * (1 - near_csf * np.float32(1 - white_share))


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.clip((values - np.float32(low)) / np.float32(high - low), 0, 1)
