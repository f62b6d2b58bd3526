"""The voxel-wise study of Retico et al. 2015: VBM, the classifiers, and conversion from MCI."""

from collections.abc import Sequence
from dataclasses import replace

from bidsclf.levels.group.conversion import CONVERSION, TRAINING, conversion_obstacle, report_conversion
from bidsclf.levels.group.results import AnalysisResult, Part
from bidsclf.levels.group.rfe import report_classifiers, rfe_methods
from bidsclf.levels.group.rfe_run import run_classifiers
from bidsclf.levels.group.study import Study
from bidsclf.levels.group.vbm import run_vbm, too_few_for_vbm, vbm_methods
from bidsclf.levels.group.voxel_maps import MapSpace
from bidsclf.reports.map_viewer import Layer, map_viewer

_NO_MAPS = (
    "There are no grey-matter maps. Run the participant level, or give CAT12, SPM or CAPS output to --derivatives."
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
        if not self._data.has_maps:
            return _left_out("vbm", _NO_MAPS)
        contrasts = list(self._data.contrasts)
        if CONVERSION not in contrasts and not self._data.lacks(CONVERSION, maps=True):
            contrasts.append(CONVERSION)
        parts, left_out = [], []
        for contrast in contrasts:
            if reason := self._data.lacks(contrast, maps=True) or too_few_for_vbm(
                self._data.cohort(contrast, maps=True), self._study.settings
            ):
                left_out.append(reason)
                continue
            is_only_tested = contrast not in self._data.contrasts and not self._data.lacks(TRAINING, maps=True)
            part, layers = run_vbm(
                self._space(TRAINING if is_only_tested else contrast), self._data.cohort(contrast, True)
            )
            parts.append(part)
            self._layers += layers
        return _result("vbm", parts, vbm_methods(self._study.settings), left_out)

    def rfe(self) -> AnalysisResult:
        if not self._data.has_maps:
            return _left_out("rfe", _NO_MAPS)
        parts, left_out, methods = [], [], ""
        for contrast in self._data.contrasts:
            if reason := self._data.lacks(contrast, maps=True) or self._study.too_few(
                self._data.cohort(contrast, True)
            ):
                left_out.append(reason)
                continue
            converts = contrast == TRAINING and self._converts_by_maps
            with run_classifiers(
                self._space(contrast), self._data.cohort(CONVERSION, True) if converts else None
            ) as run:
                part, layers = report_classifiers(run)
            if converts:
                self._conversion = report_conversion(self._study, run)
            parts.append(part)
            self._layers += layers
            methods = rfe_methods(run.space)
        return _result("rfe", parts, methods, left_out)

    def conversion(self) -> AnalysisResult:
        if self._conversion:
            return self._conversion
        if self._converts_by_maps:
            with run_classifiers(self._space(TRAINING), self._data.cohort(CONVERSION, maps=True)) as run:
                result = report_conversion(self._study, run)
            return replace(result, methods=f"{rfe_methods(run.space)} {result.methods}")
        if reason := conversion_obstacle(self._study, maps=False):
            return _left_out("conversion", reason)
        why = conversion_obstacle(self._study, maps=True) if self._data.has_maps else _NO_MAPS
        return replace(report_conversion(self._study, None), left_out=[f"Its voxel-wise models. {why}"])

    def with_viewer(self, results: list[AnalysisResult]) -> list[AnalysisResult]:
        """The results, with the page's one map viewer after the last section."""
        layers = [layer for layer in self._layers if layer.volume.data.any()]
        if not layers:
            return results
        last = next(result for result in reversed(results) if result.parts)
        viewer = Part("Explore the maps", last.parts[-1].cohort, [map_viewer(layers, self._data.atlas)])
        return [replace(last, parts=[*last.parts, viewer]) if result is last else result for result in results]

    @property
    def _converts_by_maps(self) -> bool:
        return "conversion" in self._wanted and self._data.has_maps and not conversion_obstacle(self._study, maps=True)

    def _space(self, contrast: str) -> MapSpace:
        if contrast not in self._spaces:
            self._spaces[contrast] = MapSpace(self._study, self._data.cohort(contrast, maps=True))
        return self._spaces[contrast]


def _result(name: str, parts: Sequence[Part], methods: str, left_out: Sequence[str]) -> AnalysisResult:
    return AnalysisResult(name, parts, [part.cohort for part in parts], methods if parts else "", left_out)


def _left_out(name: str, reason: str) -> AnalysisResult:
    return _result(name, [], "", [reason])
