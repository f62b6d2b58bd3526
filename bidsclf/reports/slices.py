"""Montages of a person's brain, drawn with Pillow in a few hundredths of a second each.

The cuts are fixed in the template and carried to the person, so everyone's page shows the same anatomy in the same
place, upright, with the left on the left, however the scan was stored.
"""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import map_coordinates

from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Volume

Colour = tuple[int, int, int]

# Each cut is an axis and a template coordinate in millimetres.
_CUTS = (((2, -34), (2, -14), (2, 10), (2, 42)), ((1, -52), (1, -16), (0, -28), (0, 3)))
_CENTRE_MM = np.array([0.0, -17.0, 6.0])
_TILE = (176, 176)
_PIXEL_MM = 1.2
_ZOOM = 2


def cut_points() -> np.ndarray:
    """The template point behind each pixel of a montage: shape (3, height, width)."""
    return np.block([[_tile_points(axis, position) for axis, position in row] for row in _CUTS])


def carry(points: np.ndarray, transform: np.ndarray | Warp) -> np.ndarray:
    if not isinstance(transform, Warp):
        matrix = transform.astype(np.float32)
        return np.tensordot(matrix[:3, :3], points, 1) + matrix[:3, 3, None, None]
    voxels = carry(points, np.linalg.inv(transform.grid.affine) @ transform.before)
    shift = [map_coordinates(component, voxels, order=1, mode="nearest") for component in transform.displacement]
    return carry(voxels + shift, transform.after @ transform.grid.affine)


def sample(volume: Volume, points: np.ndarray, nearest: bool = False) -> np.ndarray:
    voxels = carry(points, np.linalg.inv(volume.affine))
    return map_coordinates(volume.data, voxels, np.float32, order=0 if nearest else 1)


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
    edge = (inside != np.roll(inside, 1, axis=0)) | (inside != np.roll(inside, 1, axis=1))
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


def _tile_points(axis: int, position: float) -> np.ndarray:
    across, up = (other for other in range(3) if other != axis)
    rows, columns = (np.indices(_TILE) - (np.array(_TILE)[:, None, None] - 1) / 2) * _PIXEL_MM
    points = np.full((3, *_TILE), position, np.float32)
    points[across], points[up] = _CENTRE_MM[across] + columns, _CENTRE_MM[up] - rows
    return points
