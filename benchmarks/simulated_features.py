"""Simulated regional features for the benchmarks of the multi-kernel study. They are not real data."""

from dataclasses import dataclass

import numpy as np

PAPER_SIZES = (93, 93, 3)
_SHARED_FACTORS = 5


@dataclass(frozen=True)
class Population:
    """Modalities of correlated features, each shifted by a severity that varies from person to person."""

    effects: list[np.ndarray]
    loadings: list[np.ndarray]

    @classmethod
    def of(cls, sizes: tuple[int, ...], generator: np.random.Generator) -> "Population":
        effects = [generator.exponential(0.4 if size > 5 else 1.0, size) for size in sizes]
        return cls(effects, [0.35 * generator.normal(size=(_SHARED_FACTORS, size)) for size in sizes])

    def sample(self, shifts: np.ndarray, generator: np.random.Generator) -> list[np.ndarray]:
        """Features of people whose groups have these mean severities; 0 for everyone means no signal."""
        people = len(shifts)
        severity = shifts + 0.35 * shifts.max() * generator.normal(size=people)
        return [
            severity[:, None] * effect
            + generator.normal(size=(people, _SHARED_FACTORS)) @ loading
            + generator.normal(size=(people, len(effect)))
            for effect, loading in zip(self.effects, self.loadings, strict=True)
        ]
