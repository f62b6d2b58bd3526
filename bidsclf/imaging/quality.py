"""A verdict on one scan's result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quality:
    """Named measures, and a sentence for each reason not to trust the result."""

    measures: dict[str, float]
    problems: list[str]

    @property
    def passed(self) -> bool:
        return not self.problems
