"""The widget that napari docks."""

from napari.components import ViewerModel

from napari_demix.gui.camera import follow_anatomy
from napari_demix.gui.group.controller import GroupController
from napari_demix.gui.group.view import GroupView
from napari_demix.gui.widgets import Dock


class GroupDock(Dock):
    def __init__(self, viewer: ViewerModel) -> None:
        view = GroupView()
        super().__init__(view)
        follow_anatomy(viewer)
        self.controller = GroupController(viewer, view)
