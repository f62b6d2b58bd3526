"""Maps and regions drawn on the template's brain. The left of the brain is on the left."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure as Canvas

from bidsclf.imaging.regions import Atlas
from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.reports.colours import GREY, INK, NEGATIVE_COLOUR, ORANGE, POSITIVE_COLOUR, SKY
from bidsclf.reports.figures import new_figure
from bidsclf.templates.bundled import load_template

BRAIN_BOX = Grid((153, 187, 155), np.array([[1.0, 0, 0, -76], [0, 1, 0, -110], [0, 0, 1, -72], [0, 0, 0, 1]]))

_ROWS, _COLUMNS = 2, 5
_LEAST_GAP_MM = 5


def colour_scale(is_signed: bool) -> Colormap:
    """Blue below zero and red above, or one ordered scale; both read the same with colour blindness."""
    if not is_signed:
        return colormaps["viridis_r"]
    colours = ["#032b56", NEGATIVE_COLOUR, SKY, "#f4f4f4", ORANGE, POSITIVE_COLOUR, "#6b1600"]
    return LinearSegmentedColormap.from_list("signed", colours)


@cache
def backdrop(grid: Grid) -> np.ndarray:
    """The template's brain on `grid`, from 0 (dark) to 1 (the page's white), pale enough to carry colours."""
    template = load_template()
    inside = template.brain_mask.data
    brightness = np.clip(template.t1w.data / np.percentile(template.t1w.data[inside], 99), 0, 1)
    return 1 - resample(template.t1w.like(np.where(inside, 0.7 - 0.64 * brightness, 0)), grid).data


def draw_regions(atlas: Atlas, values: Mapping[int, float], label: str, signed: bool = True) -> Canvas:
    """Colour each region by its entry of `values`, on slices chosen to show as many of them as possible."""
    labels = resample(atlas.labels, BRAIN_BOX, nearest=True).data
    colours = np.zeros(max([int(labels.max()), *values]) + 1, np.float32)
    colours[list(values)] = list(values.values())
    areas = np.array([np.bincount(plane.ravel(), minlength=len(colours)) for plane in labels.T]).T
    return _draw_mosaic(colours[labels], _telling_levels(areas[list(values)]), label, signed)


def draw_slices(volume: Volume, label: str, signed: bool = True) -> Canvas:
    """The voxels that are not zero, on the axial slices that hold most of them."""
    overlay = resample(volume, BRAIN_BOX, nearest=True).data
    return _draw_mosaic(overlay, _telling_levels(np.square(overlay).sum(axis=(0, 1))[np.newaxis]), label, signed)


def draw_glass_brain(volume: Volume, label: str) -> Canvas:
    """The strongest value along each line of sight, from the left, behind, the right and above."""
    # Two seconds to import, so only a study with something to show pays for it.
    from nibabel.nifti1 import Nifti1Image
    from nilearn.plotting import plot_glass_brain

    canvas, (axes,) = new_figure(1.9)
    canvas.set_layout_engine("none")
    axes.set_position((0, 0, 0.87, 1))
    limits = _limits(volume.data, is_signed=True)
    image = Nifti1Image(volume.data.astype(np.float32), volume.affine)
    view: dict[str, Any] = {"display_mode": "lyrz", "plot_abs": False, "colorbar": False, "threshold": 1e-12}
    plot_glass_brain(image, axes=axes, cmap=colour_scale(True), vmin=limits.vmin, vmax=limits.vmax, **view)
    _add_colour_bar(canvas, limits, colour_scale(True), label)
    return canvas


def _limits(values: np.ndarray, is_signed: bool) -> Normalize:
    largest = float(np.abs(values).max()) or 1.0
    return Normalize(-largest if is_signed else 0, largest)


def _telling_levels(amounts: np.ndarray) -> list[int]:
    """Slices that between them show every part; `amounts` is how much of each part (row) each slice holds."""
    shares = amounts / np.maximum(amounts.max(axis=1, keepdims=True), 1e-30)
    unseen = np.ones(len(shares))
    heights = np.arange(shares.shape[1])
    nearness_to_middle = 1e-6 * np.minimum(heights, heights[::-1]) / len(heights)
    is_free = np.ones(len(heights), bool)
    levels = []
    for _ in range(_ROWS * _COLUMNS):
        level = int(np.argmax(np.where(is_free, unseen @ shares + nearness_to_middle, -1)))
        levels.append(level)
        unseen *= 1 - 0.5 * shares[:, level]
        is_free &= np.abs(heights - level) > _LEAST_GAP_MM
    return sorted(levels)


def _draw_mosaic(overlay: np.ndarray, levels: list[int], label: str, is_signed: bool) -> Canvas:
    """All slices as one picture, which draws many times faster than an axes for each."""

    def tiled(voxels: np.ndarray) -> np.ndarray:
        planes = voxels[:, ::-1, levels].T.reshape(_ROWS, _COLUMNS, *voxels.shape[1::-1])
        return np.block([list(row) for row in planes])

    values, limits, scale = tiled(overlay), _limits(overlay, is_signed), colour_scale(is_signed)
    picture = np.where((values != 0)[..., None], scale(limits(values))[..., :3], tiled(backdrop(BRAIN_BOX))[..., None])
    canvas, (axes,) = new_figure(3.15)
    canvas.set_layout_engine("none")
    axes.set_position((0, 0, 0.87, 1))
    axes.imshow((255 * picture.clip(0, 1)).astype(np.uint8), interpolation="none")
    axes.set_axis_off()
    width, height = BRAIN_BOX.shape[:2]
    for place, level in enumerate(levels):
        left, top = place % _COLUMNS * width, place // _COLUMNS * height
        axes.text(left + 2, top + 12, f"z = {level + BRAIN_BOX.affine[2, 3]:.0f}", fontsize=6.5, color=INK)
    for side, x in (("L", 4), ("R", width - 12)):
        axes.text(x, height - 12, side, fontsize=7, color=GREY, fontweight="bold")
    _add_colour_bar(canvas, limits, scale, label)
    return canvas


def _add_colour_bar(canvas: Canvas, limits: Normalize, scale: Colormap, label: str) -> None:
    bar = canvas.colorbar(ScalarMappable(limits, scale), cax=canvas.add_axes((0.88, 0.15, 0.013, 0.7)), label=label)
    bar.outline.set_visible(False)
