"""The widget that napari docks."""

from napari.components import ViewerModel

from napari_demix.gui.camera import follow_anatomy
from napari_demix.gui.unmix.controller import UnmixController
from napari_demix.gui.unmix.view import UnmixView
from napari_demix.gui.widgets import Dock


class UnmixDock(Dock):
    def __init__(self, viewer: ViewerModel) -> None:
        view = UnmixView()
        super().__init__(view)
        follow_anatomy(viewer)
        self.controller = UnmixController(viewer, view)
