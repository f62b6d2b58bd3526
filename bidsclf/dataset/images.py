"""Reading and writing NIfTI images.

nibabel interprets headers. Voxels go through ISA-L, which is several times faster than zlib, and a slab at a time, so
that a file cannot claim more memory than the voxels it really holds.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from isal import igzip, isal_zlib
from nibabel.nifti1 import Nifti1Header

from bidsclf.dataset.atomic import atomic_path
from bidsclf.dataset.headers import Header, UnfitImageError, parse_header
from bidsclf.dataset.inputs import open_input
from bidsclf.errors import DataError
from bidsclf.imaging.volume import Grid, Volume

IMAGE_EXTENSIONS = (".nii", ".nii.gz")
_SLAB_VOXELS = 1 << 19
_MAX_TRAILING_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_TRUNCATED = "it is truncated: it holds fewer voxels than its header says. Copy or download it again."


def read_header(path: Path) -> Header:
    """The grid and the number of frames, without reading any voxel."""
    with _opened(path) as (header, _):
        return header


def read_image(path: Path, *, allow_empty: bool = False) -> Volume:
    """A 3D image as float32, scaled as its header says. Voxels that are not finite become 0."""
    with _opened(path) as (header, stream):
        if header.frames > 1:
            raise UnfitImageError(f"it holds {header.frames} volumes where one is expected. Keep the one to be used.")
        volume = _read_frame(header, stream)
        _check_end(stream)
        if not allow_empty:
            _check_not_empty(volume)
    return volume


def read_labels(path: Path, *, allow_empty: bool = False) -> Volume:
    """A 3D image of whole, non-negative codes, in the smallest unsigned type that holds them."""
    image = read_image(path, allow_empty=allow_empty)
    codes = np.rint(image.data)
    if codes.min() < 0 or codes.max() > np.iinfo(np.uint16).max or np.abs(codes - image.data).max() > 0.01:
        raise DataError(
            f"Cannot use {path}: a label image must hold whole numbers from 0 to 65535. "
            "If it was resampled, do that again with nearest-neighbour interpolation."
        )
    return image.like(codes.astype(np.min_scalar_type(int(codes.max()))))


def read_frames(path: Path, indices: Iterable[int]) -> Iterator[Volume]:
    """The frames of a 4D image at increasing `indices`, one in memory at a time."""
    with _opened(path) as (header, stream):
        for index in indices:
            stream.seek(header.offset + index * header.frame_bytes)
            frame = _read_frame(header, stream)
            _check_not_empty(frame)
            yield frame
        stream.seek(header.offset + header.frames * header.frame_bytes)
        _check_end(stream)


def write_image(path: Path, volume: Volume, *, slope: float = 1.0, in_mni: bool = False) -> None:
    """Write a `.nii.gz` atomically, in the array's own type; readers multiply its values by `slope`.

    Booleans are stored as bytes and doubles as singles. The same volume always gives the same bytes.
    """
    dtype = np.dtype({"b": "uint8", "f": "float32"}.get(volume.data.dtype.kind, volume.data.dtype.name))
    voxels = np.asfortranarray(volume.data, dtype=dtype)
    header = _make_header(volume.grid, dtype, slope, "mni" if in_mni else "scanner")
    with (
        atomic_path(path) as temporary,
        temporary.open("wb") as file,
        igzip.IGzipFile(filename="", mode="wb", compresslevel=1, fileobj=file, mtime=0) as stream,
    ):
        header.write_to(stream)
        stream.write(voxels.T.data.cast("B"))


def write_compact_image(path: Path, volume: Volume, *, in_mni: bool = False) -> None:
    """Write finite values as scaled 16-bit integers: zero stays zero, and no value moves by 1/65,000 of the largest."""
    largest = max(float(volume.data.max()), -float(volume.data.min()))
    slope = np.float32(largest / np.iinfo(np.int16).max or 1.0)
    steps = volume.data / slope
    write_image(path, volume.like(np.rint(steps, out=steps).astype(np.int16)), slope=float(slope), in_mni=in_mni)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Header, BinaryIO]]:
    """The header, and a stream at the first voxel. Every fault met inside becomes an error that names the file."""
    with open_input(path) as file, np.errstate(all="ignore"):
        try:
            magic = file.read(len(_GZIP_MAGIC))
            if not magic:
                raise UnfitImageError("the file is empty (0 bytes). Copy or download it again.")
            file.seek(0)
            stream = cast(BinaryIO, igzip.IGzipFile(fileobj=file)) if magic == _GZIP_MAGIC else file
            header = parse_header(stream)
            stream.seek(header.offset)
            yield header, stream
        except UnfitImageError as fault:
            raise DataError(f"Cannot use {path}: {fault}") from None
        except EOFError:
            raise DataError(f"Cannot use {path}: {_TRUNCATED}") from None
        except (OSError, isal_zlib.error) as fault:  # type: ignore[misc]
            raise DataError(f"Cannot use {path}: it is damaged ({fault}). Copy or download it again.") from None
        except MemoryError:
            raise DataError(f"Cannot use {path}: it is too large for the memory granted to this job.") from None


def _read_frame(header: Header, stream: BinaryIO) -> Volume:
    values = np.zeros(math.prod(header.grid.shape), np.float32)
    for start in range(0, values.size, _SLAB_VOXELS):
        slab = values[start : start + _SLAB_VOXELS]
        block = stream.read(slab.size * header.dtype.itemsize)
        if len(block) < slab.size * header.dtype.itemsize:
            raise UnfitImageError(_TRUNCATED)
        stored = np.frombuffer(block, header.dtype)
        # A page of zeros that is never written takes no memory, which keeps a compression bomb small.
        if header.intercept or stored.any():
            slab[:] = stored if (header.slope, header.intercept) == (1, 0) else stored * header.slope + header.intercept
            slab[~np.isfinite(slab)] = 0
    return Volume(values.reshape(header.grid.shape, order="F"), header.grid.affine)


def _check_end(stream: BinaryIO) -> None:
    """Reaching the end also makes gzip verify its checksum."""
    if len(stream.read(_MAX_TRAILING_BYTES)) == _MAX_TRAILING_BYTES:
        raise UnfitImageError("it holds far more data than its header describes. Convert or download it again.")


def _check_not_empty(volume: Volume) -> None:
    lowest = volume.data.min()
    if lowest == volume.data.max():
        raise UnfitImageError(f"the image is empty: every voxel is {lowest:g} or not a number. Check its conversion.")


def _make_header(grid: Grid, dtype: np.dtype, slope: float, space: str) -> Nifti1Header:
    header = Nifti1Header()
    header.set_data_dtype(dtype)
    header.set_data_shape(grid.shape)
    header.set_qform(grid.affine, space)
    header.set_sform(grid.affine, space)
    header.set_xyzt_units("mm", "sec")
    header.set_slope_inter(slope, 0.0)
    return header
