"""Small controls that only this dock needs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import (
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QVBoxLayout,
    QWidget,
)
from superqt.utils import signals_blocked

from napari_demix.errors import InputError
from napari_demix.gui.layout import row
from napari_demix.gui.widgets import Choice, plain_tip, text_label


class Page(QScrollArea):
    """A tab, which scrolls when it must. The wheel never changes a control that it passes over."""

    def lay_out(self, *widgets: QWidget, growing: QWidget | None = None) -> None:
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        content = QWidget()
        layout = QVBoxLayout(content)
        layout.setContentsMargins(0, 6, 2, 0)
        for widget in widgets:
            layout.addWidget(widget, stretch=int(widget is growing))
        if growing is None:
            layout.addStretch(1)
        self.setWidget(content)
        for kind in (QComboBox, QAbstractSpinBox, QSlider):
            for control in content.findChildren(kind):
                control.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_control = isinstance(watched, QComboBox | QAbstractSpinBox | QAbstractSlider)
        if is_control and event.type() == QEvent.Type.Wheel and watched.parent() is not self:
            event.ignore()
            return True
        return super().eventFilter(watched, event)


class Number(QDoubleSpinBox):
    """A number without trailing zeros. Its least value can stand for ``off``."""

    def __init__(
        self, tip: str, low: float, high: float, step: float, unit: str = "", off: str = ""
    ) -> None:
        super().__init__(toolTip=tip, keyboardTracking=False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setDecimals(0 if isinstance(step, int) else 6)
        self.setRange(low, high)
        self.setSingleStep(step)
        self.setSuffix(unit and f" {unit}")
        self.setSpecialValueText(off)

    def textFromValue(self, value: float) -> str:
        return np.format_float_positional(value, 6, trim="-").replace(
            ".", self.locale().decimalPoint()
        )


class Dial(QWidget):
    """A slider over the usual values, beside a box that takes any."""

    changed = Signal()

    def __init__(self, tip: str, stops: Sequence[float], box: Number, value: float) -> None:
        super().__init__()
        self._stops, self.box = stops, box
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=len(stops) - 1, pageStep=1)
        self.slider.setToolTip(tip)
        box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        box.setFixedWidth(80)
        box.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.slider)
        layout.addWidget(box)
        self.slider.valueChanged.connect(self._slide)
        box.valueChanged.connect(self._follow)
        box.setValue(value)

    def _slide(self, stop: int) -> None:
        self.box.setValue(self._stops[stop])

    def _follow(self, value: float) -> None:
        with signals_blocked(self.slider):
            self.slider.setValue(int(np.abs(np.subtract(self._stops, value)).argmin()))
        self.changed.emit()


class CellPicker(QWidget):
    """For each variable of the model, a level or a number, or else the average over it."""

    changed = Signal()

    def __init__(self, n_sides: int) -> None:
        super().__init__()
        self.sides: list[dict[str, Any]] = [{} for _ in range(n_sides)]
        """For each side by side column, the control of each variable."""
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def offer(self, variables: Mapping[str, Sequence[str]]) -> None:
        """The first factor starts at another level on each side."""
        while self._form.rowCount():
            self._form.removeRow(0)
        first = next((name for name, levels in variables.items() if levels), None)
        for side, controls in enumerate(self.sides):
            controls.clear()
            for name, levels in variables.items():
                if levels:
                    controls[name] = Choice("One level, or the average over all levels")
                    start = levels[1 - side] if name == first else None
                    controls[name].offer(
                        [("average", None), *((one, one) for one in levels)], start
                    )
                    controls[name].currentIndexChanged.connect(self.changed)
                else:
                    controls[name] = QLineEdit(placeholderText="average", toolTip="Type a value")
                    controls[name].editingFinished.connect(self.changed)
        for name in variables:
            title = text_label(self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, 90))
            title.setWordWrap(False)
            title.setToolTip(plain_tip(name))
            for controls in self.sides:
                controls[name].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._form.addRow(title, row(*(controls[name] for controls in self.sides)))

    def values(self, side: int = 0) -> dict[str, Any]:
        chosen = {}
        for name, control in self.sides[side].items():
            if isinstance(control, Choice):
                chosen[name] = control.value
            elif text := control.text().strip():
                try:
                    chosen[name] = float(text.replace(",", "."))
                except ValueError:
                    raise InputError(f"{name} takes a number, not {text!r}.") from None
        return {name: value for name, value in chosen.items() if value is not None}
