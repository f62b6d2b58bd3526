"""Choosing an atlas and its template's images among TemplateFlow's files."""

import re
from collections.abc import Iterable
from pathlib import Path

from bidsclf.dataset.images import IMAGE_EXTENSIONS
from bidsclf.dataset.names import describes, entities_of
from bidsclf.errors import MissingInputError, UsageError
from bidsclf.settings.files import nearest
from bidsclf.templates import flow
from bidsclf.templates.bundled import SPACE

_NEAREST_TEMPLATES = (SPACE, "MNI152NLin2009cAsym", "MNI152NLin6Asym")
_GRID_ENTITIES = ("tpl", "cohort", "res")


def find_in_templateflow(spec: str) -> tuple[Path, Path | None]:
    """The label image that `spec` names and its table, fetched together with all that carrying it over will need."""
    offered = flow.list_files(entities_of(spec).get("tpl"), "dseg")
    tables = [path for path in offered if path.suffix == ".tsv"]
    images = [path for path in offered if path.name.endswith(IMAGE_EXTENSIONS)]
    matches = [path for path in images if _matches(spec, path)]
    if not matches:
        known = sorted({name for path in images if (name := _name_of(path))})
        raise UsageError(
            f"--atlas {spec}: neither the output folder nor TemplateFlow has such an atlas.{nearest(spec, known)} "
            f"TemplateFlow's folder offers {', '.join(known) or 'none'}. For a label image, give its path."
        )
    versions = sorted({_version(path) for path in matches})
    if len(versions) > 1 and spec not in versions:
        raise UsageError(f"--atlas {spec} comes in several versions. Give one of: {', '.join(versions)}.")

    def table_of(image: Path) -> Path | None:
        own = [table for table in tables if describes(table, image) and _name_of(table) == _name_of(image)]
        return max(own, key=lambda table: len(table.name), default=None)

    exact = [path for path in matches if len(versions) == 1 or _version(path) == spec]
    image = min(exact, key=lambda path: (not flow.is_cached(path), table_of(path) is None, _preference(path)))
    template = entities_of(image.name)["tpl"]
    anatomy = () if template == SPACE else _choose_anatomy(template, _offered_anatomy(template))
    flow.fetch([path for path in (image, table_of(image), *anatomy) if path])
    return image, table_of(image)


def template_images(template: str, beside: Path) -> tuple[Path, Path | None]:
    """A template's T1w and brain mask: those beside the atlas if there are any, else TemplateFlow's."""
    neighbours = [path for path in beside.parent.glob(f"tpl-{template}_*") if flow.is_cached(path)]
    if any("_T1w.nii" in path.name for path in neighbours):
        return _choose_anatomy(template, neighbours)
    t1w, mask = _choose_anatomy(template, _offered_anatomy(template))
    flow.fetch([path for path in (t1w, mask) if path])
    return t1w, mask


def _offered_anatomy(template: str) -> list[Path]:
    return flow.list_files(template, "T1w") + flow.list_files(template, "mask")


def _choose_anatomy(template: str, files: list[Path]) -> tuple[Path, Path | None]:
    def best(paths: Iterable[Path]) -> Path | None:
        return min(paths, key=lambda path: (not flow.is_cached(path), _preference(path)), default=None)

    t1w = best(path for path in files if re.search(r"(tpl-[^_]+|res-[^_]+|desc-brain)_T1w\.nii", path.name))
    if t1w is None:
        raise MissingInputError(
            f"The atlas lies on {template}, and TemplateFlow has no T1w of that name to register. Use TemplateFlow's "
            f"name for the template, or put its T1w beside the atlas as tpl-{template}_T1w.nii.gz."
        )
    return t1w, best(path for path in files if re.search(r"(desc|label)-brain_mask\.nii", path.name))


def _name_of(path: Path) -> str | None:
    entities = entities_of(path.name)
    return entities.get("atlas") or entities.get("seg") or entities.get("desc")


def _version(path: Path) -> str:
    return "_".join(f"{key}-{value}" for key, value in entities_of(path.name).items() if key not in _GRID_ENTITIES)


def _matches(spec: str, path: Path) -> bool:
    if entities_of(spec):
        return describes(Path(spec), path)
    joined = "".join(entities_of(_version(path)).values())
    return spec.casefold() in ((_name_of(path) or "").casefold(), joined.casefold())


def _preference(path: Path) -> tuple[int, int, int, str]:
    """The template most like ours, then the finest voxels, then the plainest name."""
    entities = entities_of(path.name)
    template = entities["tpl"]
    rank = _NEAREST_TEMPLATES.index(template) if template in _NEAREST_TEMPLATES else len(_NEAREST_TEMPLATES)
    resolution = entities.get("res", "0")
    return rank, int(resolution) if resolution.isdigit() else 0, len(entities), path.name
