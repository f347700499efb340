"""The study on display, which the tabs of the dock share."""

from qtpy.QtCore import QObject, Signal

from napari_demix.api.studies.study import Study
from napari_demix.api.studies.viewing.findings import Finding
from napari_demix.api.studies.viewing.overview import Overview


class Shown(QObject):
    """``study``, ``overview`` and ``component`` are set before any signal is first sent."""

    opened = Signal()
    """Jobs for the previous study must end on this."""
    component_changed = Signal()
    renamed = Signal()
    noise_changed = Signal()
    finding_changed = Signal()
    voxel_changed = Signal()

    study: Study
    overview: Overview

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_open = False
        self.component = 0
        self.finding: Finding | None = None
        self.voxel: tuple[int, ...] | None = None

    def open(self, study: Study, overview: Overview, component: int) -> None:
        self.study, self.overview, self.component = study, overview, component
        self.finding, self.voxel, self.is_open = None, None, True
        self.opened.emit()

    def choose_component(self, component: int) -> None:
        if component not in (-1, self.component):
            self.component = component
            self.component_changed.emit()

    def choose_finding(self, finding: Finding | None) -> None:
        if finding is not self.finding:
            self.finding = finding
            self.finding_changed.emit()

    def choose_voxel(self, voxel: tuple[int, ...]) -> None:
        self.voxel = voxel
        self.voxel_changed.emit()
