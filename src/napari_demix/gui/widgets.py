"""Small controls that the two docks share."""

import csv
import html
import io
from collections.abc import Container, Sequence
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QKeyEvent, QKeySequence
from qtpy.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QSpinBox,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible
from superqt.utils import signals_blocked

from napari_demix.io.output import inert


def text_label(text: str = "") -> QLabel:
    """A wrapping label that shows users' text as text, and never widens the dock."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setMinimumWidth(100)
    return label


def plain_tip(text: str) -> str:
    """A tooltip that shows users' text as text."""
    return f"<p>{html.escape(text)}</p>"


def tick_box(text: str, tip: str, is_on: bool = False) -> QCheckBox:
    return QCheckBox(text, toolTip=tip, checked=is_on)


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


def column(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def form(*fields: tuple[str, QWidget]) -> QWidget:
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for label, field in fields:
        layout.addRow(label, field)
    return holder


def folded(title: str, tip: str, *widgets: QWidget) -> QCollapsible:
    """Controls that stay out of the way until their title is clicked."""
    section = QCollapsible(title, expandedIcon="▾", collapsedIcon="▸")
    section.toggleButton().setToolTip(tip)
    section.setDuration(0)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(8, 0, 0, 4)
    for widget in widgets:
        section.addWidget(widget)
    return section


def show_field(field: QWidget, is_shown: bool) -> None:
    """Show or hide a form's field together with its label."""
    field.setVisible(is_shown)
    for layout in field.parentWidget().findChildren(QFormLayout):
        if (label := layout.labelForField(field)) is not None:
            label.setVisible(is_shown)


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
                item.setToolTip(plain_tip(label))
                is_on = value in ticked
                item.setCheckState(Qt.CheckState.Checked if is_on else Qt.CheckState.Unchecked)
        if shown := [index for index, value in enumerate(self._values) if value in ticked]:
            self.scrollToItem(self.item(shown[0]), QListWidget.ScrollHint.PositionAtTop)

    def _toggle(self, item: QListWidgetItem) -> None:
        is_on = item.checkState() == Qt.CheckState.Checked
        item.setCheckState(Qt.CheckState.Unchecked if is_on else Qt.CheckState.Checked)


class Table(QTableWidget):
    """Rows of plain text, which Ctrl+C copies in a form that spreadsheets take."""

    def __init__(self, tip: str) -> None:
        super().__init__()
        self.setToolTip(tip)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.horizontalHeader().setStretchLastSection(True)
        self.setWordWrap(False)

    def fill(
        self, header: Sequence[str], rows: Sequence[Sequence[Any]], editable: Container[int] = ()
    ) -> None:
        """Replace all cells, without a signal. ``editable`` holds the indices of columns."""
        with signals_blocked(self):
            self.setColumnCount(len(header))
            self.setRowCount(len(rows))
            self.setHorizontalHeaderLabels(list(header))
            for y, cells in enumerate(rows):
                for x, cell in enumerate(cells):
                    item = QTableWidgetItem(f"{cell:.4g}" if isinstance(cell, float) else str(cell))
                    if x not in editable:
                        item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                    self.setItem(y, x, item)
        self.resizeColumnsToContents()

    def fit_height(self, most_rows: int) -> None:
        rows = min(self.rowCount(), most_rows) * self.verticalHeader().defaultSectionSize()
        bars = self.horizontalHeader(), self.horizontalScrollBar()
        self.setFixedHeight(rows + sum(bar.sizeHint().height() for bar in bars) + 4)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        rows: dict[int, list[str]] = {}
        for item in sorted(self.selectedItems(), key=lambda one: (one.row(), one.column())):
            rows.setdefault(item.row(), []).append(inert(item.text()))
        text = io.StringIO()
        csv.writer(text, "excel-tab", lineterminator="\n").writerows(rows.values())
        QApplication.clipboard().setText(text.getvalue())
