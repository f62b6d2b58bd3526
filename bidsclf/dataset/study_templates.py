"""Study templates, and the modulated maps made through them, cached under checksums of the scans they came from."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bidsclf.dataset.anat_outputs import StoredAnatomy
from bidsclf.dataset.atomic import locked, remove_partial_files
from bidsclf.dataset.images import read_image, write_compact_image, write_image
from bidsclf.dataset.names import AnatNames
from bidsclf.dataset.records import ANATOMY_METHOD, file_digest
from bidsclf.formats import FORMAT_VERSION
from bidsclf.imaging.study_template import ROUNDS, Brain, build_study_template, modulate_through
from bidsclf.imaging.volume import Volume
from bidsclf.runtime.parallel import Workers
from bidsclf.runtime.progress import progress

_MB_PER_PERSON = 1200
_RESULTS_PER_WORKER = 6  # held at once while they are summed, at 30 MB each


@dataclass(frozen=True, eq=False)
class StudyTemplate:
    folder: Path
    volume: Volume

    def maps(self, scans: Sequence[AnatNames], workers: Workers) -> list[Path]:
        """Each scan's modulated grey matter on this template, made where the cache lacks it."""
        paths = [self.folder / f"{_version(names)}.nii.gz" for names in scans]
        with locked(self.folder):
            remove_partial_files(self.folder)
            missing = [(names, path) for names, path in zip(scans, paths, strict=True) if not path.exists()]
            workers.map(
                self._write_map, missing, "Maps through the study template", item_mb=_MB_PER_PERSON, threads=True
            )
        return paths

    def _write_map(self, task: tuple[AnatNames, Path]) -> None:
        names, path = task
        write_compact_image(path, modulate_through(self.volume, read_brain(names)), in_mni=True)


def read_brain(names: AnatNames) -> Brain:
    stored = StoredAnatomy(names)
    return Brain(stored.gm, stored.wm, stored.to_native)


def brain_files(names: AnatNames) -> list[Path]:
    """What `read_brain` needs."""
    return [names.tissue("GM"), names.tissue("WM"), names.to_native]


def study_template(scans: Sequence[AnatNames], output_dir: Path, workers: Workers) -> StudyTemplate:
    """The template of exactly these scans. It is given nothing else, so no label can shape it."""
    made_from = repr([ANATOMY_METHOD, *map(_version, scans)]).encode()
    folder = output_dir / "cache" / f"study-templates-v{FORMAT_VERSION}" / hashlib.sha256(made_from).hexdigest()[:24]
    path = folder / "template.nii.gz"
    with locked(folder):
        if not path.exists():
            with progress("Study template", (ROUNDS + 1) * len(scans)) as advance:
                built = build_study_template(scans, read_brain, partial(_in_batches, workers, advance))
            write_image(path, built, in_mni=True)
    return StudyTemplate(folder, read_image(path))


def _version(names: AnatNames) -> str:
    """The modulated map stands for the tissue maps and the warp, since it changes with any of them."""
    return file_digest(names.modulated_gm)[:24]


def _in_batches(
    workers: Workers, advance: Callable[[], None], function: Callable[[AnatNames], Any], scans: Sequence[AnatNames]
) -> Iterator[Any]:
    size = _RESULTS_PER_WORKER * workers.count(_MB_PER_PERSON)
    for first in range(0, len(scans), size):
        for result in workers.map(function, scans[first : first + size], item_mb=_MB_PER_PERSON, threads=True):
            advance()
            yield result
