"""The names of the participant level's files. No other module spells them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bidsclf.templates.bundled import SPACE

Visit = tuple[str, str | None]

TISSUES = ("GM", "WM", "CSF")
LABEL = r"[a-zA-Z0-9+]+"
_SCAN_NAME = re.compile(rf"sub-{LABEL}(_[a-z]+-{LABEL})*_[a-zA-Z0-9]+\.[a-z0-9.]+")
_DERIVED_ENTITIES = {"space", "atlas", "seg", "res", "den", "label", "desc", "pvc"}


def entities_of(name: str) -> dict[str, str]:
    """The key-value pairs of a BIDS file name, in their order."""
    return dict(re.findall(rf"(?:^|_)([a-z]+)-({LABEL})", name))


def is_scan_name(name: str) -> bool:
    return _SCAN_NAME.fullmatch(name) is not None


def without_extension(path: Path) -> str:
    return path.name.removesuffix(".gz").rpartition(".")[0]


def describes(general: Path, specific: Path) -> bool:
    """BIDS inheritance: a file applies to another if it states no entity that the other lacks or contradicts."""
    return entities_of(general.name).items() <= entities_of(specific.name).items()


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{without_extension(path)}.json")


@dataclass(frozen=True)
class Source:
    """What identifies a scan: `stem` is its entities, such as `sub-01_ses-M012_run-2`."""

    stem: str

    @classmethod
    def of(cls, path: Path) -> "Source":
        """The scan that a raw or derived file belongs to."""
        entities = entities_of(path.name)
        return cls("_".join(f"{key}-{value}" for key, value in entities.items() if key not in _DERIVED_ENTITIES))

    @property
    def entities(self) -> dict[str, str]:
        return entities_of(self.stem)

    @property
    def participant_id(self) -> str:
        return self.stem.partition("_")[0]

    @property
    def session_id(self) -> str | None:
        session = self.entities.get("ses")
        return f"ses-{session}" if session else None

    @property
    def visit(self) -> Visit:
        return self.participant_id, self.session_id

    @property
    def order(self) -> list[str]:
        """A sort key that reads digits as numbers, so that run-2 comes before run-10."""
        return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", self.stem)]


def visit_folder(root: Path, participant_id: str, session_id: str | None) -> Path:
    return root / participant_id / (session_id or "")


def visit_stem(participant_id: str, session_id: str | None) -> str:
    return f"{participant_id}_{session_id}" if session_id else participant_id


def clinical_table(output_dir: Path, participant_id: str, session_id: str | None) -> Path:
    stem = visit_stem(participant_id, session_id)
    return visit_folder(output_dir, participant_id, session_id) / f"{stem}_desc-clinical_stats.tsv"


def person_report(output_dir: Path, participant_id: str) -> Path:
    return output_dir / f"{participant_id}.html"


def person_log(output_dir: Path, participant_id: str) -> Path:
    """Which scans the latest runs chose for each visit, and what became of them."""
    return output_dir / "logs" / f"{participant_id}_scans.json"


def digest_cache(output_dir: Path, visit: Visit) -> Path:
    return output_dir / "cache" / "checksums" / f"{visit_stem(*visit)}.json"


@dataclass(frozen=True)
class ScanNames:
    """The outputs of one scan. `quality` is written last and removed first, so it vouches for the rest."""

    output_dir: Path
    source: Source

    datatype: ClassVar[str]
    views: ClassVar[tuple[str, ...]]

    @property
    def folder(self) -> Path:
        return visit_folder(self.output_dir, *self.source.visit) / self.datatype

    @property
    def quality(self) -> Path:
        return self._file("desc-quality_stats.json")

    @property
    def figures_folder(self) -> Path:
        return self.folder.with_name("figures")

    def figure(self, view: str) -> Path:
        return self.figures_folder / f"{self.source.stem}_desc-{view}_{self.datatype}.jpg"

    def written(self) -> list[Path]:
        """Every file that this scan may have left, and none of a scan whose name merely begins alike."""
        files = [*self.folder.glob(f"{self.source.stem}_*"), *map(self.figure, self.views)]
        return [path for path in files if Source.of(Path(path.name.partition("_from-")[0])) == self.source]

    def uri(self, path: Path) -> str:
        """How a sidecar cites another of our files."""
        return f"bids::{path.relative_to(self.output_dir).as_posix()}"

    def _file(self, ending: str) -> Path:
        return self.folder / f"{self.source.stem}_{ending}"


@dataclass(frozen=True)
class AnatNames(ScanNames):
    datatype = "anat"
    views = ("mask", "tissues", "registration", "atlas")

    @property
    def corrected(self) -> Path:
        return self._file("desc-preproc_T1w.nii.gz")

    @property
    def brain_mask(self) -> Path:
        return self._file("desc-brain_mask.nii.gz")

    def tissue(self, tissue: str) -> Path:
        return self._file(f"label-{tissue}_probseg.nii.gz")

    @property
    def to_native(self) -> Path:
        """The warp of template points to T1w points. BIDS names it by the way images go, which is the reverse."""
        return self._file(f"from-T1w_to-{SPACE}_mode-image_xfm.h5")

    @property
    def to_template(self) -> Path:
        """The warp of T1w points to template points."""
        return self._file(f"from-{SPACE}_to-T1w_mode-image_xfm.h5")

    @property
    def modulated_gm(self) -> Path:
        return self._file(f"space-{SPACE}_label-GM_desc-modulated_probseg.nii.gz")

    def labels(self, atlas: str) -> Path:
        return self._file(f"atlas-{atlas}_dseg.nii.gz")

    def regions(self, atlas: str) -> Path:
        return self._file(f"atlas-{atlas}_morph.tsv")


@dataclass(frozen=True)
class PetNames(ScanNames):
    datatype = "pet"
    views = ("suvr",)

    @property
    def suvr(self) -> Path:
        return self._file(f"space-{SPACE}_desc-suvr_pet.nii.gz")

    @property
    def aligned(self) -> Path:
        """The static PET's own voxels, with a header that lays them on the T1w."""
        return self._file("space-T1w_desc-preproc_pet.nii.gz")

    @property
    def to_pet(self) -> Path:
        """The rigid map of T1w points to PET points."""
        return self._file("from-pet_to-T1w_mode-image_xfm.txt")

    def regions(self, atlas: str) -> Path:
        return self._file(f"atlas-{atlas}_stats.tsv")


@dataclass(frozen=True)
class AtlasNames:
    """An atlas as the output folder keeps it, on the bundled template."""

    output_dir: Path
    atlas: str

    @property
    def image(self) -> Path:
        return self.output_dir / f"tpl-{SPACE}" / "anat" / f"tpl-{SPACE}_atlas-{self.atlas}_dseg.nii.gz"

    @property
    def table(self) -> Path:
        return self.output_dir / f"atlas-{self.atlas}_dseg.tsv"

    @property
    def description(self) -> Path:
        return self.output_dir / f"atlas-{self.atlas}_description.json"
