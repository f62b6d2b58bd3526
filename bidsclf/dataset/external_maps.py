"""Modulated grey-matter maps that CAT12, SPM or Clinica made, and the head size that goes with each."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from bidsclf.dataset.images import read_image
from bidsclf.dataset.inputs import open_input
from bidsclf.dataset.names import LABEL, Source
from bidsclf.dataset.names import Visit as VisitId
from bidsclf.dataset.person_tables import shortened
from bidsclf.dataset.vocabulary import TIV_RANGE_ML
from bidsclf.errors import DataError

CAT12, SPM, CAPS = "CAT12", "SPM", "Clinica"
CAT12_REPORT = "CAT12 report"
_NONLINEAR_ONLY = "modulated for the non-linear part only"
_TOOL_NAMES = {"cat": CAT12, "cat12": CAT12, "spm": SPM, "spm12": SPM, "caps": CAPS, "clinica": CAPS}
_MAX_REPORT_BYTES = 20_000_000
# `avg_` marks the longitudinal pipelines' average of all visits, which bears the name of the first.
_PREFIXED = re.compile(r"(?P<smoothed>s(?P<fwhm>\d{0,2})_?)?(?P<kind>mwp1|m0wp1|mwc1)(?!avg_)(?P<scan>.+)\.nii(\.gz)?")
_CAPS = re.compile(
    r"(?P<scan>sub-.+)_segm-graymatter_space-Ixi549Space_modulated-on(_fwhm-(?P<fwhm>\d{1,2})mm)?_probability\.nii(\.gz)?"
)
_UNMODULATED = re.compile(r"s?\d*w[cp]1.+\.nii(\.gz)?|.+_segm-graymatter_.*modulated-off.*")


@dataclass(frozen=True)
class MapSource:
    """How maps were made. `smoothed_mm` is the FWHM that the tool applied, or None if it smoothed by an untold one."""

    tool: str
    space: str
    smoothed_mm: float | None = 0.0
    variant: str = ""

    @property
    def holds_head_size(self) -> bool:
        """Modulation by the non-linear part alone has already taken head size out."""
        return self.variant != _NONLINEAR_ONLY

    def __str__(self) -> str:
        smoothing = {0.0: "", None: "smoothed"}.get(self.smoothed_mm, f"smoothed by {self.smoothed_mm or 0:g} mm")
        return ", ".join(part for part in (self.tool, self.variant, smoothing) if part)


@dataclass(frozen=True)
class ExternalMap:
    """`tiv_files` lists, for each way of finding the TIV that is open to this scan, the files it needs."""

    path: Path
    source: MapSource
    tiv_files: Mapping[str, tuple[Path, ...]]


def find_external_maps(
    folders: Sequence[tuple[str, Path]], wanted: Callable[[VisitId], bool], caps_group: str | None
) -> dict[VisitId, ExternalMap]:
    """One map for each wanted visit, all made in one way. Of several runs, the first in name order is taken."""
    found: dict[MapSource, dict[VisitId, ExternalMap]] = defaultdict(dict)
    for name, folder in folders:
        maps = list(_maps_under(folder))
        of_named_tool = [entry for entry in maps if entry[1].source.tool == _TOOL_NAMES.get(name.casefold())]
        for visit, external in of_named_tool or maps:
            in_group = caps_group is None or external.source.variant.endswith(f"-{caps_group.removeprefix('group-')}")
            if wanted(visit) and in_group:
                found[external.source].setdefault(visit, external)
    if caps_group and not found:
        raise DataError(f"--caps-group {caps_group}: no folder of --derivatives has DARTEL maps of that group.")
    return found[_one_source(found)] if found else {}


def _one_source(found: Mapping[MapSource, Mapping[VisitId, ExternalMap]]) -> MapSource:
    visits = {visit for maps in found.values() for visit in maps}
    complete = [source for source, maps in found.items() if len(maps) == len(visits)]
    listed = "; ".join(f"{source} ({shortened(sorted({v[0] for v in maps}), 3)})" for source, maps in found.items())
    if not complete:
        raise DataError(
            f"Maps of different tools or settings cannot be pooled in one model, and no one kind covers everyone: "
            f"{listed}. Process everyone alike, or choose one set of people with --participant-label."
        )
    if len({source.tool for source in complete}) > 1:
        raise DataError(
            f"Maps of different tools cannot be pooled in one model: {listed}. Give --derivatives one tool's folder, "
            "or name the tool, as in cat12=PATH, spm=PATH or caps=PATH."
        )
    groups = {source.variant for source in complete if source.variant.startswith("DARTEL")}
    if len(groups) > 1:
        raise DataError(f"The CAPS folder has several DARTEL groups: {listed}. Choose one with --caps-group.")
    return min(complete, key=_preference)


def _preference(source: MapSource) -> tuple[object, ...]:
    smoothing = float("inf") if source.smoothed_mm is None else source.smoothed_mm
    return smoothing, not source.holds_head_size, not source.variant.startswith("DARTEL")


def _maps_under(folder: Path) -> Iterator[tuple[VisitId, ExternalMap]]:
    files: dict[str, list[Path]] = defaultdict(list)
    for path in _files_under(folder):
        files[path.name.removesuffix(".gz")].append(path)
    paths = sorted((path for same in files.values() for path in same), key=lambda path: Source(str(path)).order)
    maps = [(path, _describe(path, files)) for path in paths]
    if not any(external for _, external in maps) and any(_UNMODULATED.fullmatch(name) for name in files):
        raise DataError(
            f"{folder} has only unmodulated maps, which hold no volumes. Write modulated ones (mwp1, mwc1)."
        )
    return ((_visit_of(path, folder), external) for path, external in maps if external)


def _files_under(folder: Path) -> Iterator[Path]:
    """Images and reports. Linked folders are entered once, so that a link to a parent cannot trap the search."""
    entered = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        is_new = (place := Path(parent).resolve()) not in entered
        entered.add(place)
        subfolders[:] = sorted(name for name in subfolders if is_new and not name.startswith("."))
        yield from (Path(parent, name) for name in names if is_new and name.endswith((".nii", ".nii.gz", ".xml")))


def _visit_of(path: Path, folder: Path) -> VisitId:
    """From the file's name, or else from the nearest folder that says. Tools put their prefixes right before `sub-`."""
    places = "/".join(reversed(path.relative_to(folder.parent).parts))
    person, session = re.search(f"sub-{LABEL}", places), re.search(f"(?<![a-zA-Z])ses-{LABEL}", places)
    if person is None:
        raise DataError(f"{path}: neither its name nor its folder says whose it is. Put it in a sub-<label> folder.")
    return person[0], session and session[0]


