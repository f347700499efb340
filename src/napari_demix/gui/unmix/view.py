"""The controls of the Unmix dock."""

from qtpy.QtWidgets import QFileDialog, QFormLayout, QTabWidget, QVBoxLayout, QWidget

from napari_demix.gui.dock import RunPanel
from napari_demix.gui.jobs import Jobs
from napari_demix.gui.unmix.scatter import Scatter
from napari_demix.gui.widgets import (
    Choice,
    TickList,
    button,
    count_box,
    row,
    show_field,
    text_label,
)
from napari_demix.io import SUFFIXES
from napari_demix.unmixing.subspace import MOST_SOURCES


class UnmixView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.open_button = button(
            "Open image…", "Open TIFF or NIfTI files with their scale and names"
        )
        self.layers = TickList("Tick one layer with all channels, or one layer for each channel", 4)
        self.axis = Choice(
            "The axis along which the sources are mixed: channels, wavelengths or time"
        )
        self.count = count_box(MOST_SOURCES, "How many dyes or tissue types to separate")
        self.panel = RunPanel("Unmix", "Find the sources and add each as a layer")
        self.previews = Jobs(self)
        self.pair = Choice("The two sources that the plots show")
        self.mixed = Scatter("Each pixel's value in two channels. Drag an edge to adjust it.", True)
        self.unmixed = Scatter(
            "Each pixel's value in two sources. It should fill the corner.", False
        )
        self.tabs = QTabWidget()
        self.tabs.addTab(self.mixed, "Channels")
        self.tabs.addTab(self.unmixed, "Sources")
        self.summary = text_label()
        self.reset_button = button("Reset edges", "Go back to the edges that were found")

        self.results = QWidget()
        results = QVBoxLayout(self.results)
        results.setContentsMargins(0, 0, 0, 0)
        results.addWidget(self.pair)
        results.addWidget(self.tabs, 1)
        results.addWidget(self.summary)
        results.addWidget(row(text_label("Drag an edge to adjust it."), self.reset_button))
        self.results.hide()

        self._form = QFormLayout()
        self._form.addRow("Channel axis", self.axis)
        self._form.addRow("Sources", self.count)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(row(text_label("Layers to unmix"), self.open_button))
        layout.addWidget(self.layers)
        layout.addLayout(self._form)
        layout.addWidget(self.panel)
        layout.addWidget(self.results, 1)
        layout.addStretch()

    def show_axis(self, is_needed: bool) -> None:
        show_field(self.axis, is_needed)

    def ask_for_files(self) -> list[str]:
        patterns = " ".join(f"*{suffix}" for suffix in SUFFIXES)
        return QFileDialog.getOpenFileNames(self, "Open images", "", f"Images ({patterns})")[0]
