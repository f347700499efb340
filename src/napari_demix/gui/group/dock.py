"""The widget that napari docks."""

from functools import cached_property
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING

from napari.components import ViewerModel
from qtpy.QtCore import QTimer
from qtpy.QtGui import QShowEvent

from napari_demix.gui.dock import Dock
from napari_demix.gui.group.view import GroupView
from napari_demix.gui.priority import set_aside_loaded

if TYPE_CHECKING:
    from napari_demix.gui.group.controller import GroupController


class GroupDock(Dock):
    """Shows at once, and wakes when pandas and SciPy have been imported in the background."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer, GroupView())
        self.view.setEnabled(False)
        self._importing = Thread(target=import_module, args=[f"{__package__}.controller"])
        self._alarm = QTimer(self, interval=20)
        self._alarm.timeout.connect(self._wake)

    @cached_property
    def controller(self) -> "GroupController":
        from napari_demix.gui.group.controller import GroupController

        controller = GroupController(self._viewer, self.view)
        self.view.setEnabled(True)
        return controller

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._importing.ident is None:
            self._importing.start()
        self._alarm.start()

    def _wake(self) -> None:
        if not self._importing.is_alive():
            self._alarm.stop()
            if self.isVisible() and not self.view.isEnabled():
                self.controller  # noqa: B018
                set_aside_loaded(self._viewer, self)
