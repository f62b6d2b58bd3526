import gzip
import tempfile
import tracemalloc
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bidsclf.dataset.images import read_frames, read_image, read_labels, write_compact_image, write_image
from bidsclf.errors import BidsclfError, DataError, MissingInputError
from bidsclf.imaging.volume import Volume

OBLIQUE = nib.affines.from_matvec(Rotation.from_rotvec([0.2, -0.3, 0.1]).as_matrix() * [-1, 1.5, 2], [300, -20, 5])
VALUES = np.random.default_rng(0).uniform(0, 100, (6, 7, 8))


def raw_bytes(values=VALUES, **fields):
    """A NIfTI file whose header fields are set as given, past nibabel's checks."""
    content = nib.Nifti1Image(values.astype(np.float32), OBLIQUE).to_bytes()
    header = nib.Nifti1Header(content[:348], check=False)
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock + content[348:]


@pytest.mark.parametrize("dtype", ["u1", "i1", "<i2", ">i2", "u2", "i4", "i8", "<f4", ">f8"])
@pytest.mark.parametrize(("kind", "name"), [(nib.Nifti1Image, "a.nii.gz"), (nib.Nifti2Image, "a.nii")])
def test_reads_what_nibabel_reads(tmp_path, dtype, kind, name):
    header = kind.header_class(endianness=">" if ">" in dtype else "<")
    header.set_data_dtype(dtype)
    header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"a note"))
    kind((VALUES - 30)[..., None], OBLIQUE, header).to_filename(tmp_path / name)
    volume = read_image(tmp_path / name)
    np.testing.assert_allclose(volume.data, nib.load(tmp_path / name).get_fdata()[..., 0], atol=1e-4)
    np.testing.assert_allclose(volume.affine, OBLIQUE, atol=1e-4)


def test_values_that_are_not_finite_become_zero(tmp_path):
    values = VALUES.copy()
    values[0, 0, :3] = np.nan, np.inf, -np.inf
    (tmp_path / "a.nii").write_bytes(raw_bytes(values))
    np.testing.assert_allclose(read_image(tmp_path / "a.nii").data, np.where(np.isfinite(values), values, 0), 1e-6)


@pytest.mark.parametrize(("name", "pack"), [("a.nii", gzip.compress), ("a.nii.gz", bytes)])
def test_the_content_says_whether_it_is_compressed(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(raw_bytes()))
    np.testing.assert_allclose(read_image(tmp_path / name).data, VALUES, 1e-6)


@pytest.mark.parametrize("fields", [{"sform_code": 0}, {"srow_x": 0}])
def test_the_qform_serves_without_a_usable_sform(tmp_path, fields):
    (tmp_path / "a.nii").write_bytes(raw_bytes(qform_code=1, **fields))
    np.testing.assert_allclose(read_image(tmp_path / "a.nii").affine, OBLIQUE, atol=1e-4)


def test_metres_become_millimetres(tmp_path):
    rows = dict(zip(("srow_x", "srow_y", "srow_z"), OBLIQUE[:3] / 1000, strict=True))
    (tmp_path / "a.nii").write_bytes(raw_bytes(xyzt_units=1, **rows))
    np.testing.assert_allclose(read_image(tmp_path / "a.nii").affine, OBLIQUE, atol=1e-4)


def with_wrong_checksum(content):
    packed = gzip.compress(content)
    return packed[:-8] + bytes(4) + packed[-4:]


REFUSALS = {
    "0 bytes": b"",
    "ends inside its header": raw_bytes()[:200],
    "fewer voxels": raw_bytes()[:-4],
    "is truncated": gzip.compress(raw_bytes())[:-200],
    "is damaged": with_wrong_checksum(raw_bytes()),
    "not a NIfTI": b"<html>" * 100,
    "no orientation": raw_bytes(sform_code=0, qform_code=0),
    "mirror images": raw_bytes(qform_code=1, srow_x=-OBLIQUE[0]),
    "image is empty": raw_bytes(VALUES * 0),
    "or not a number": raw_bytes(VALUES * np.nan),
    "too large": raw_bytes(dim=[3, 30000, 30000, 30000, 1, 1, 1, 1]),
    "gives the dimensions": raw_bytes(dim=[3, -6, 7, 8, 1, 1, 1, 1]),
    "is flat": raw_bytes(VALUES[..., :1]),
    "holds 2 volumes": raw_bytes(np.stack([VALUES, VALUES], axis=-1)),
    "not plain numbers": raw_bytes(datatype=128),
    "sizes and units": raw_bytes(xyzt_units=1),
    "start at byte": raw_bytes(vox_offset=1e12),
    "far more data": gzip.compress(raw_bytes() + bytes(3_000_000)),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, cause):
    (tmp_path / "scan.nii.gz").write_bytes(REFUSALS[cause])
    with pytest.raises(DataError, match=f"scan.nii.gz.*{cause}"):
        read_image(tmp_path / "scan.nii.gz")


