"""Who has a true TIV, and whether the study is corrected for it."""

from collections import Counter
from collections.abc import Mapping
from functools import cache

from bidsclf.dataset.external_maps import CAT12_REPORT, read_tiv_ml
from bidsclf.dataset.models import Recipe
from bidsclf.dataset.names import Visit as VisitId
from bidsclf.dataset.visit_records import Visit, VisitRecords
from bidsclf.dataset.vocabulary import TIV
from bidsclf.levels.cohort.scans import MRI, VisitScans

REFERENCE_TIV_ML = 1500.0
# Up to this share, scans without a TIV are left out; past it, that costs more than going without the correction.
_MOST_LEFT_OUT = 0.2


class HeadSizes:
    """The TIVs of a study's scans, all on one definition.

    A saved model's `recipe` fixes the correction, whatever the scans are like.
    """

    def __init__(self, records: VisitRecords, scans: Mapping[Visit, VisitScans], recipe: Recipe | None) -> None:
        wanted, fixed = recipe.tiv_corrected if recipe else records.settings.tiv_correction, recipe is not None
        self._exponent = recipe.tiv_exponent if recipe else 1.0
        usable = {visit: one for visit, one in scans.items() if one.has(MRI)}
        self._known: dict[VisitId, float | tuple] = {}
        self._cause = "is skull-stripped, so it has no true TIV"
        self.notes: list[str] = []
        externals = [one.external for one in usable.values() if one.external]
        if externals:
            self._add_external(records, usable)
        else:
            whole = {visit: one.t1w for visit, one in usable.items() if one.t1w and not one.t1w.stripped}
            self._known = {_id(visit): t1w.tiv_ml for visit, t1w in whole.items()}
        without = sum(_id(visit) not in self._known for visit in usable)
        wanted = wanted and bool(usable) and all(external.source.holds_head_size for external in externals)
        too_many = without > _MOST_LEFT_OUT * len(usable) and not fixed
        self.corrected = wanted and not too_many
        if too_many:
            self._known = {}
        if without and not fixed:
            self.notes.append(self._note(without, len(usable), bool(externals)))
        self.any_known = bool(self._known)
        self._read = cache(read_tiv_ml)

    def tiv_ml(self, scans: VisitScans | None) -> float:
        """NaN where there is no true TIV."""
        known = self._known.get((scans.participant_id, scans.session_id), float("nan")) if scans else float("nan")
        return self._read(known) if isinstance(known, tuple) else known

    def factor(self, scans: VisitScans | None) -> float:
        if self.corrected and scans and scans.has(MRI):
            return (REFERENCE_TIV_ML / self.tiv_ml(scans)) ** self._exponent
        return 1.0

    def admitted(self, scans: VisitScans) -> VisitScans:
        """A scan that cannot be corrected is never pooled with corrected ones."""
        if self.corrected and scans.has(MRI) and (scans.participant_id, scans.session_id) not in self._known:
            return scans.without(MRI, f"the scan {self._cause}, and the volumes are corrected for TIV")
        return scans

    def _add_external(self, records: VisitRecords, usable: Mapping[Visit, VisitScans]) -> None:
        files = {_id(visit): one.external.tiv_files for visit, one in usable.items() if one.external}
        ways = Counter(way for open_ways in files.values() for way in open_ways)
        column = records.role(TIV)
        if ways and not column.given_name:
            way = ways.most_common(1)[0][0]
            self._known = {visit: open_ways[way] for visit, open_ways in files.items() if way in open_ways}
            self._cause = f"lacks its {way}, so it has no TIV"
        else:
            way = "tables"
            records.check(column)
            readings = {_id(visit): records.read(column, visit) for visit in usable}
            self._known = {visit: float(reading.value) for visit, reading in readings.items() if reading}
            self._cause = "has no TIV beside its map or in a table (see --tiv-column)"
        if self._known and way != CAT12_REPORT:
            self.notes.append(f"The TIVs come from the {way}.")

    def _note(self, without: int, total: int, external: bool) -> str:
        cause = f"For {without} of {total} scans, the scan {self._cause}."
        if self.corrected:
            return f"{cause} They are left out. To keep them and correct nobody, use --no-tiv-correction."
        why = "" if external else " Correcting by the brain's own volume would remove the atrophy."
        return f"{cause} Nobody's volumes are corrected for TIV, so head size adds to every difference.{why}"


def _id(visit: Visit) -> VisitId:
    return visit.participant_id, visit.session_id
