"""The widget that napari docks."""

from napari.components import ViewerModel

from napari_demix.gui.dock import Dock
from napari_demix.gui.group.controller import GroupController
from napari_demix.gui.group.view import GroupView


class GroupDock(Dock):
    def __init__(self, viewer: ViewerModel) -> None:
        view = GroupView()
        super().__init__(viewer, view)
        self.controller = GroupController(viewer, view)
