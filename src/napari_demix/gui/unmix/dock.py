"""The widget that napari docks."""

from napari.components import ViewerModel

from napari_demix.gui.dock import Dock
from napari_demix.gui.unmix.controller import UnmixController
from napari_demix.gui.unmix.views.page import UnmixView


class UnmixDock(Dock):
    def __init__(self, viewer: ViewerModel) -> None:
        view = UnmixView()
        super().__init__(viewer, view)
        self.controller = UnmixController(viewer, view)
