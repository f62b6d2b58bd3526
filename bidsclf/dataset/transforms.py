"""Warps as ITK composite transforms in HDF5, which `antsApplyTransforms` reads."""

from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib

from bidsclf.errors import DataError
from bidsclf.imaging.transforms import Warp
from bidsclf.imaging.volume import Grid

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_AFFINE, _FIELD = "AffineTransform_float_3_3", "DisplacementFieldTransform_float_3_3"
# Rounding to this many steps a millimetre is far below the warp's accuracy, and lets the file shrink several-fold.
_STEPS_PER_MM = 128
_CHUNK = 1 << 18


def write_warp(path: Path, warp: Warp) -> None:
    with h5py.File(path, "w") as file:
        parts = file.create_group("TransformGroup")
        _add_part(parts, "CompositeTransform_float_3_3")
        # ITK applies the last part first.
        _add_affine(parts, warp.after)
        _add_field(parts, warp)
        _add_affine(parts, warp.before)


def read_warp(path: Path) -> Warp:
    """Read a file of `write_warp`."""
    try:
        with h5py.File(path, "r") as file:
            parts = [file[f"TransformGroup/{number}"] for number in range(1, len(file["TransformGroup"]))]
            at = [part["TransformType"][0].decode() for part in parts].index(_FIELD)
            return _read_affine(parts[:at]) @ _read_field(parts[at]) @ _read_affine(parts[at + 1 :])
    except (OSError, KeyError, ValueError) as error:
        raise DataError(f"{path} is not a readable warp ({error}). Run the participant level again.") from error


def _add_part(parts: h5py.Group, kind: str) -> h5py.Group:
    part = parts.create_group(str(len(parts)))
    part.create_dataset("TransformType", data=[kind], dtype=h5py.string_dtype("ascii"))
    return part


def _add_affine(parts: h5py.Group, matrix: np.ndarray) -> None:
    if np.array_equal(matrix, np.eye(4)):
        return
    lps = _RAS_TO_LPS @ matrix @ _RAS_TO_LPS
    part = _add_part(parts, _AFFINE)
    part["TransformFixedParameters"] = np.zeros(3)
    part["TransformParameters"] = np.concatenate([lps[:3, :3].ravel(), lps[:3, 3]]).astype(np.float32)


def _add_field(parts: h5py.Group, warp: Warp) -> None:
    lps, spacing = _RAS_TO_LPS @ warp.grid.affine, warp.grid.spacing
    part = _add_part(parts, _FIELD)
    part["TransformFixedParameters"] = np.concatenate(
        [warp.grid.shape, lps[:3, 3], spacing, (lps[:3, :3] / spacing).ravel()]
    )
    values = (warp.displacement.T.reshape(-1, 3) @ (lps[:3, :3].T * _STEPS_PER_MM).astype(np.float32)).ravel()
    np.rint(values, out=values)
    values /= _STEPS_PER_MM
    size = min(_CHUNK, values.size)
    stored = part.create_dataset(
        "TransformParameters", values.shape, "<f4", chunks=(size,), shuffle=True, compression=1
    )
    # ISA-L deflates several times faster than HDF5's own zlib, so the chunks go in ready-made.
    for start in range(0, values.size, size):
        shuffled = np.resize(values[start : start + size], size).view(np.uint8).reshape(-1, 4).T
        stored.id.write_direct_chunk((start,), isal_zlib.compress(shuffled.tobytes(), 1))


def _read_affine(parts: list[h5py.Group]) -> np.ndarray:
    if not parts:
        return np.eye(4)
    (part,) = parts
    values, lps = part["TransformParameters"][:], np.eye(4)
    lps[:3, :3], lps[:3, 3] = values[:9].reshape(3, 3), values[9:]
    return _RAS_TO_LPS @ lps @ _RAS_TO_LPS


def _read_field(part: h5py.Group) -> Warp:
    fixed, lps = part["TransformFixedParameters"][:], np.eye(4)
    shape = tuple(int(size) for size in fixed[:3])
    lps[:3, :3], lps[:3, 3] = fixed[9:].reshape(3, 3) * fixed[6:9], fixed[3:6]
    voxels = part["TransformParameters"][:].reshape(-1, 3) @ np.linalg.inv(lps[:3, :3]).T.astype(np.float32)
    return Warp(np.ascontiguousarray(voxels.reshape(*shape[::-1], 3).T), Grid(shape, _RAS_TO_LPS @ lps))