def _describe(path: Path, files: Mapping[str, list[Path]]) -> ExternalMap | None:
    if match := _PREFIXED.fullmatch(path.name):
        scan = match["scan"]
        smoothing = float(match["fwhm"]) if match["fwhm"] else None if match["smoothed"] else 0.0
        if match["kind"] == "mwc1":
            source = MapSource(SPM, "IXI549Space", smoothing)
            ways = {
                "native tissue maps": [f"c{tissue}{scan}.nii" for tissue in "123"],
                "modulated tissue maps": [f"mwc{tissue}{scan}.nii" for tissue in "123"],
            }
        else:
            variant = _NONLINEAR_ONLY if match["kind"] == "m0wp1" else ""
            source = MapSource(CAT12, "CAT12's template space", smoothing, variant)
            ways = {CAT12_REPORT: [f"cat_{scan}.xml"]}
    elif match := _CAPS.fullmatch(path.name):
        variant = f"DARTEL {path.parent.name}" if path.parent.name.startswith("group-") else "unified segmentation"
        source = MapSource(CAPS, "Ixi549Space", float(match["fwhm"] or 0), variant)
        tissues = [f"{match['scan']}_segm-{tissue}" for tissue in ("graymatter", "whitematter", "csf")]
        ways = {
            "native tissue maps": [f"{tissue}_probability.nii" for tissue in tissues],
            "modulated tissue maps": [f"{tissue}_space-Ixi549Space_modulated-on_probability.nii" for tissue in tissues],
        }
    else:
        return None
    nearby = {way: [_nearest(files.get(name, []), path) for name in names] for way, names in ways.items()}
    return ExternalMap(path, source, {way: tuple(filter(None, paths)) for way, paths in nearby.items() if all(paths)})


def _nearest(same_name: list[Path], path: Path) -> Path | None:
    """Where scans are all called T1w.nii, a companion must lie under the same person's and visit's folders."""

    def owners(file: Path) -> list[str]:
        return [part for part in file.parent.parts if part.startswith(("sub-", "ses-"))]

    ours = [other for other in same_name if "sub-" in path.name or owners(other) == owners(path)]
    return max(ours, key=lambda other: len(os.path.commonpath([other, path])), default=None)


def read_tiv_ml(files: tuple[Path, ...]) -> float:
    """From CAT12's report, or as the sum of the three tissues."""
    if files[0].suffix == ".xml":
        stated = read_cat_report(files[0], "subjectmeasures/vol_TIV") or ""
        tiv_ml = float(stated) if re.fullmatch(r"\d+(\.\d*)?([eE]\+?\d\d?)?", stated) else float("nan")
    else:
        tiv_ml = sum(float(tissue.data.sum(dtype=float)) * tissue.grid.voxel_mm3 for tissue in map(read_image, files))
        tiv_ml /= 1000
    if not TIV_RANGE_ML[0] <= tiv_ml <= TIV_RANGE_ML[1]:
        raise DataError(
            f"{files[0]} gives a TIV of {tiv_ml:.0f} ml, which no head has. Process that scan again, or leave the "
            "person out with --exclude-participant."
        )
    return tiv_ml


def read_cat_report(path: Path, element: str) -> str | None:
    with open_input(path) as file:
        # Only numbers are wanted, and MATLAB writes paths in the machine's own encoding whatever the file declares.
        text = file.read(_MAX_REPORT_BYTES).decode("ascii", errors="ignore")
    try:
        return (ElementTree.fromstring(text).findtext(f".//{element}") or "").strip("[] \n\r\t") or None
    except ElementTree.ParseError as fault:
        raise DataError(f"{path} is not a whole CAT12 report ({fault}). Copy or process that scan again.") from None
