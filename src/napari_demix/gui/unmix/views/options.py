"""The controls that stay folded away until they are wanted."""

from qtpy.QtWidgets import QDoubleSpinBox, QMenu, QPushButton, QVBoxLayout, QWidget

from napari_demix.gui.layout import folded, form, led_by
from napari_demix.gui.widgets import Choice, TickList, button, tick_box

_METHODS = [
    ("Robust nLCA", "robust"),
    ("Closed form, direct (Method 1)", "direct"),
    ("Closed form, indirect (Method 2)", "indirect"),
    ("FastICA, to compare", "fastica"),
    ("Non-negative ICA, to compare", "nica"),
    ("NMF, to compare", "nmf"),
]

# For each field of Dynamic: its label, unit, largest value, decimals, meaning of zero, and tooltip.
_SERIES = {
    "baseline": (
        "Baseline",
        " frames",
        9999,
        0,
        "automatic",
        "The frames before the contrast agent",
    ),
    "times": ("Frame time", " s", 9999, 2, "from the file", "The time from one frame to the next"),
    "t1": ("Tissue T1", " ms", 9999, 0, "unknown", "With TR and the flip angle, gives mM"),
    "tr": ("TR", " ms", 999, 2, "unknown", "The repetition time of the spoiled gradient echo"),
    "flip_angle": ("Flip angle", "°", 90, 1, "unknown", "Of the spoiled gradient echo"),
    "relaxivity": ("Relaxivity", " /mM/s", 99, 2, "4.5 /mM/s", "Of the contrast agent"),
    "blood_t1": ("Blood T1", " ms", 9999, 0, "1440 ms", "For an arterial region"),
    "haematocrit": ("Haematocrit", "", 0.9, 2, "0.45", "For an arterial region"),
}


def _number(unit: str, most: float, decimals: int, unset: str, tip: str) -> QDoubleSpinBox:
    """A number whose lowest value stands for the default."""
    box = QDoubleSpinBox(suffix=unit, decimals=decimals, specialValueText=unset, toolTip=tip)
    box.setRange(0, most)
    box.setSingleStep(0.05 if most < 1 else 1)
    return box


def menu_button(text: str, tip: str) -> QPushButton:
    widget = button(text, tip)
    widget.setMenu(QMenu(widget))
    return widget


class OptionsView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.channels = TickList(
            "Untick a channel, such as brightfield, to keep it out of the fit and as it is", 6
        )
        self.pins = TickList("Spectra that are held fixed. Untick one to find it blind again.", 4)
        self.pin_button = menu_button("Add known", "Hold spectra fixed, and find the rest blind")

        self.series = {name: _number(*field[1:]) for name, field in _SERIES.items()}
        self.artery = Choice("Pure blood, or a table of seconds and mM. It gives Ktrans and ve.")
        self.artery_button = button("Table…", "Take the plasma concentration from a table")
        artery = led_by(self.artery, self.artery_button)
        fields = [(field[0], self.series[name]) for name, field in _SERIES.items()]
        self.series_form = form(*fields[:5], ("Arterial input", artery), *fields[5:])

        self.method = Choice("The robust method is the one to use. The others are for comparison.")
        self.method.offer(_METHODS, "robust")
        self.offset = _number("", 1e6, 1, "fitted", "The value of a pixel without any light")
        self.offset.setMinimum(-1)
        self.offset.setValue(-1)
        self.linear = tick_box("Allow negative values", "Noise then averages to zero in the dark")
        advanced = form(("Method", self.method), ("Offset", self.offset), ("", self.linear))

        self.sections = {
            "channels": folded("Channels", "Choose the channels to fit", self.channels),
            "known": folded("Known spectra", "Use controls or a table", self.pins, self.pin_button),
            "series": folded("Timing and concentration", "For Ktrans and ve", self.series_form),
            "advanced": folded("Advanced", "The method and the offset", advanced),
        }
        self.fold = folded("Options", "Channels, known spectra and more", *self.sections.values())
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.fold)
