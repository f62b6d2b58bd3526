"""A person's page: each visit's verdict, pictures and values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bidsclf.reports.blocks import Block, Facts, Figure, Heading, Notice, Section, Table, Text
from bidsclf.reports.page import format_value, render_page

_VIEWS = {
    "mask": (
        "Brain mask",
        "The bias-corrected T1w. The orange line should hold the whole brain and cerebellum, and no skull or eye. "
        "The person's left is on the left.",
    ),
    "tissues": (
        "Tissues",
        "Grey matter is orange, white matter pale blue and CSF dark blue. Orange should follow the cortex and the "
        "deep nuclei, and stay off the dura.",
    ),
    "registration": (
        "Registration to the template",
        "The T1w after warping, under the template's white matter (orange) and brain outline (blue). The ventricles, "
        "the corpus callosum and the large folds should follow the lines; small folds differ between people.",
    ),
    "atlas": (
        "Atlas",
        "CerebrA's regions on this brain. A region's volume is the grey matter under its colour, with the voxels on "
        "its border shared out.",
    ),
    "suvr": (
        "PET on the T1w",
        "The PET under the T1w's brain outline (white) and white matter (blue). Uptake should fill the outline "
        "evenly on all sides. The yellow line is the reference region, whose mean is an SUVR of 1.",
    ),
}
_VOLUMES = {"tiv_ml": "Intracranial volume", "gm_ml": "Grey matter", "wm_ml": "White matter", "csf_ml": "CSF"}
_MEANINGS = {
    "contrast": "How much darker grey matter is than white, as a share",
    "contrast_to_noise": "That difference over the noise",
    "coverage": "The share of the brain that the image holds",
    "affine_fit": "Correlation with the template before warping",
    "affine_stretch": "The largest scaling to the template over the smallest",
    "template_fit": "Correlation with the template after warping",
    "jacobian_min": "The warp's strongest squeeze; at 0 it would fold",
    "jacobian_spread": "How unevenly the warp stretches",
    "brain_ml": "Grey and white matter together",
    "gm_share": "The share of that which is grey",
    "asymmetry": "The difference between the hemispheres' volumes, as a share",
    "fit": "Local correlation with the PET that the T1w's tissues predict",
    "mirrored_fit": "The same for the PET's mirror image, which should fit no better",
    "brain_in_view": "The share of the brain that the scanner saw",
    "reference_in_view": "The share of the reference region that it saw",
    "grey_to_white": "Uptake of grey matter over white, allowing for blur",
    "grey_suvr": "The mean SUVR of grey matter",
    "motion_mm": "How far the head moved between frames",
    "minutes_averaged": "How much of the window the frames cover",
}
_STRIPPED = (
    "This scan came without its skull, so its intracranial volume is only the volume of what was left, and shrinks "
    "with atrophy. It cannot be compared with that of a whole head."
)


@dataclass(frozen=True)
class ScanView:
    """`quality` is the content of the scan's quality file. `in_use` is false for a run that was passed over."""

    title: str
    quality: Mapping[str, Any]
    figures: Mapping[str, bytes]
    in_use: bool = True


@dataclass(frozen=True)
class VisitView:
    title: str
    t1ws: Sequence[ScanView] = ()
    pets: Sequence[ScanView] = ()
    failures: Sequence[str] = ()
    notes: Sequence[str] = ()
    clinical: Sequence[Mapping[str, Any]] = field(default_factory=tuple)


def person_page(participant_id: str, visits: Sequence[VisitView]) -> str:
    sections = [Section(visit.title, _visit_blocks(visit)) for visit in visits]
    if len(visits) > 1:
        caption = "Volumes are in millilitres. Each visit is processed alone."
        sections.insert(0, Section("All visits", [Table("Overview", caption, [_overview(visit) for visit in visits])]))
    return render_page(participant_id, sections, "Processing and quality control")


def _overview(visit: VisitView) -> dict[str, Any]:
    t1w, pet = (next((scan.quality for scan in scans if scan.in_use), {}) for scans in (visit.t1ws, visit.pets))
    verdicts = {"T1w": _verdict(t1w), "PET": _verdict(pet)}
    return {"Visit": visit.title, **verdicts, **{label: t1w.get(key) for key, label in _VOLUMES.items()}}


def _verdict(quality: Mapping[str, Any]) -> str:
    return "none" if not quality else "passed" if quality["passed"] else "FAILED"


def _visit_blocks(visit: VisitView) -> list[Block]:
    blocks: list[Block] = []
    if visit.failures:
        blocks.append(Notice("Could not be processed", visit.failures, "bad"))
    if visit.notes:
        blocks.append(Notice("Left out", visit.notes))
    for scan in visit.t1ws:
        blocks += _scan_blocks(scan, _t1w_summary(scan.quality))
    for scan in visit.pets:
        blocks += _scan_blocks(scan, _pet_summary(scan.quality))
    if visit.clinical:
        caption = "As read from the study's tables at the last participant run. A group run reads the tables afresh."
        blocks.append(Table("Clinical values", caption, list(visit.clinical)))
    return blocks


def _scan_blocks(scan: ScanView, summary: list[Block]) -> list[Block]:
    if scan.quality["passed"]:
        verdict = Notice("Quality control passed", tone="good")
    else:
        verdict = Notice("Quality control failed: studies leave this scan out", scan.quality.get("problems", ()), "bad")
    passed_over = [] if scan.in_use else [Text("Studies use another run of this visit: the first that passed.")]
    figures = [Figure(*_VIEWS[view], image, "jpeg") for view, image in scan.figures.items()]
    measures = [
        {"Measure": name, "Value": value, "Meaning": _MEANINGS.get(name, "")}
        for name, value in scan.quality.items()
        if isinstance(value, float) and name not in _VOLUMES
    ]
    table = Table("Quality measures", "A measure outside its limit is named in the verdict above.", measures)
    return [Heading(scan.title), verdict, *passed_over, *summary, *figures, *([table] if measures else [])]


def _t1w_summary(quality: Mapping[str, Any]) -> list[Block]:
    volumes = {label: f"{quality[key]:,.0f} ml" for key, label in _VOLUMES.items() if quality.get(key) is not None}
    tool = quality.get("preprocessing", {}).get("segmentation", "bidsclf")
    adopted = [] if tool == "bidsclf" else [Text(f"The corrected image, mask and tissues are reused ({tool}).")]
    return [
        Facts(volumes),
        *adopted,
        *([Notice("Skull-stripped scan", [_STRIPPED])] if quality.get("stripped") else []),
    ]


def _pet_summary(quality: Mapping[str, Any]) -> list[Block]:
    settings = quality.get("preprocessing", {})
    facts = {
        "Tracer": settings.get("tracer"),
        "Reference": settings.get("pet_reference"),
        "Grey-matter SUVR": quality.get("grey_suvr"),
        "Frames averaged": quality.get("frames"),
    }
    return [Facts({label: format_value(value) for label, value in facts.items()}), *map(Text, quality.get("notes", ()))]
