"""The frame of both docks, and the panel that runs their jobs."""

from collections.abc import Callable
from typing import Any

from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QSize
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import (
    QApplication,
    QProgressBar,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_demix.gui.camera import follow_anatomy
from napari_demix.gui.jobs import Jobs
from napari_demix.gui.layout import row
from napari_demix.gui.plots import Plot
from napari_demix.gui.priority import Priority
from napari_demix.gui.widgets import PROBLEM, button, problem_label, show_text, text_label
from napari_demix.progress import Progress


class RunPanel(QWidget):
    """The button that starts a job, its progress and Cancel button, and a line for messages."""

    def __init__(self, verb: str, tip: str) -> None:
        super().__init__()
        self.jobs = Jobs(self)
        self.run_button = button(verb, tip)
        self.run_button.setStyleSheet("font-weight: bold; padding: 6px;")
        self.cancel_button = button("Cancel", "Stop, and keep everything as it was")
        self.bar, self.message = QProgressBar(), text_label()
        self.bar.setTextVisible(False)
        self._running = row(self.bar, self.cancel_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.busy_note, self._priority = problem_label(), Priority(self.jobs)
        for widget in (self.run_button, self._running, self.message, self.busy_note):
            layout.addWidget(widget)
        self.jobs.progressed.connect(self.show_progress)
        self.jobs.failed.connect(self.complain)
        self.jobs.idle.connect(self._show_idle)
        self.cancel_button.clicked.connect(lambda: self.cancel("Cancelled."))
        self._show_idle()
        self.say("")

    @property
    def is_working(self) -> bool:
        return not self._running.isHidden()

    def start(
        self, stage: str, work: Callable[[Progress], Any], done: Callable[[Any], Any]
    ) -> bool:
        """Start a job, unless that would end one that is running."""
        if self.jobs.busy:
            show_text(self.busy_note, "Wait until this is done, or cancel it, and then try again.")
            return False
        self.show_progress(stage, 0)
        self.jobs.start(work, done)
        self._priority.hold()
        return True

    def cancel(self, reason: str) -> None:
        if self.jobs.busy:
            self.jobs.cancel()
            self.say(reason)

    def say(self, text: str) -> None:
        if self.message.styleSheet():
            self.message.setStyleSheet("")
        show_text(self.message, text)

    def complain(self, text: str) -> None:
        self.say(text)
        self.message.setStyleSheet(PROBLEM)

    def show_progress(self, stage: str, fraction: float) -> None:
        self.run_button.hide()
        self._running.show()
        self.bar.setValue(round(100 * fraction))
        self.say(f"{stage}…")

    def _show_idle(self) -> None:
        self._running.hide()
        self.busy_note.hide()
        self.run_button.show()


class Dock(QWidget):
    """Scrolls if it must, and stops its jobs when it is removed or its viewer closes."""

    def __init__(self, viewer: ViewerModel, view: QWidget) -> None:
        super().__init__()
        self._viewer, self.view = viewer, view
        self.scroll_area = QScrollArea(widgetResizable=True)
        self.scroll_area.setFrameShape(QScrollArea.Shape.NoFrame)
        self.scroll_area.setWidget(view)
        self.scroll_area.setMinimumWidth(340)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 2, 4)
        layout.addWidget(self.scroll_area)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        QApplication.instance().aboutToQuit.connect(self._stop)
        follow_anatomy(viewer)
        viewer.events.theme.connect(self._apply_theme)
        self._apply_theme()

    def sizeHint(self) -> QSize:
        return QSize(400, 760)

    def hideEvent(self, event: QHideEvent) -> None:
        # A dock gets no close event. It is also hidden when undocked, but then its window stays.
        window: QWidget = self
        while window.parentWidget() is not None:
            window = window.parentWidget()
        if not window.isVisible():
            self._stop()
        super().hideEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ParentChange and self.parentWidget() is None:
            self._stop()
        super().changeEvent(event)

    def _apply_theme(self) -> None:
        for plot in self.findChildren(Plot):
            plot.set_theme(self._viewer.theme)

    def _stop(self) -> None:
        for jobs in self.findChildren(Jobs):
            jobs.close()
