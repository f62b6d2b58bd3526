"""Montages of a person's brain, drawn with Pillow in a few hundredths of a second each.

The cuts are fixed in the template and carried to the person, so everyone's page shows the same anatomy in the same
place, upright, with the left on the left, however the scan was stored.
"""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bidsclf.imaging.crop import in_memory_order
from bidsclf.imaging.resample import resample
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid, Volume

Colour = tuple[int, int, int]

# Each cut is an axis and a template coordinate in millimetres.
_CUTS = (((2, -34), (2, -14), (2, 10), (2, 42)), ((1, -52), (1, -16), (0, -28), (0, 3)))
_CENTRE_MM = np.array([0.0, -17.0, 6.0])
_TILE = (176, 176)
_PIXEL_MM = 1.2
_ZOOM = 2


def sample(volume: Volume, transform: np.ndarray | Warp | None = None, nearest: bool = False) -> np.ndarray:
    """A montage of `volume`, to whose points `transform` takes those of the template."""
    volume = in_memory_order(volume)
    volume = volume.like(volume.data.astype(np.float32, copy=False))
    return np.block([[resample(volume, _tile(*cut), transform, nearest).data[0] for cut in row] for row in _CUTS])


def enlarged(values: np.ndarray, nearest: bool = False) -> Image.Image:
    """Values in 0..1, or bytes, as a grey picture of the montage's size."""
    levels = values if values.dtype == np.uint8 else (np.clip(values, 0, 1) * 255 + 0.5).astype(np.uint8)
    size = (_ZOOM * values.shape[1], _ZOOM * values.shape[0])
    return Image.fromarray(levels).resize(size, Image.Resampling.NEAREST if nearest else Image.Resampling.BILINEAR)


def coloured(grey: Image.Image, palette: np.ndarray) -> Image.Image:
    """`palette` has a row of red, green and blue for each of 256 levels."""
    picture = grey.copy()
    picture.putpalette(palette.astype(np.uint8).tobytes())
    return picture.convert("RGB")


def tint(picture: Image.Image, strength: np.ndarray, colour: Colour) -> None:
    picture.paste(colour, mask=enlarged(strength))


def outline(picture: Image.Image, fraction: np.ndarray, colour: Colour) -> None:
    """Draw the line along which `fraction` crosses one half."""
    inside = np.asarray(enlarged(fraction)) > 127
    edge = np.logical_or.reduce([inside != np.roll(inside, step, axis) for step in (-1, 1) for axis in (0, 1)])
    picture.paste(colour, mask=Image.fromarray(edge))


def finished(picture: Image.Image) -> bytes:
    """Label the cuts and encode as JPEG, keeping thin coloured lines sharp."""
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
    height, width = _ZOOM * _TILE[0], _ZOOM * _TILE[1]
    for row, cuts in enumerate(_CUTS):
        for column, (axis, position) in enumerate(cuts):
            left, top = column * width, row * height
            draw.text((left + 6, top + height - 22), f"{'xyz'[axis]} = {position}", "white", font)
            for x, side in zip((left + 6, left + width - 18), "LR" if axis else "PA", strict=True):
                draw.text((x, top + 4), side, "white", font)
    encoded = BytesIO()
    picture.save(encoded, "JPEG", quality=82, subsampling=0)
    return encoded.getvalue()


def _tile(axis: int, position: float) -> Grid:
    """One plane of the template, with its rows running down and its columns to the right."""
    across, up = (other for other in range(3) if other != axis)
    affine = np.zeros((4, 4))
    affine[axis, 0], affine[up, 1], affine[across, 2], affine[3, 3] = 1, -_PIXEL_MM, _PIXEL_MM, 1
    affine[:3, 3] = _CENTRE_MM - affine[:3, 1:3] @ (np.array(_TILE) - 1) / 2
    affine[axis, 3] = position
    return Grid((1, *_TILE), affine)
