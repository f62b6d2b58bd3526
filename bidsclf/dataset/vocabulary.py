"""The usual names of clinical columns and the usual words for their values."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from bidsclf.dataset.cells import Cell, as_day, as_number, number_in

Value = float | str
CN, MCI, AD, CONVERTER, NON_CONVERTER = "CN", "MCI", "AD", "MCIc", "MCInc"
_ADNI_BLANKS = frozenset({"-1", "-4", "-1.0", "-4.0"})
TIV_RANGE_ML = (300, 4000)


def squeezed(name: str) -> str:
    """A name without its letter case, punctuation and bracketed unit: `Total tau (pg/mL)` is `totaltau`.

    A bracket that names another source than CSF stays, as `tau (plasma)` is another measurement.
    """
    return re.sub(r"(?<=\S) ?[(\[](?!.*(?:plasma|serum|blood|pet|suvr))[^(\[]*[)\]]$|[\W_]", "", name.casefold())


def _meanings(**words: str) -> dict[str, str]:
    return {word: meaning for meaning, listed in words.items() for word in listed.split()}


_DIAGNOSES = _meanings(
    CN="cn nl nc hc cu ctl ctrl control controls normal healthy healthycontrol healthycontrols normalcontrol "
    "cognitivelynormal cognitivelyunimpaired nondemented",
    MCI="mci mildcognitiveimpairment",
    AD="ad dementia demented addementia alzheimer alzheimers alzheimerdisease alzheimersdisease probablead",
    SMC="smc",
    EMCI="emci earlymci",
    LMCI="lmci latemci",
    aMCI="amci amnesticmci",
    MCIc="mcic pmci cmci",
    MCInc="mcinc smci ncmci",
)
_SUBGROUPS = {"SMC": CN, "EMCI": MCI, "LMCI": MCI, "aMCI": MCI, CONVERTER: MCI, NON_CONVERTER: MCI}
_SEXES = _meanings(
    M="m male man",
    F="f female woman w",
    other="o other d diverse x nonbinary u unknown intersex undisclosed notreported prefernottosay",
)
_CONVERSIONS = _meanings(
    MCIc="1 yes y true converter converted progressive progressor mcic pmci cmci",
    MCInc="0 no n false nonconverter notconverted stable mcinc smci ncmci",
)


@lru_cache(maxsize=4096)
def diagnosis_word(text: str) -> str:
    """The standard word for a diagnosis, such as CN or EMCI; any other text in lower case."""
    # Signs and brackets tell groups apart, as in `CN+` and `Dementia (FTD)`, so only spacing is let go.
    before, _, present = text.casefold().rpartition(" to ")
    plain = re.sub(r"[ _'\N{RIGHT SINGLE QUOTATION MARK}]|\.$|-(?=\w)", "", present)
    if plain in _DIAGNOSES and (not before or before.replace(" ", "") in _DIAGNOSES):
        return _DIAGNOSES[plain]
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", text.casefold()))


def broad_group(word: str) -> str:
    """MCI for EMCI, and so on."""
    return _SUBGROUPS.get(word, word)


def agree(one: Value, other: Value) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6)
    one, other = str(one), str(other)
    return one.casefold() == other.casefold() or broad_group(one) == other or broad_group(other) == one


def as_value(cell: Cell) -> Value:
    number = number_in(cell)
    return cell.text if number is None else number


def _as_diagnosis(cell: Cell) -> str:
    return diagnosis_word(cell.text)


def _as_sex(cell: Cell) -> Value:
    """M, F or other. A numeric code stays a number: which sex it means does not matter to a covariate."""
    sex = _SEXES.get(squeezed(cell.text)) or number_in(cell)
    if sex is None:
        raise cell.fault("is not a known sex. Write M, F, other or n/a.")
    return sex


def _as_apoe(cell: Cell) -> Value:
    """A genotype however it is written (34, E4/E3) as `e3/e4`; a count of e4 alleles as a number."""
    alleles = re.fullmatch(r"(?:apo)?[eε]?([234])[ /_|,-]?[eε]?([234])(?:\.0)?", cell.text.casefold())
    return "e{}/e{}".format(*sorted(alleles.groups())) if alleles else as_value(cell)


def _as_site(cell: Cell) -> str:
    """Site numbers are names, and `011` is the site that a spreadsheet shows as `11`."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", cell.text)


