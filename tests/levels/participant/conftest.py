"""Runs of the real participant level in which one simulated head's anatomy, found once, answers for every T1w."""

import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from bidsclf.cli import main
from bidsclf.dataset.images import write_image
from bidsclf.dataset.processed import read_processed
from bidsclf.demo.heads import simulate_head, simulate_pet
from bidsclf.imaging import anatomy as anatomical
from bidsclf.imaging.fields import regrid
from bidsclf.imaging.quality import Quality
from bidsclf.levels.participant import pet as pet_recipe
from bidsclf.templates.bundled import load_template


@pytest.fixture(scope="session")
def head():
    return simulate_head(5)


@pytest.fixture(scope="session")
def pet(head):
    return simulate_pet(head, 5)


@pytest.fixture(scope="session")
def anatomy(head):
    """With coarse warps, which are quicker to write."""
    found = anatomical.process_t1w(head.t1w, load_template(), False)
    warps = {name: getattr(found, name) for name in ("to_native", "to_template")}
    return replace(found, **{name: regrid(warp, warp.grid.with_spacing(6.0)) for name, warp in warps.items()})


class Site:
    """A dataset and its output. A T1w is marked by its first voxel, and one marked below 0 fails quality control."""

    def __init__(self, folder, head, pet):
        self.bids, self.out, self._head, self._pet = folder / "bids", folder / "out", head, pet
        self.segmented, self.registered_pets = [], []

    def path(self, stem, datatype, ending, root=None):
        folders = [part for part in stem.split("_") if part.startswith(("sub-", "ses-"))]
        path = (root or self.bids).joinpath(*folders, datatype, f"{stem}_{ending}")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def add_t1w(self, stem, mark=0):
        data = self._head.t1w.data.astype(np.float32)
        data[0, 0, 0] = mark
        write_image(path := self.path(stem, "anat", "T1w.nii.gz"), self._head.t1w.like(data))
        return path

    def add_pet(self, stem, frames=None, sidecar=None, root=None):
        data = self._pet.data if frames is None else np.stack(frames, axis=-1)
        nib.save(nib.Nifti1Image(data, self._pet.affine), self.path(stem, "pet", "pet.nii", root))
        if sidecar:
            self.path(stem, "pet", "pet.json", root).write_text(json.dumps(sidecar))

    def run(self, *options):
        self.segmented.clear()
        self.registered_pets.clear()
        return main([str(self.bids), str(self.out), "participant", "--nprocs", "1", *map(str, options)])

    def visit(self, participant_id="sub-1", session_id=None):
        return read_processed(self.out).get((participant_id, session_id))

    def stamps(self):
        files = (path for path in self.out.rglob("*") if path.is_file() and ".locks" not in path.parts)
        return {path: path.stat().st_mtime_ns for path in files}


@pytest.fixture
def site(tmp_path, monkeypatch, head, pet, anatomy):
    site, process_pet = Site(tmp_path, head, pet), pet_recipe.process_pet

    def process_t1w(scan, template, denoise):
        site.segmented.append(mark := scan.data[0, 0, 0])
        return replace(anatomy, quality=Quality({"mark": mark}, ["It is <b>marked</b>."] * int(mark < 0)))

    def count_pet(*arguments, **options):
        site.registered_pets.append(arguments[0])
        return process_pet(*arguments, **options)

    monkeypatch.setattr(anatomical, "process_t1w", process_t1w)
    monkeypatch.setattr(pet_recipe, "process_pet", count_pet)
    return site
