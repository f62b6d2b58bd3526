"""Invented people. One hidden severity drives every marker, each with noise of its own, so that the groups overlap."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

VISIT_MONTHS = (0, 12, 24)

# The diagnosis at each visit, and the mean severity at the first.
_COURSES = {
    "control": (("CN", "CN", "CN"), 0.0),
    "stable": (("MCI", "MCI", "MCI"), 0.3),
    "converter": (("MCI", "MCI", "AD"), 0.8),
    "dropout": (("MCI", "MCI"), 0.5),
    "dementia": (("AD", "AD"), 1.0),
}


@dataclass(frozen=True)
class Design:
    """How many people follow each course. A dropout is an MCI who leaves before conversion could be ruled out."""

    control: int = 15
    dementia: int = 15
    converter: int = 6
    stable: int = 6
    dropout: int = 1
    rescanned: int = 1


@dataclass(frozen=True)
class Person:
    participant_id: str
    seed: int
    sex: str
    age: float
    site: str
    diagnoses: tuple[str, ...]
    severity: float
    size: float
    atrophy: float
    thinning: float
    hypometabolism: float | None
    csf: dict[str, float] | None
    scan_months: tuple[int, ...]

    def visits(self) -> list[dict[str, Any]]:
        """The rows of this person's sessions file."""
        random = np.random.default_rng([self.seed, 3])
        return [
            {
                "session_id": session_id(months),
                "diagnosis": diagnosis,
                "age": round(self.age + months / 12, 1),
                "mmse": min(30, round(random.normal(29 - self.severity * (6 + months / 8), 1.3))),
            }
            for months, diagnosis in zip(VISIT_MONTHS, self.diagnoses, strict=False)
        ]


def session_id(months: int) -> str:
    return f"ses-M{months:03d}"


def invent_people(design: Design, seed: int) -> list[Person]:
    random = np.random.default_rng(seed)
    places = [(course, place) for course in _COURSES for place in range(getattr(design, course))]
    numbers = random.permutation(len(places)) + 1
    people = [_invent(f"sub-{n:02d}", design, *place, random) for n, place in zip(numbers, places, strict=True)]
    return sorted(people, key=lambda person: person.participant_id)


def _invent(participant_id: str, design: Design, course: str, place: int, random: np.random.Generator) -> Person:
    """Sex and site go by `place` within the course, which matches the groups. So does who lacks PET or CSF."""
    diagnoses, mean_severity = _COURSES[course]
    # Evenly spaced quantiles, because a random handful of people is often unlike its population.
    quantiles = (np.arange(getattr(design, course)) + 0.5) / getattr(design, course)
    mixed = np.concatenate([quantiles[::3], quantiles[1::3][::-1], quantiles[2::3]])
    severity = NormalDist(mean_severity, 0.3).inv_cdf(mixed[place])
    age, sex = round(random.uniform(62, 84), 1), "FM"[place % 2]
    rescanned = course == "converter" and place < design.rescanned
    csf = {
        "abeta42": round(1150 * np.exp(random.normal(-0.55 * severity, 0.3))),
        "tau": round(230 * np.exp(random.normal(0.45 * severity, 0.3))),
        "ptau": round(21 * np.exp(random.normal(0.5 * severity, 0.33)), 1),
    }
    return Person(
        participant_id=participant_id,
        seed=int(random.integers(2**31)),
        sex=sex,
        age=age,
        site=("north", "south")[place // 2 % 2],
        diagnoses=diagnoses,
        severity=severity,
        size=random.normal(0.93 if sex == "M" else 0.90, 0.015),
        atrophy=max(0.0, random.normal(0.07 + 0.2 * severity, 0.04)),
        thinning=max(0.0, random.normal(0.03 + 0.002 * (age - 62), 0.01)),
        hypometabolism=None if place == 3 else random.normal(0.12 * severity, 0.04),
        csf=None if place == 4 and diagnoses[0] != "MCI" else csf,
        scan_months=(0, VISIT_MONTHS[-1]) if rescanned else (0,),
    )
