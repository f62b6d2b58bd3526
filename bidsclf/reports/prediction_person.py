"""One person's page at the predict level. Its charts are SVG from templates: a cohort has thousands of these pages."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, exp, floor, isnan, log2
from statistics import NormalDist
from typing import NamedTuple

from bidsclf.reports.blocks import Block, Facts, Html, Link, Notice, Section, Table, Text
from bidsclf.reports.colours import NEGATIVE_COLOUR, POSITIVE_COLOUR
from bidsclf.reports.page import render_template
from bidsclf.reports.prediction import ModelCard, Row

_COLOURS = (POSITIVE_COLOUR, NEGATIVE_COLOUR)
_BARS = 12
_CURVE_POINTS = [step / 8 for step in range(-28, 29)]
_FAR_FROM_CONTROL_AGES_SD = 2.5


class Measurement(NamedTuple):
    modality: str
    name: str
    value: float
    expected: float
    z: float


@dataclass(frozen=True)
class PersonScore:
    """`summary` is the person's row of predictions.tsv; `contributions` is by modality and name."""

    summary: Row
    flags: Sequence[str]
    contributions: Mapping[tuple[str, str], float]
    measurements: Sequence[Measurement]
    age: float
    control_ages: tuple[float, float]
    """Their mean and SD, which is NaN if no effect of age could be fitted."""
    scans_page: str | None

    @property
    def subtitle(self) -> str:
        parts = [self.summary["session_id"], None if isnan(self.age) else f"age {self.age:.0f}"]
        return ", ".join(filter(None, parts))


def person_sections(card: ModelCard, person: PersonScore) -> list[Section]:
    return [
        Section("Result", [*_result(card, person), *_position(card, person.summary["margin"])]),
        Section("What drove the score", _drivers(card, person.contributions)),
        Section("Against controls", [_against_controls(card, person)]),
    ]


def _result(card: ModelCard, person: PersonScore) -> list[Block]:
    summary = person.summary
    percent = 100 * summary["probability"]
    facts = {
        f"Probability of {card.groups[0]}": "under 1%"
        if percent < 1
        else "over 99%"
        if percent > 99
        else f"{percent:.0f}%",
        "Predicted": summary["predicted"],
        "Margin": f"{summary['margin']:+.2f}",
    }
    blocks: list[Block] = [Facts(facts | ({"Label in the tables": summary["label"]} if summary["label"] else {}))]
    if person.flags:
        blocks.append(Notice("The model was not validated on data like these", person.flags, "warning"))
    if summary["missing"]:
        blocks.append(Notice("Scored on part of the data", [summary["missing"]]))
    blocks += [Text(f"{card.title}. {card.prevalence_sentence}"), Link("Everyone's predictions", "report.html")]
    return [*blocks, Text(""), Link("This person's scans", person.scans_page)] if person.scans_page else blocks


def _position(card: ModelCard, margin: float) -> list[Block]:
    groups = [
        (name, NormalDist(mean, sd), colour)
        for name, (_, mean, sd), colour in zip(card.groups, card.margins, _COLOURS, strict=True)
        if mean is not None and sd
    ]
    if not groups:
        return [Text("The training groups were too small for their margins to be kept in the model.")]
    ends = [margin, *(normal.mean + side * normal.stdev for _, normal, _ in groups for side in (-3.5, 3.5))]
    low, width, narrowest = min(ends), max(ends) - min(ends), min(normal.stdev for _, normal, _ in groups)
    curves = [
        {
            "name": name,
            "colour": colour,
            "points": [
                ((normal.mean + z * normal.stdev - low) / width, exp(-z * z / 2) * narrowest / normal.stdev)
                for z in _CURVE_POINTS
            ],
            "below": normal.cdf(margin),
        }
        for name, normal, colour in groups
    ]
    step = 2.0 ** ceil(log2(width / 10))
    ticks = [((n * step - low) / width, n * step) for n in range(ceil(low / step), floor((low + width) / step) + 1)]
    return [Html(render_template("position.html", curves=curves, person=(margin - low) / width, ticks=ticks))]


def _drivers(card: ModelCard, contributions: Mapping[tuple[str, str], float]) -> list[Block]:
    by_modality: dict[str, float] = defaultdict(float)
    for (modality, _), value in contributions.items():
        by_modality[modality] += value
    largest = sorted(contributions.items(), key=lambda item: -abs(item[1]))[:_BARS]
    charts = {
        "By modality": [(modality, value) for modality, value in by_modality.items() if value],
        "The regions and features that counted most": [(f"{name} ({of})", value) for (of, name), value in largest],
    }
    return [
        Html(render_template("contributions.html", title=title, bars=bars, groups=card.groups, colours=_COLOURS))
        for title, bars in charts.items()
        if len(bars) > 1 or title != "By modality"
    ]


def _against_controls(card: ModelCard, person: PersonScore) -> Table:
    mean, sd = person.control_ages
    if isnan(person.age) or isnan(sd):
        who = f"all {card.groups[1]} people of the training study, since age is unknown for them or for this person"
    else:
        who = f"{card.groups[1]} people aged {person.age:.0f}, by a straight line through the training study's"
        if abs(person.age - mean) > _FAR_FROM_CONTROL_AGES_SD * sd:
            who += f". They were {mean:.0f} ± {sd:.0f} years old, so this is an extrapolation and z allows for that"
    rows = [
        {
            "Modality": one.modality,
            "Region or feature": one.name,
            "Value": one.value,
            "Controls": one.expected,
            "z": one.z,
        }
        for one in sorted(person.measurements, key=lambda one: 0 if isnan(one.z) else -abs(one.z))
    ]
    caption = (
        f"The most unusual first. Controls are {who}. About 1 value in 20 lies beyond z = ±2 by chance. mri values are "
        "grey-matter volumes in cubic mm, corrected for TIV if the model's were; pet values are SUVRs."
    )
    return Table("Values against controls", caption, rows)
