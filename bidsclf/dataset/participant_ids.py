"""Whom an id in a table means. A match is exact, apart from `sub-` and ADNI's two spellings; it is never guessed."""

import re
from collections.abc import Collection

_PTID = re.compile(r"\d{3}_S_\d{4,5}", re.ASCII)
_SUMMARY_ROWS = frozenset({"total", "totals", "sum", "mean", "average"})


def participant_id(written: str, known: Collection[str]) -> str:
    """The id with its `sub-`. ADNI's `002_S_0295` is Clinica's `sub-ADNI002S0295` or the plain `sub-002S0295`."""
    label = written[4:] if written[:4].casefold() == "sub-" else written
    if f"sub-{label}" not in known and _PTID.fullmatch(label):
        label = label.replace("_", "")
        return f"sub-{label}" if f"sub-{label}" in known else f"sub-ADNI{label}"
    return f"sub-{label}"


def is_remark(written: str) -> bool:
    """Whether what stands in the id column marks a comment or a summary row."""
    return written.startswith(("#", "```")) or written.casefold() in _SUMMARY_ROWS


def likely_matches(strays: Collection[str], candidates: Collection[str]) -> dict[str, str]:
    """For each stray id, a candidate that differs only in letter case, punctuation or leading zeros."""
    if not strays:
        return {}
    by_outline = {_outline(candidate): candidate for candidate in sorted(candidates)}
    return {stray: by_outline[_outline(stray)] for stray in strays if _outline(stray) in by_outline}


def _outline(identifier: str) -> str:
    label = re.sub(r"^(sub[\W_]?)+|\.0+$", "", identifier.casefold())
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", re.sub(r"[\W_]", "", label))
