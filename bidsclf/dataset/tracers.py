"""The many spellings of a PET tracer."""

import re

FDG = "FDG"
_OTHER_NAMES = {
    FDG: ("fdg18", "fluorodeoxyglucose", "fludeoxyglucose", "deoxyglucose", "deoxydglucose", "fluorodglucose"),
    "PIB": ("pittsburgh",),
    "AV45": ("florbetapir", "amyvid", "fbp"),
    "FBB": ("florbetaben", "neuraceq", "av1"),
    "FMM": ("flutemetamol", "vizamyl", "flute"),
    "NAV4694": ("azd4694", "flutafuranol", "nav"),
    "AV1451": ("flortaucipir", "tauvid", "t807", "ftp"),
    "MK6240": ("florquinitau",),
    "PI2620": (),
    "RO948": (),
    "THK5351": (),
    "AMYLOID": (),
    "TAU": (),
}
_ISOTOPES = r"18f|f18|11c|c11|15o|o15"
_SHORTEST_TELLING_NAME = 6


def tracer_name(spelling: str) -> str:
    """One name for all spellings: `18FFDG`, `[18F]FDG` and `Fluorodeoxyglucose` give `FDG`."""
    return known_tracer(spelling) or _bare_forms(spelling)[0].upper()


def known_tracer(spelling: str) -> str | None:
    """The FDG, amyloid or tau tracer that `spelling` names, if it does."""
    forms = {*_bare_forms(spelling), *re.findall(r"[a-z0-9]+", spelling.lower())}
    for name, others in _OTHER_NAMES.items():
        for word in (name.lower(), *others):
            if word in forms or (len(word) >= _SHORTEST_TELLING_NAME and any(word in form for form in forms)):
                return name
    return None


def _bare_forms(spelling: str) -> tuple[str, str]:
    """Letters and digits without the isotope; then also with an `18` dropped whose F opens the name (`18FDG`)."""
    plain = re.sub(r"[^a-z0-9]", "", spelling.lower())
    return re.sub(rf"^({_ISOTOPES})|({_ISOTOPES})$", "", plain), plain.removeprefix("18")
