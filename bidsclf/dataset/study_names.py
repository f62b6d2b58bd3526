"""The names of the group level's files. No other module spells them."""

import re
import unicodedata
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

_LONGEST_LABEL = 40


def study_folder(output_dir: Path, name: str) -> Path:
    return output_dir / "group" / name


def file_label(text: str) -> str:
    """Any text as letters and digits. Where that loses something a checksum follows, so no two texts share a label."""
    plain = re.sub(r"[^a-zA-Z0-9]", "", unicodedata.normalize("NFKD", text))[:_LONGEST_LABEL]
    return plain if plain == text else plain + sha256(text.encode(errors="backslashreplace")).hexdigest()[:6]


def contrast_entity(groups: tuple[str, str]) -> str:
    return f"contrast-{file_label(groups[0])}vs{file_label(groups[1])}"


def model_entity(model: str) -> str:
    """`wholegm-rfe` becomes `model-wholegmRfe`."""
    first, *others = model.split("-")
    return f"model-{first}{''.join(map(str.title, others))}"


def contrast_prefix(groups: tuple[str, str]) -> str:
    """How the path of each of a contrast's files begins, inside the study's folder."""
    return f"{contrast_entity(groups)}/{contrast_entity(groups)}_"


@dataclass(frozen=True)
class StudyNames:
    """The files of one study."""

    folder: Path

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def settings(self) -> Path:
        return self.folder / "settings.toml"

    @property
    def cohort(self) -> Path:
        return self.folder / "cohort.tsv"

    @property
    def scores(self) -> Path:
        return self.folder / "scores.tsv"

    @property
    def predictions(self) -> Path:
        return self.folder / "predictions.tsv"

    def contrast_file(self, groups: tuple[str, str], ending: str) -> Path:
        """`ending` is what follows the contrast's entity, such as `desc-fwe_mask.nii.gz`."""
        return self.folder / f"{contrast_prefix(groups)}{ending}"

    def model(self, groups: tuple[str, str], model: str) -> Path:
        """The folder of a saved model."""
        return self.folder / "models" / f"{contrast_entity(groups)}_{model_entity(model)}"