def test_a_bomb_is_not_unpacked(tmp_path):
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(raw_bytes()) + gzip.compress(bytes(10**7)) * 1000)
    tracemalloc.start()
    with pytest.raises(DataError, match="far more data"):
        read_image(tmp_path / "a.nii.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def test_missing_annex_content_is_named(tmp_path):
    (tmp_path / "locked.nii.gz").symlink_to("../.git/annex/objects/aB/MD5E-s1--0.nii.gz")
    (tmp_path / "unlocked.nii.gz").write_text("/annex/objects/MD5E-s1--0.nii.gz\n")
    for name in ("locked.nii.gz", "unlocked.nii.gz"):
        with pytest.raises(MissingInputError, match="datalad get"):
            read_image(tmp_path / name)


EDITS = st.lists(st.tuples(st.integers(0, 359), st.sampled_from([0, 1, 127, 128, 255]) | st.integers(0, 255)))


@settings(max_examples=400)
@given(EDITS, st.sampled_from(["plain", "packed after", "packed before"]), st.none() | st.integers(0, 1700))
@pytest.mark.filterwarnings("error")
def test_a_damaged_file_gives_a_sound_volume_or_our_error(edits, packing, length):
    content = raw_bytes(qform_code=1)
    damaged = bytearray(gzip.compress(content, mtime=0) if packing == "packed before" else content)
    for position, byte in edits:
        damaged[position] = byte
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.nii")
        path.write_bytes((gzip.compress(damaged) if packing == "packed after" else damaged)[:length])
        try:
            volume = read_image(path)
        except BidsclfError as error:
            assert str(path) in str(error)
        else:
            assert np.isfinite(volume.data).all() and np.isfinite(np.linalg.inv(volume.affine)).all()


def test_chosen_frames_are_read(tmp_path):
    frames = VALUES[..., None] * np.arange(5)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(raw_bytes(frames)))
    read = [frame.data for frame in read_frames(tmp_path / "a.nii.gz", [1, 3])]
    np.testing.assert_allclose(np.stack(read, axis=-1), frames[..., [1, 3]], 1e-6)


def test_interpolated_labels_are_refused(tmp_path):
    (tmp_path / "a.nii").write_bytes(raw_bytes())
    with pytest.raises(DataError, match="whole numbers"):
        read_labels(tmp_path / "a.nii")


@pytest.mark.parametrize("values", [VALUES > 50, VALUES.astype(np.uint16), np.asfortranarray(VALUES)])
def test_nibabel_reads_what_we_write_and_the_bytes_repeat(tmp_path, values):
    for name in ("a.nii.gz", "b.nii.gz"):
        write_image(tmp_path / name, Volume(values, OBLIQUE))
    image = nib.load(tmp_path / "a.nii.gz")
    np.testing.assert_allclose(image.get_fdata(), values, 1e-6)
    np.testing.assert_allclose([image.get_sform(), image.get_qform()], [OBLIQUE, OBLIQUE], atol=1e-4)
    assert (tmp_path / "a.nii.gz").read_bytes() == (tmp_path / "b.nii.gz").read_bytes()


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_compact_image_keeps_its_sum_and_its_zeros(tmp_path, scale):
    values = (scale * np.maximum(VALUES - 20, 0)).astype(np.float32)
    write_compact_image(tmp_path / "a.nii.gz", Volume(values, OBLIQUE))
    stored = nib.load(tmp_path / "a.nii.gz").get_fdata()
    assert stored.sum() / values.sum() == pytest.approx(1, abs=1e-5)
    assert np.abs(stored - values).max() < values.max() / 65000
    assert not stored[values == 0].any()