def _as_conversion(cell: Cell) -> str:
    stated = _CONVERSIONS.get(squeezed(cell.text.removesuffix(".0")))
    if stated is None or cell.text.startswith("-"):
        raise cell.fault("does not say whether the person converted. Write yes, no or n/a.")
    return stated


def _as_tiv_ml(cell: Cell) -> float:
    """Litres, millilitres and cubic millimetres are a thousandfold apart, and heads are not."""
    number = as_number(cell)
    for millilitres in (number, number * 1000, number / 1000):
        if TIV_RANGE_ML[0] <= millilitres <= TIV_RANGE_ML[1]:
            return millilitres
    raise cell.fault("cannot be an intracranial volume in litres, ml or cubic mm. Write n/a if it is missing.")


def _between(low: float, high: float, what: str) -> Callable[[Cell], float]:
    def parse(cell: Cell) -> float:
        number = as_number(cell)
        if not low <= number <= high:
            raise cell.fault(f"cannot be {what}. Write n/a if it is missing.")
        return number

    return parse


@dataclass(frozen=True, eq=False)
class Role:
    """A kind of column. Its names are squeezed, and the earlier wins where a table has several."""

    name: str
    parse: Callable[[Cell], Value]
    names: tuple[str, ...] = ()
    vague_names: tuple[str, ...] = ()
    """Names that may mean something else, used only when no table has a better one."""
    lifelong: bool = False
    """Whether it never changes, so that all of a person's rows speak for every visit."""
    carried: bool = False
    """Whether the baseline visit's value stands in at a visit that has none."""
    blank_codes: frozenset[str] = frozenset()
    """What stands for a missing value in it, beside the usual words."""

    @cached_property
    def baseline_names(self) -> tuple[str, ...]:
        """Names such as `DX_bl` and `diagnosis_sc`, whose value is the person's at baseline on every row."""
        forms = ("{}bl", "{}baseline", "baseline{}", "{}sc")
        return tuple(form.format(name) for form in forms for name in self.names)


def _names(listed: str) -> tuple[str, ...]:
    return tuple(listed.split())


def _marker(name: str, listed: str) -> Role:
    forms = ("{}", "csf{}", "{}csf", "adni{}")
    return Role(name, as_number, tuple(form.format(word) for word in listed.split() for form in forms))


DIAGNOSIS = Role("diagnosis", _as_diagnosis, _names("diagnosis dx dx1"), _names("researchgroup group"))
AGE = Role(
    "age",
    _between(0, 130, "an age in years"),
    _names("age ageatscan ageatvisit ageyears"),
    carried=True,
    blank_codes=_ADNI_BLANKS,
)
SEX = Role("sex", _as_sex, _names("sex ptgender gender"), lifelong=True)
MMSE = Role(
    "mmse", _between(0, 30, "an MMSE score"), _names("mmse mms mmscore mmsetotal mmsescore"), blank_codes=_ADNI_BLANKS
)
APOE = Role("apoe", _as_apoe, _names("apoe4 apoee4"), _names("apoe apoegenotype"), lifelong=True)
SITE = Role("site", _as_site, _names("site siteid centre center"), carried=True)
ABETA42 = _marker("abeta42", "abeta42 abeta ab42 abeta142 ab142 aβ42 aβ142 amyloid42 amyloidbeta42 amyloidbeta")
TAU = _marker("tau", "ttau totaltau tau tautotal")
PTAU = _marker("ptau", "ptau ptau181 ptau181p phosphotau phosphorylatedtau")
MONTHS = Role("months", as_number, _names("months month monthsfrombaseline monthssincebaseline visitmonths m"))
DATE = Role("date", as_day, _names("examdate examinationdate visitdate date acqtime acqdate scandate"))
TIV = Role("tiv", _as_tiv_ml, _names("tiv tivml icv etiv adniicv"), carried=True)
CONVERSION = Role("conversion", _as_conversion, carried=True)

CSF_MARKERS = (ABETA42, TAU, PTAU)
CLINICAL_ROLES = (DIAGNOSIS, AGE, SEX, MMSE, APOE, SITE, *CSF_MARKERS)
ID_NAMES = _names("participantid ptid participant subjectid subject subjid subid sub patientid id")
SESSION_NAMES = _names("sessionid session ses viscode2 viscode visitcode visitid visit timepoint")


def role_of(column: str) -> Role | None:
    name = squeezed(column)
    known = (role for role in CLINICAL_ROLES if name in (*role.names, *role.vague_names, *role.baseline_names))
    return next(known, None)
