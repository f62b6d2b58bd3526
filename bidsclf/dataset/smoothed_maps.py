"""Smoothed grey-matter maps, cached as one plain array per map and width.

A file's name holds a checksum of the map it came from, so a changed map is smoothed again and no other is. Files are
written atomically under a lock per map, so studies may share the cache and may be killed.
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bidsclf.dataset.atomic import atomic_path, locked, remove_partial_files, writing
from bidsclf.dataset.images import read_header, read_image
from bidsclf.dataset.records import file_digest
from bidsclf.errors import DataError
from bidsclf.formats import FORMAT_VERSION
from bidsclf.imaging.filters import smooth_mm
from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Grid, Volume
from bidsclf.runtime.parallel import Workers
from bidsclf.templates.bundled import load_template

_MARGIN_MM = 5
_VOXELS_PER_BLOCK = 32768
_MOST_VOXELS = 8_000_000


@dataclass(frozen=True, eq=False)
class SmoothedMaps:
    """Some people's maps at one width. Each file holds the voxels of the field, in C order."""

    files: tuple[Path, ...]
    n_voxels: int

    @property
    def blocks(self) -> list[slice]:
        starts = range(0, self.n_voxels, _VOXELS_PER_BLOCK)
        return [slice(start, min(start + _VOXELS_PER_BLOCK, self.n_voxels)) for start in starts]

    def read(self, voxels: slice) -> np.ndarray:
        """(voxels, people), float32."""
        block = np.empty((voxels.stop - voxels.start, len(self.files)), np.float32)
        for first in range(0, len(self.files), 16):  # a cache line of the block at a time
            people = [_open(file)[voxels] for file in self.files[first : first + 16]]
            block[:, first : first + 16] = np.array(people).T
        return block

    def write_stack(self, path: Path) -> None:
        """Write everyone as one (voxels, people) `.npy` file, for memory-mapping."""
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": (self.n_voxels, len(self.files))}
        with atomic_path(path) as unfinished, unfinished.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            for voxels in self.blocks:
                file.write(self.read(voxels).data)


def brain_field(a_map: Path) -> Volume:
    """The voxels of a map's grid that lie in or near the template's brain. No one's data shapes it."""
    depth = load_template().depth
    field = resample(depth.like(depth.data > -_MARGIN_MM), read_header(a_map).grid, nearest=True)
    n_voxels = np.count_nonzero(field.data)
    if not n_voxels:
        raise DataError(f"{a_map} does not overlap the brain in MNI space. Give maps that were warped to a template.")
    if n_voxels > _MOST_VOXELS:
        raise DataError(
            f"{a_map} has {n_voxels:,} brain voxels, over the limit of {_MOST_VOXELS:,}. Use larger voxels."
        )
    return field


def on_field(field: Volume, values: np.ndarray, outside: float = 0) -> Volume:
    """The volume that has `values` at the field's voxels."""
    data = np.full(field.data.shape, outside, values.dtype)
    data[field.data] = values
    return field.like(data)


def read_map(path: Path, grid: Grid) -> Volume:
    """A grey-matter map that must lie on `grid`."""
    volume = read_image(path)
    if volume.data.shape != grid.shape or not np.allclose(volume.affine, grid.affine, atol=1e-3):
        raise DataError(f"{path} is not on the grid of the model's other maps. Make all maps in the same way.")
    return volume


def smooth_maps(
    maps: Sequence[Path], field: Volume, widths: Sequence[float], output_dir: Path, workers: Workers
) -> dict[float, SmoothedMaps]:
    """The maps at each FWHM, smoothing only those that the cache lacks."""
    recipe = hashlib.sha256(np.packbits(field.data).tobytes() + field.affine.round(3).tobytes()).digest()
    cache_one = partial(_cache_map, field=field, recipe=recipe, widths=widths, output_dir=output_dir)
    files = workers.map(cache_one, maps, "Smoothed maps", threads=True)
    n_voxels = int(np.count_nonzero(field.data))
    return {width: SmoothedMaps(tuple(each[width] for each in files), n_voxels) for width in widths}


def _cache_map(
    path: Path, field: Volume, recipe: bytes, widths: Sequence[float], output_dir: Path
) -> dict[float, Path]:
    version = hashlib.sha256(recipe + file_digest(path).encode()).hexdigest()[:24]
    place = path.relative_to(output_dir) if path.is_relative_to(output_dir) else path
    folder = output_dir / "cache" / f"smoothed-v{FORMAT_VERSION}" / hashlib.sha256(os.fsencode(place)).hexdigest()[:24]
    files = {width: folder / f"{version}_fwhm-{width:g}.npy" for width in widths}
    n_voxels = int(np.count_nonzero(field.data))
    if all(_is_whole(file, n_voxels) for file in files.values()):
        return files
    with locked(folder), writing(folder):
        remove_partial_files(folder)
        for outdated in set(folder.glob("*.npy")) - set(folder.glob(f"{version}_*")):
            outdated.unlink()
        volume = read_map(path, field.grid)
        volume = volume.like(np.ascontiguousarray(volume.data))
        for width, file in files.items():
            if not _is_whole(file, n_voxels):
                with atomic_path(file) as unfinished:
                    np.save(unfinished, smooth_mm(volume, width).data[field.data])
    return files


def _open(file: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(file, "r")
    except (OSError, ValueError) as error:
        raise DataError(
            f"The smoothed map {file} cannot be read ({error}). "
            "Its map or the cache changed while the study ran: run the same command again."
        ) from error


def _is_whole(file: Path, n_voxels: int) -> bool:
    try:
        values = _open(file)
    except DataError:
        return False
    return values.shape == (n_voxels,) and values.dtype == np.float32
