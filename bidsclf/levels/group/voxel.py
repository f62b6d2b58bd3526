"""The voxel-wise study of Retico et al. 2015: VBM, the classifiers, and conversion from MCI."""

from collections.abc import Sequence
from dataclasses import replace

from bidsclf.levels.cohort.cohort import Cohort
from bidsclf.levels.group.conversion import CONVERSION, TRAINING, conversion_obstacle, report_conversion
from bidsclf.levels.group.results import AnalysisResult, Part
from bidsclf.levels.group.rfe import report_classifiers, rfe_methods
from bidsclf.levels.group.rfe_run import run_classifiers
from bidsclf.levels.group.study import Study
from bidsclf.levels.group.vbm import run_vbm, too_few_for_vbm, vbm_methods
from bidsclf.levels.group.voxel_maps import MapSpace
from bidsclf.reports.map_viewer import Layer, map_viewer

_NO_MAPS = (
    "The study has no grey-matter maps. They come with the mri modality, from the participant level or from CAT12, SPM "
    "or CAPS output given to --derivatives."
)


def run_voxel_analyses(study: Study, wanted: Sequence[str]) -> list[AnalysisResult]:
    """Each of `vbm`, `rfe` and `conversion` that is wanted. One that the data do not allow says why."""
    analyses = _Analyses(study, wanted)
    steps = {"vbm": analyses.vbm, "rfe": analyses.rfe, "conversion": analyses.conversion}
    return analyses.with_viewer([step() for name, step in steps.items() if name in wanted])


class _Analyses:
    """What the three analyses share: the maps, one run of the classifiers on AD against controls, and the viewer."""

    def __init__(self, study: Study, wanted: Sequence[str]) -> None:
        self._study, self._data, self._wanted = study, study.data, wanted
        self._spaces: dict[str, MapSpace] = {}
        self._layers: list[Layer] = []
        self._conversion: AnalysisResult | None = None

    def vbm(self) -> AnalysisResult:
        spaces = {contrast: contrast for contrast in self._data.contrasts}
        if not self._lacks(CONVERSION):
            spaces.setdefault(CONVERSION, CONVERSION if self._lacks(TRAINING) else TRAINING)
        parts, left_out, methods = [], [], ""
        for contrast, space in spaces.items():
            if reason := self._lacks(contrast) or too_few_for_vbm(self._cohort(contrast), self._study.settings):
                left_out.append(reason)
                continue
            part, layers = run_vbm(self._space(space), self._cohort(contrast))
            parts.append(part)
            self._layers += layers
            methods = vbm_methods(self._space(space))
        return _result("vbm", parts, methods, left_out)

    def rfe(self) -> AnalysisResult:
        parts, left_out, methods = [], [], ""
        for contrast in self._data.contrasts:
            if reason := self._lacks(contrast) or self._study.too_few(self._cohort(contrast)):
                left_out.append(reason)
                continue
            parts.append(self._classify(contrast))
            methods = rfe_methods(self._space(contrast))
        return _result("rfe", parts, methods, left_out)

    def conversion(self) -> AnalysisResult:
        if self._conversion:
            return self._conversion
        if outside := self._people_with_mci():
            with run_classifiers(self._space(TRAINING), outside) as run:
                result = report_conversion(self._study, run)
            return replace(result, methods=f"{rfe_methods(run.space)} {result.methods}")
        if reason := conversion_obstacle(self._study, maps=False):
            return _result("conversion", [], "", [reason])
        why = conversion_obstacle(self._study, maps=True) if self._data.has_maps else _NO_MAPS
        return replace(report_conversion(self._study, None), left_out=[f"No voxel-wise model was scored. {why}"])

    def with_viewer(self, results: list[AnalysisResult]) -> list[AnalysisResult]:
        """The results, with the page's one map viewer after the last section."""
        layers = [layer for layer in self._layers if layer.volume.data.any()]
        if not layers:
            return results
        last = next(result for result in reversed(results) if result.parts)
        anatomy = next(iter(self._spaces.values())).anatomy
        viewer = Part("Explore the maps", last.parts[-1].cohort, [map_viewer(layers, anatomy)])
        return [replace(last, parts=[*last.parts, viewer]) if result is last else result for result in results]

    def _classify(self, contrast: str) -> Part:
        outside = self._people_with_mci() if contrast == TRAINING else None
        with run_classifiers(self._space(contrast), outside) as run:
            part, layers = report_classifiers(run)
        self._layers += layers
        if outside:
            self._conversion = report_conversion(self._study, run)
        return part

    def _people_with_mci(self) -> Cohort | None:
        """Those whose conversion is to be predicted from their maps."""
        if "conversion" in self._wanted and self._data.has_maps and not conversion_obstacle(self._study, maps=True):
            return self._cohort(CONVERSION)
        return None

    def _lacks(self, contrast: str) -> str | None:
        return self._data.lacks(contrast, maps=True) if self._data.has_maps else _NO_MAPS

    def _cohort(self, contrast: str) -> Cohort:
        return self._data.cohort(contrast, maps=True)

    def _space(self, contrast: str) -> MapSpace:
        if contrast not in self._spaces:
            self._spaces[contrast] = MapSpace(self._study, self._cohort(contrast))
        return self._spaces[contrast]


def _result(name: str, parts: Sequence[Part], methods: str, left_out: Sequence[str]) -> AnalysisResult:
    return AnalysisResult(name, parts, [part.cohort for part in parts], methods, list(dict.fromkeys(left_out)))
