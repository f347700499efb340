"""The tabs of the Group ICA dock, and the controls that stay below them."""

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from napari_demix.gui.dialogs import Dialogs
from napari_demix.gui.dock import RunPanel
from napari_demix.gui.group.navigation import PLANES
from napari_demix.gui.group.views.charts import Trace
from napari_demix.gui.group.views.components import ComponentsPage
from napari_demix.gui.group.views.effects import EffectsPage
from napari_demix.gui.group.views.model import ModelPage
from napari_demix.gui.group.views.saving import SavePage
from napari_demix.gui.group.views.study import StudyPage
from napari_demix.gui.layout import row
from napari_demix.gui.widgets import Choice


class GroupView(QWidget):
    dropped = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self.dialogs = Dialogs(self)
        self.study, self.model = StudyPage(), ModelPage()
        self.components, self.effects, self.saving = ComponentsPage(), EffectsPage(), SavePage()
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.tabBar().setDrawBase(False)
        for page, name, tip in (
            (self.study, "Study", "The scans and their covariates"),
            (self.model, "Model", "What is modelled, the mask, and the number of components"),
            (self.components, "Components", "After a run: the networks and their time courses"),
            (self.effects, "Effects", "After a run: significance maps, clusters and plots"),
            (self.saving, "Save", "After a run: the study, a report, figures, maps and tables"),
        ):
            self.tabs.setTabToolTip(self.tabs.addTab(page, name), tip)
        self.plane = Choice("The plane of the slice. Letters in the image mark its sides.")
        self.plane.offer([(name, name) for name in PLANES], None)
        self.underlay = Choice("The grey image under the maps. It must be in the scans' space.")
        self._looking = row(self.plane, self.underlay)
        self.trace = Trace()
        self.trace.hide()
        self.panel = RunPanel("Run", "Find the networks, and test the covariates in each")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 4, 0)
        layout.addWidget(self.tabs, stretch=1)
        for widget in (self._looking, self.trace, self.panel):
            layout.addWidget(widget)
        # On macOS a click gives a button no focus, and a value that is being typed would not count.
        for widget in (self.panel.run_button, self.model.preview):
            widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAcceptDrops(True)
        self.allow_results(False)
        self.tabs.currentChanged.connect(self._fit_to_tab)

    def allow_results(self, are_there: bool) -> None:
        if self.tabs.currentIndex() >= 2 and not are_there:
            self.tabs.setCurrentWidget(self.model)
        for index in range(2, self.tabs.count()):
            self.tabs.setTabEnabled(index, are_there)
        self._fit_to_tab()

    def show_plane(self, plane: str) -> None:
        self.plane.select(plane)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        if urls and all(url.isLocalFile() for url in urls):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction()
        self.dropped.emit([url.toLocalFile() for url in event.mimeData().urls()])

    def _fit_to_tab(self) -> None:
        self._looking.setVisible(self.tabs.currentIndex() >= 2)
