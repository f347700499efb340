"""Small controls that the two docks share."""

import csv
import html
import io
from collections.abc import Container, Sequence
from typing import Any

from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QColor, QIcon, QKeyEvent, QKeySequence, QPainter, QPixmap
from qtpy.QtWidgets import (
    QApplication,
    QButtonGroup,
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
    QTabWidget,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible
from superqt.utils import signals_blocked

from napari_demix.io.output import inert

_UNLIMITED = (1 << 24) - 1  # Qt's largest size
_NARROWEST = 320  # pixels within a dock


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


class Fold(QCollapsible):
    """Hides its content, where QCollapsible would squeeze it, and so clip a fold within it."""

    def __init__(self, title: str, tip: str) -> None:
        super().__init__(title, expandedIcon=_arrow("▾"), collapsedIcon=_arrow("▸"))
        self.setDuration(0)
        self.toggleButton().setToolTip(tip)
        self.toggleButton().setStyleSheet(
            "text-align: left; background: transparent; padding: 2px;"
        )
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.content().layout().setContentsMargins(8, 0, 0, 4)
        self.content().hide()
        self.toggled.connect(self._show)

    def _show(self, is_open: bool) -> None:
        self.content().setMaximumHeight(_UNLIMITED)
        self.content().setVisible(is_open)


def folded(title: str, tip: str, *widgets: QWidget) -> Fold:
    """Controls that stay out of the way until their title is clicked."""
    section = Fold(title, tip)
    for widget in widgets:
        section.content().layout().addWidget(widget)
    return section


def _arrow(symbol: str) -> QIcon:
    """In a grey that shows in both themes."""
    picture = QPixmap(32, 32)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        font = painter.font()
        font.setPixelSize(36)
        painter.setFont(font)
        painter.setPen(QColor("#8a8f98"))
        painter.drawText(picture.rect(), Qt.AlignmentFlag.AlignCenter, symbol)
    return QIcon(picture)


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
        self.setMinimumContentsLength(3)

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    def select(self, value: Any) -> None:
        """Choose a value if it is on offer, without a signal."""
        if value in self._values:
            with signals_blocked(self):
                self.setCurrentIndex(self._values.index(value))

    def offer(self, choices: Sequence[tuple[str, Any]], chosen: Any) -> None:
        """Replace the labels and their values, without a signal."""
        with signals_blocked(self):
            self.clear()
            self._values = [value for _, value in choices]
            self.addItems([label for label, _ in choices])
            self.setCurrentIndex(self._values.index(chosen) if chosen in self._values else 0)


class Switch(QWidget):
    """Buttons, each with a text and a tooltip, of which one is down."""

    changed = Signal(int)

    def __init__(self, *labels: tuple[str, str]) -> None:
        super().__init__()
        self.buttons = [button(*label) for label in labels]
        layout, group = QHBoxLayout(self), QButtonGroup(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(1)
        for index, widget in enumerate(self.buttons):
            widget.setCheckable(True)
            layout.addWidget(widget)
            group.addButton(widget, index)
        group.idClicked.connect(self.changed)


class Tabs(QTabWidget):
    """Tabs that are only as tall as the page on show needs."""

    def __init__(self) -> None:
        super().__init__()
        self.currentChanged.connect(self.updateGeometry)

    def minimumSizeHint(self) -> QSize:
        return QSize(super().minimumSizeHint().width(), self.heightForWidth(self.width()))

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def heightForWidth(self, width: int) -> int:
        page = self.currentWidget()
        needed = max(page.minimumSizeHint().height(), page.heightForWidth(width - 4))
        return needed + self.tabBar().sizeHint().height() + 4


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
        self._most_rows = rows
        self._fit_height()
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
        self._fit_height()
        if shown := [index for index, value in enumerate(self._values) if value in ticked]:
            self.scrollToItem(self.item(shown[0]), QListWidget.ScrollHint.PositionAtTop)

    def _fit_height(self) -> None:
        rows = min(max(self.count(), 2), self._most_rows)
        self.setFixedHeight(rows * max(self.sizeHintForRow(0), self.fontMetrics().height()) + 8)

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
        width = sum(self.sizeHintForColumn(column) + 20 for column in range(self.columnCount()))
        bars = [self.horizontalHeader()] + [self.horizontalScrollBar()] * (width > _NARROWEST)
        self.setFixedHeight(rows + sum(bar.sizeHint().height() for bar in bars) + 8)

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
