"""What the Group ICA dock does."""

from pathlib import Path
from typing import TYPE_CHECKING

from napari.components import ViewerModel

from napari_demix.api.studies.export import export_study
from napari_demix.api.studies.group_ica import group_ica
from napari_demix.api.studies.results import TestResult
from napari_demix.api.studies.study import Study
from napari_demix.errors import InputError
from napari_demix.gui.group.inputs import Inputs
from napari_demix.gui.group.maps import LEVEL, StudyLayers
from napari_demix.progress import Progress

if TYPE_CHECKING:
    from napari_demix.gui.group.view import GroupView


class GroupController:
    def __init__(self, viewer: ViewerModel, view: "GroupView") -> None:
        self._view = view
        self._inputs, self._layers = Inputs(viewer, view), StudyLayers(viewer)
        self.study: Study | None = None
        self.results: list[TestResult] = []
        view.panel.run_button.clicked.connect(self.run)
        view.term.currentIndexChanged.connect(self._choose_term)
        view.component.currentIndexChanged.connect(self._draw)
        view.export_button.clicked.connect(self._export)
        view.lookups.failed.connect(view.panel.complain)

    def run(self) -> None:
        """Start the analysis. It holds on to the scans' data, so their layers may be removed."""
        panel, scan_layers = self._view.panel, self._inputs.layers
        try:
            arguments = self._inputs.arguments()
        except InputError as error:
            panel.complain(str(error))
            return

        def work(progress: Progress) -> tuple[Study, list[TestResult]]:
            study = group_ica(**arguments, progress=progress, warn=False)
            results = [study.test(term, progress=progress) for term in study.terms]
            for result in results:
                result.significant()  # so that the correction, too, is computed off the GUI thread
            return study, results

        def done(result: tuple[Study, list[TestResult]]) -> None:
            for layer in scan_layers:
                layer.visible = False
            self._show(*result)

        panel.show_progress("Starting", 0)
        panel.jobs.start(work, done)

    def _show(self, study: Study, results: list[TestResult]) -> None:
        self.study, self.results = study, results
        self._layers.clear()
        self._view.term.offer([(result.name, result) for result in results], None)
        self._view.show_term(bool(results))
        self._view.results.show()
        size = f"{study.n_components} components in {len(study.scans)} scans"
        self._view.panel.say(" ".join([f"{size} of {study.mask.sum():,} voxels.", *study.notes]))
        self._choose_term()

    def _counts(self) -> list[int]:
        """The significant voxels of each component, or nothing without covariates."""
        result = self._view.term.value
        return [] if result is None else (result.p_fdr < LEVEL).sum(axis=(1, 2, 3)).tolist()

    def _choose_term(self) -> None:
        assert self.study is not None
        counts = self._counts() or [0] * self.study.n_components
        labels = [f"{k + 1}" + f" ({n:,} significant)" * bool(n) for k, n in enumerate(counts)]
        best = counts.index(max(counts)) if any(counts) else self._view.component.value
        self._view.component.offer(list(zip(labels, range(len(labels)), strict=True)), best)
        self._draw()

    def _draw(self) -> None:
        assert self.study is not None
        result, component = self._view.term.value, self._view.component.value
        self._layers.show(self.study, result, component)
        lines = [f"Green: the network, in {self.study.units}. Left is left."]
        if result is not None:
            counts, where = (
                self._counts(),
                f"a false discovery rate of {LEVEL:g} over all components",
            )
            if counts[component]:
                sign = "Warm" if result.effect is None else "Warm is positive, cold negative"
                lines += [
                    f"{counts[component]:,} voxels pass {where}.",
                    f"{sign}: {result.meaning}.",
                ]
            else:
                lines.append(f"No voxel{' of this component' * any(counts)} passes {where}.")
        self._view.summary.setText("\n".join(lines))

    def _export(self) -> None:
        study, results, panel = self.study, self.results, self._view.panel
        if study is None or panel.jobs.busy or not (folder := self._view.ask_for_folder()):
            return
        panel.show_progress("Writing maps", 0)
        panel.jobs.start(
            lambda _: export_study(study, results, Path(folder)),
            lambda paths: panel.say(f"Wrote {len(paths)} files to {folder}."),
        )
