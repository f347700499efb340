"""The controls of the Group ICA dock."""

from magicgui.widgets import FileEdit
from qtpy.QtWidgets import QFileDialog, QFormLayout, QGroupBox, QLineEdit, QVBoxLayout, QWidget

from napari_demix.gui.dock import RunPanel
from napari_demix.gui.jobs import Jobs
from napari_demix.gui.widgets import (
    Choice,
    TickList,
    button,
    count_box,
    row,
    show_field,
    text_label,
)

_VOLUMES = "NIfTI or Analyze (*.nii *.nii.gz *.hdr)"


class GroupView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.scans_label = text_label()
        self.add_button = button("Add files…", "Add 4D scans that are registered to one template")
        self.scans = TickList("The scans of the study: files, and the 4D layers that are open", 6)
        self.table = FileEdit(
            filter="Tables (*.csv *.tsv *.txt *.xlsx)",
            tooltip="A row for each scan. A 'path' column names the scans; 'subject' and 'visit' "
            "columns mark repeated scans; the other columns are covariates.",
        )
        self.table.choose_btn.text = "Choose…"
        self.table.line_edit.min_width = 80
        self.formula = QLineEdit()
        self.formula.setToolTip("The covariates to model, such as: group * visit + age")
        self.mask_choice = Choice(
            "The voxels to analyse. Automatic takes those with signal in every scan."
        )
        self.mask_button = button("Choose…", "Take the mask from a file")
        self.count = count_box(200, "How many networks to look for")
        self.panel = RunPanel("Run", "Find the networks, and test the covariates in each")

        self.lookups = Jobs(self)

        self.term = Choice("The covariate whose effect is shown")
        self.component = Choice("The network that is shown")
        self.summary = text_label()
        self.export_button = button("Export maps…", "Write all maps as NIfTI files into a folder")
        self.results = QGroupBox("Results")
        self._results = QFormLayout(self.results)
        self._results.addRow("Effect of", self.term)
        self._results.addRow("Component", self.component)
        self._results.addRow(self.summary)
        self._results.addRow(self.export_button)
        self.results.hide()

        form = QFormLayout()
        form.addRow("Covariates", self.table.native)
        form.addRow("Formula", self.formula)
        form.addRow("Mask", row(self.mask_choice, self.mask_button))
        form.addRow("Components", self.count)
        self.mask_choice.parentWidget().layout().setStretch(0, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(row(self.scans_label, self.add_button))
        layout.addWidget(self.scans)
        layout.addLayout(form)
        layout.addWidget(self.panel)
        layout.addWidget(self.results)
        layout.addStretch()

    def show_term(self, has_terms: bool) -> None:
        show_field(self.term, has_terms)

    def show_hints(self, table: str, formula: str) -> None:
        self.table.line_edit.native.setPlaceholderText(table)
        self.formula.setPlaceholderText(formula)

    def ask_for_scans(self) -> list[str]:
        return QFileDialog.getOpenFileNames(self, "Add scans", "", _VOLUMES)[0]

    def ask_for_mask(self) -> str:
        return QFileDialog.getOpenFileName(self, "Choose a mask", "", _VOLUMES)[0]

    def ask_for_folder(self) -> str:
        return QFileDialog.getExistingDirectory(self, "Export the maps into")
