"""Maps that the reader can click through, in three planes, with no library and no network."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.reports.blocks import Html
from bidsclf.reports.brain import backdrop, colour_scale
from bidsclf.reports.cluster_table import Anatomy
from bidsclf.reports.page import render_template

# Every point is a voxel of our own maps, so their values show unchanged.
_GRID = Grid((103, 125, 103), np.array([[1.5, 0, 0, -76.5], [0, 1.5, 0, -109.5], [0, 0, 1.5, -72], [0, 0, 0, 1]]))
_STEPS = 127
_GREY_LEVELS = 32


@dataclass(frozen=True, eq=False)
class Layer:
    """A map to offer. Voxels that are zero are not coloured, and cost the page almost nothing."""

    title: str
    unit: str
    volume: Volume
    is_signed: bool = True


def map_viewer(layers: Sequence[Layer], anatomy: Anatomy) -> Html:
    """One viewer for all layers, which lie on the grid of `anatomy`; a page holds at most one."""
    greys = np.rint(backdrop(_GRID) * (_GREY_LEVELS - 1)) * (255 / (_GREY_LEVELS - 1))
    labels = resample(layers[0].volume.like(anatomy.labels), _GRID, nearest=True).data
    details = {
        "shape": _GRID.shape,
        "origin": _GRID.affine[:3, 3].tolist(),
        "spacing": float(_GRID.spacing[0]),
        "steps": _STEPS,
        "regions": anatomy.names,
    }
    return Html(
        render_template(
            "map_viewer.html",
            details=details,
            backdrop=_packed(greys, "u1"),
            labels=_packed(labels, "<u2"),
            layers=[_quantised(layer) for layer in layers],
        )
    )


def _quantised(layer: Layer) -> dict[str, object]:
    values = resample(layer.volume, _GRID, nearest=True).data
    largest = float(np.abs(values).max()) or 1.0
    codes = np.arange(-_STEPS, _STEPS + 1) / _STEPS
    colours = colour_scale(layer.is_signed)((codes + 1) / 2 if layer.is_signed else codes.clip(0), bytes=True)
    return {
        "title": layer.title,
        "unit": layer.unit,
        "largest": largest,
        "is_signed": layer.is_signed,
        "peak": int(np.abs(values).argmax()),
        "colours": _packed(colours, "u1"),
        "voxels": _packed(np.rint(values / largest * _STEPS), "i1"),
    }


def _packed(values: np.ndarray, dtype: str) -> bytes:
    return gzip.compress(values.astype(dtype).tobytes(), 6, mtime=0)
