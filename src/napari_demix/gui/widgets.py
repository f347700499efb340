"""What the two docks have in common."""

import html
from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QEvent, QSize, Qt, Signal
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import (
    QApplication,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)
from superqt.utils import signals_blocked

from napari_demix.gui.jobs import Jobs


def text_label(text: str = "") -> QLabel:
    """A wrapping label that shows users' text as text, and never widens the dock."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setMinimumWidth(100)
    return label


def button(text: str, tip: str) -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tip)
    return widget


def count_box(most: int, tip: str) -> QSpinBox:
    """A count whose zero stands for automatic."""
    box = QSpinBox()
    box.setRange(0, most)
    box.setSpecialValueText("automatic")
    box.setToolTip(tip)
    return box


def row(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def show_field(form: QFormLayout, field: QWidget, is_shown: bool) -> None:
    """Show or hide a form's field together with its label."""
    field.setVisible(is_shown)
    form.labelForField(field).setVisible(is_shown)


class Choice(QComboBox):
    """A menu of Python values."""

    def __init__(self, tip: str) -> None:
        super().__init__()
        self._values: list[Any] = []
        self.setToolTip(tip)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    def offer(self, choices: Sequence[tuple[str, Any]], chosen: Any) -> None:
        """Replace the labels and their values, without a signal."""
        with signals_blocked(self):
            self.clear()
            self._values = [value for _, value in choices]
            self.addItems([label for label, _ in choices])
            self.setCurrentIndex(self._values.index(chosen) if chosen in self._values else 0)


class TickList(QListWidget):
    """A short list of Python values to tick. A click anywhere on a row toggles it."""

    changed = Signal()

    def __init__(self, tip: str, rows: int) -> None:
        super().__init__()
        self._values: list[Any] = []
        self.setToolTip(tip)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFixedHeight(rows * (self.fontMetrics().height() + 6) + 6)
        self.itemClicked.connect(self._toggle)
        self.itemChanged.connect(lambda _: self.changed.emit())

    @property
    def ticked(self) -> list[Any]:
        states = (self.item(index).checkState() for index in range(self.count()))
        return [v for v, s in zip(self._values, states, strict=True) if s == Qt.CheckState.Checked]

    def offer(self, choices: Sequence[tuple[str, Any]], ticked: Sequence[Any]) -> None:
        with signals_blocked(self):
            self.clear()
            self._values = [value for _, value in choices]
            for label, value in choices:
                item = QListWidgetItem(label, self)
                item.setFlags(Qt.ItemFlag.ItemIsEnabled)
                item.setToolTip(f"<p>{html.escape(label)}</p>")
                is_on = value in ticked
                item.setCheckState(Qt.CheckState.Checked if is_on else Qt.CheckState.Unchecked)
        if shown := [index for index, value in enumerate(self._values) if value in ticked]:
            self.scrollToItem(self.item(shown[0]), QListWidget.ScrollHint.PositionAtTop)

    def _toggle(self, item: QListWidgetItem) -> None:
        is_on = item.checkState() == Qt.CheckState.Checked
        item.setCheckState(Qt.CheckState.Unchecked if is_on else Qt.CheckState.Checked)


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
        for widget in (self.run_button, self._running, self.message):
            layout.addWidget(widget)
        self.jobs.progressed.connect(self.show_progress)
        self.jobs.failed.connect(self.complain)
        self.jobs.idle.connect(self._show_idle)
        self.cancel_button.clicked.connect(lambda: self.cancel("Cancelled."))
        self._show_idle()
        self.say("")

    def cancel(self, reason: str) -> None:
        if self.jobs.busy:
            self.jobs.cancel()
            self.say(reason)

    def say(self, text: str) -> None:
        self.message.setStyleSheet("")
        self.message.setText(text)
        self.message.setVisible(bool(text))

    def complain(self, text: str) -> None:
        self.say(text)
        self.message.setStyleSheet("border-left: 3px solid #e5484d; padding-left: 4px;")

    def show_progress(self, stage: str, fraction: float) -> None:
        self.run_button.hide()
        self._running.show()
        self.bar.setValue(round(100 * fraction))
        self.say(f"{stage}…")

    def _show_idle(self) -> None:
        self._running.hide()
        self.run_button.show()


class Dock(QWidget):
    """A dock that stops its jobs when it is removed, or when its viewer closes."""

    def __init__(self, view: QWidget) -> None:
        super().__init__()
        self.view = view
        QVBoxLayout(self).addWidget(view)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        QApplication.instance().aboutToQuit.connect(self._stop)

    def sizeHint(self) -> QSize:
        return QSize(380, 760)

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

    def _stop(self) -> None:
        for jobs in self.findChildren(Jobs):
            jobs.cancel()
