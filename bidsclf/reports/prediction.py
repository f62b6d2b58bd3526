"""The predict level's report on a whole cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bidsclf.learning.predictions import Predictions
from bidsclf.reports.blocks import Block, Facts, Link, Notice, Section, Table, Text
from bidsclf.reports.page import MISSING, format_value
from bidsclf.reports.wording import METRIC_NAMES, with_interval

Row = Mapping[str, Any]


@dataclass(frozen=True)
class ModelCard:
    """`margins` has the size, mean and SD of the positive and then the negative training group."""

    name: str
    groups: tuple[str, str]
    modalities: Sequence[str]
    margins: Sequence[tuple[int, float | None, float | None]]
    scores: Sequence[Row]
    prevalence: float

    @property
    def title(self) -> str:
        return f"{self.groups[0]} against {self.groups[1]}, by the {self.name} model on {', '.join(self.modalities)}"

    @property
    def prevalence_sentence(self) -> str:
        return (
            f"Probabilities are those of being {self.groups[0]} rather than {self.groups[1]}, among people of whom "
            f"{100 * self.prevalence:.3g}% are {self.groups[0]} (the prevalence; set it with --prevalence). The model "
            "knows no other condition."
        )


@dataclass(frozen=True)
class ExternalTest:
    groups: tuple[str, str]
    scores: Sequence[Row]
    predictions: Predictions
    reliability: Sequence[Row]


def cohort_sections(
    card: ModelCard,
    people: Mapping[str, Row],
    left_out: Sequence[Row],
    worries: Sequence[str],
    test: ExternalTest | None,
) -> list[Section]:
    """`people` maps the path of each person's page to their row of predictions.tsv."""
    sections = [Section("Summary", _summary(card, list(people.values()), len(left_out), worries))]
    if test:
        sections.append(Section("External scores", _external(card, test)))
    sections += [Section("People", _people(card, people, left_out)), Section("The model", _model(card))]
    return sections


def _summary(card: ModelCard, people: Sequence[Row], left_out: int, worries: Sequence[str]) -> list[Block]:
    counts = {f"Predicted {group}": sum(row["predicted"] == group for row in people) for group in card.groups}
    counts = {
        "Scored": len(people),
        **counts,
        "Flagged": sum(bool(row["flags"]) for row in people),
        "Left out": left_out,
    }
    blocks: list[Block] = [
        Facts({label: str(count) for label, count in counts.items()}),
        Text(card.prevalence_sentence),
    ]
    return [*blocks, Notice("What should worry you", worries, "warning")] if worries else blocks


def _external(card: ModelCard, test: ExternalTest) -> list[Block]:
    from bidsclf.reports.calibration import calibration_figure

    positives, negatives = test.predictions.group_sizes
    trained = {row.get("metric"): row for row in card.scores}
    rows = [
        {
            "Metric": _metric(row),
            "Here": _interval(row),
            "In cross-validation": _interval(trained.get(row["metric"], {})),
        }
        for row in test.scores
    ]
    caption = (
        f"On the {positives} {test.groups[0]} and {negatives} {test.groups[1]} whose labels are known, with 95% "
        "intervals. The Brier score is the mean squared error of the probabilities: 0 is perfect, and saying 50% for "
        "everyone gives 0.25. The numbers are in scores.tsv."
    )
    return [Table("Scores", caption, rows), calibration_figure(test.predictions, test.reliability, card.prevalence)]


def _people(card: ModelCard, people: Mapping[str, Row], left_out: Sequence[Row]) -> list[Block]:
    headings = {"session_id": "Visit", "margin": "Margin", "probability": f"Probability of {card.groups[0]}"}
    headings |= {"predicted": "Predicted", "label": "Label", "missing": "Missing", "flags": "Flags"}
    used = {key: heading for key, heading in headings.items() if any(row[key] is not None for row in people.values())}
    rows = [
        {"Person": Link(row["participant_id"], page)}
        | {heading: "" if row[key] is None else row[key] for key, heading in used.items()}
        for page, row in people.items()
    ]
    caption = "Each id leads to the person's page. The predicted group is the likelier one at the stated prevalence."
    blocks: list[Block] = [Table("Predictions", caption, rows)]
    if left_out:
        reasons = [{"Person": row["participant_id"], "Reason": row["reason"]} for row in left_out]
        blocks.append(Table("Left out", "People in the dataset who have no prediction.", reasons))
    return blocks


def _model(card: ModelCard) -> list[Block]:
    sizes = " and ".join(f"{people} {group}" for group, (people, _, _) in zip(card.groups, card.margins, strict=True))
    caption = f"Cross-validated on its training study, {sizes}, with 95% intervals. Another cohort may give less."
    return [
        Table("Validated scores", caption, [{"Metric": _metric(row), "Score": _interval(row)} for row in card.scores])
    ]


def _metric(row: Row) -> str:
    return (METRIC_NAMES | {"brier": "Brier score"}).get(str(row.get("metric")), MISSING)


def _interval(row: Row) -> str:
    """A model's scores are someone else's file, in which any of these may be absent."""
    numbers = [value for key in ("value", "ci_low", "ci_high") if isinstance(value := row.get(key), float)]
    return with_interval(numbers[0], numbers[1], numbers[2]) if len(numbers) == 3 else format_value(row.get("value"))
