"""Who is in each group of a contrast, and why everyone else is not."""

from collections import Counter
from dataclasses import dataclass, field

from bidsclf.dataset.diagnoses import ConversionRule, Outcome, follow_up, label_column
from bidsclf.dataset.person_tables import shortened
from bidsclf.dataset.visit_records import Reading
from bidsclf.dataset.vocabulary import CONVERSION, CONVERTER, DIAGNOSIS, MCI, NON_CONVERTER, broad_group, squeezed
from bidsclf.levels.cohort.cohort import Decision, commonest_reasons
from bidsclf.levels.cohort.groups import Contrast, shown_label
from bidsclf.levels.cohort.scans import person_left_out
from bidsclf.levels.cohort.sources import Sources
from bidsclf.levels.cohort.visits import Candidate, Choice

_OTHER_GROUP = ", not in the contrast"


@dataclass
class Members:
    """`groups` gives each included person's group, or None for someone in neither who is to be scored all the same."""

    decisions: list[Decision] = field(default_factory=list)
    included: list[Candidate] = field(default_factory=list)
    groups: list[str | None] = field(default_factory=list)
    written: Counter[str] = field(default_factory=Counter)
    """How many people, included or not, have each label as the tables spell it."""

    def why_empty(self, group: str) -> str:
        """What is there instead."""
        commonest = sorted(self.written.items(), key=lambda item: (-item[1], item[0]))
        there = shortened([f"{label} ({count})" for label, count in commonest]) or "none"
        reasons = commonest_reasons(one for one in self.decisions if not one.reason.endswith(_OTHER_GROUP))
        return f"nobody who can be used is in the group {group}. The labels are: {there}. {reasons}".strip()


class Membership:
    def __init__(self, sources: Sources) -> None:
        self._sources, self._records, self._settings = sources, sources.records, sources.settings
        self._rule = ConversionRule(self._settings.horizon, self._settings.date_window)
        # DX_bl says nothing of later visits, but DX does.
        of_baseline = squeezed(self._settings.label_column) in DIAGNOSIS.baseline_names
        self._followed = label_column(self._records, DIAGNOSIS.name) if of_baseline else sources.label
        self._stated = self._records.role(CONVERSION)
        self._records.check(self._stated)

    def members(self, contrast: Contrast, choices: dict[str, Choice], keep_others: bool = False) -> Members:
        members = Members()
        for person in self._sources.people:
            if person not in choices:
                reason = person_left_out(person, self._settings) or "has no visit in --session-label"
                members.decisions.append(Decision(person, None, None, False, reason))
                continue
            choice = choices[person]
            candidate, diagnosis = choice.candidate, choice.candidate.diagnosis
            group, why_not = self._group(contrast, candidate, diagnosis) if diagnosis else (None, "")
            included = choice.usable and (keep_others or not why_not)
            reason = choice.reason if included or not choice.usable else why_not
            label = group or (shown_label(diagnosis) if diagnosis else None)
            members.decisions.append(Decision(person, candidate.visit.session_id, label, included, reason))
            members.written.update([diagnosis.cell.text] if diagnosis else [])
            if included:
                members.included.append(candidate)
                members.groups.append(None if why_not else group)
        return members

    def _group(self, contrast: Contrast, candidate: Candidate, diagnosis: Reading) -> tuple[str | None, str]:
        outcome = self.outcome(candidate) if contrast.needs_conversion else Outcome(None)
        group = contrast.group_of(diagnosis, outcome.group)
        if group is None:
            return None, outcome.reason or f"is {outcome.group or shown_label(diagnosis)}{_OTHER_GROUP}"
        if self._settings.stable_diagnosis and not outcome.group and self._followed:
            for visit, word in follow_up(self._records, self._followed, candidate.later):
                if broad_group(word) != broad_group(str(diagnosis.value)):
                    return group, f"the diagnosis changed to {word} at {visit.session_id}, and it must be stable"
        return group, ""

    def outcome(self, candidate: Candidate) -> Outcome:
        """Whether someone with MCI converted. For anyone else there is no outcome and no reason."""
        word = str(candidate.diagnosis.value) if candidate.diagnosis else ""
        if broad_group(word) != MCI or self._followed is None:
            return Outcome(None)
        if self._settings.conversion_column:
            stated = self._records.read(self._stated, candidate.visit)
            return Outcome(str(stated.value)) if stated else Outcome(None, f"no value in {self._stated.given_name}")
        if word in (CONVERTER, NON_CONVERTER):
            return Outcome(word)
        return self._rule.outcome(candidate.visit, follow_up(self._records, self._followed, candidate.later))
