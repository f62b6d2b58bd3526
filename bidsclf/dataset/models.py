"""A saved model on disk: one JSON file and plain arrays, which loading never runs as code."""

import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bidsclf.dataset.atomic import atomic_path, write_json
from bidsclf.dataset.inputs import open_input, read_json_object
from bidsclf.dataset.records import file_digest
from bidsclf.errors import DataError, MissingInputError
from bidsclf.formats import FORMAT_VERSION, check_format_version
from bidsclf.imaging.regions import Atlas, Region
from bidsclf.imaging.volume import Volume
from bidsclf.settings.tables import IMAGE_MODALITIES

MAX_ARRAY_BYTES = 1_000_000_000
_DESCRIPTION, _ARRAYS = "model.json", "arrays.npz"
ON_TEMPLATE, ON_MAPS = "template", "maps"
_NORMS = "norms_"
_REMEDY = "Copy the model's whole folder again, or run the group level again."


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class ColumnCoding(_Record):
    """A table column: numbers, or text with one 0/1 feature for each of its `categories`."""

    name: str
    categories: tuple[str, ...] = ()

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={category}" for category in self.categories) or (self.name,)


class Recipe(_Record):
    """How features were made, so that another cohort's can be made alike or refused."""

    modalities: tuple[str, ...]
    columns: dict[str, tuple[ColumnCoding, ...]]
    """Of each modality that comes from tables."""
    preprocessing: dict[str, dict[str, Any]]
    """Of each modality that comes from images."""
    covariates: tuple[ColumnCoding, ...]
    tiv_corrected: bool
    tiv_exponent: Annotated[float, Field(gt=0, le=1)]
    include_cerebellum: bool
    label_column: str
    horizon: Annotated[float, Field(gt=0)]

    @model_validator(mode="after")
    def _describes_each_modality(self) -> Self:
        if not self.modalities or sorted(self.modalities) != sorted([*self.columns, *self.preprocessing]):
            raise ValueError("each modality needs its columns or its preprocessing")
        if not set(self.preprocessing) <= set(IMAGE_MODALITIES):
            raise ValueError("only mri and pet come from images")
        return self


class Spread(_Record):
    """A group's size, and the mean and standard deviation of its out-of-fold margins if it is not tiny."""

    people: Annotated[int, Field(ge=0)]
    mean: float | None = None
    sd: Annotated[float | None, Field(gt=0)] = None


class Description(_Record):
    """The content of model.json."""

    bidsclf_version: str
    name: str
    kind: Literal["regional", "voxel"]
    contrast: Annotated[str, Field(pattern=r"^[^:]+:[^:]+$")]
    groups: tuple[str, str]
    recipe: Recipe
    features: dict[str, tuple[str, ...]]
    calibration: tuple[float, float]
    """Slope and intercept of the log odds over the margin, for groups of equal size."""
    margins: tuple[Spread, Spread]
    scores: tuple[dict[str, Any], ...]
    details: dict[str, Any]


class _AtlasRecord(_Record):
    name: Annotated[str, Field(pattern=r"^[a-zA-Z0-9+]+$")]
    regions: tuple[Region, ...]


@dataclass(frozen=True)
class SavedModel:
    """`atlases` holds any but the bundled one, under ON_TEMPLATE and, for another tool's maps, ON_MAPS."""

    description: Description
    arrays: dict[str, np.ndarray]
    norms: dict[str, np.ndarray]
    atlases: dict[str, Atlas]


def write_model(folder: Path, model: SavedModel) -> None:
    arrays = model.arrays | {f"{_NORMS}{name}": array for name, array in model.norms.items()}
    content: dict[str, Any] = model.description.model_dump() | {"atlases": {}}
    for space, atlas in model.atlases.items():
        arrays |= {f"atlas_{space}": atlas.labels.data, f"atlas_{space}_affine": atlas.labels.affine}
        content["atlases"][space] = {"name": atlas.name, "regions": [asdict(region) for region in atlas.regions]}
    with atomic_path(folder / _ARRAYS) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, array in arrays.items():
            # A ZipInfo carries a fixed date, so that the same model is the same bytes.
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as file:
                np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)
    stamp = {"format_version": FORMAT_VERSION, "arrays_sha256": file_digest(folder / _ARRAYS)}
    write_json(folder / _DESCRIPTION, stamp | content)


def read_model(path: Path) -> SavedModel:
    """`path` is the model's folder or a file in it."""
    folder = path.parent if path.name in (_DESCRIPTION, _ARRAYS) else path
    if not (folder / _DESCRIPTION).is_symlink() and not (folder / _DESCRIPTION).exists():
        raise MissingInputError(f"--model: {path} is not a saved model: it has no {_DESCRIPTION}. {_models_near(path)}")
    content = read_json_object(folder / _DESCRIPTION)
    check_format_version(content.get("format_version"), folder / _DESCRIPTION)
    arrays = _read_arrays(folder / _ARRAYS, content.get("arrays_sha256"))
    try:
        atlases = {space: _atlas(space, record, arrays) for space, record in dict(content["atlases"]).items()}
        norms = {name.removeprefix(_NORMS): arrays.pop(name) for name in list(arrays) if name.startswith(_NORMS)}
        return SavedModel(Description.model_validate(content), arrays, norms, atlases)
    except ValidationError as fault:
        first = fault.errors()[0]
        raise damaged(folder, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (KeyError, TypeError, ValueError) as fault:
        raise damaged(folder, f"atlases: {fault}") from None


def damaged(folder: Path, cause: str) -> DataError:
    return DataError(f"The model in {folder} is damaged ({cause}). {_REMEDY}")


def _read_arrays(path: Path, digest: object) -> dict[str, np.ndarray]:
    if file_digest(path) != digest:
        raise damaged(path.parent, f"{_ARRAYS} is not the file that {_DESCRIPTION} describes")
    try:
        with open_input(path) as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MAX_ARRAY_BYTES:
                raise DataError(f"{path} is over the limit of {MAX_ARRAY_BYTES // 10**6} MB for a model's arrays.")
            return {name: np.asarray(archive[name]) for name in archive.files}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as fault:
        raise damaged(path.parent, f"{_ARRAYS}: {fault}") from None


def _atlas(space: str, content: object, arrays: dict[str, np.ndarray]) -> Atlas:
    record = _AtlasRecord.model_validate(content)
    labels, affine = arrays.pop(f"atlas_{space}"), arrays.pop(f"atlas_{space}_affine")
    if labels.ndim != 3 or labels.dtype.kind not in "iu" or affine.shape != (4, 4) or not record.regions:
        raise ValueError("it is not a label image")
    return Atlas(record.name, Volume(labels, affine), record.regions)


def _models_near(path: Path) -> str:
    patterns = ("*", "models/*", "*/models/*", "group/*/models/*")
    found = sorted(str(file.parent) for pattern in patterns for file in path.glob(f"{pattern}/{_DESCRIPTION}"))
    found = found or sorted(str(file.parent) for file in path.parent.glob(f"*/{_DESCRIPTION}"))
    return f"Choose one of: {', '.join(found)}." if found else "Give a folder under OUTPUT_DIR/group/<study>/models/."
