"""What the Study tab does."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from napari.components import ViewerModel
from qtpy.QtCore import QObject, Signal

from napari_demix.api.studies.study import Study
from napari_demix.api.studies.table import scan_table
from napari_demix.api.studies.viewing.gathering import Gathered, gather
from napari_demix.api.studies.viewing.tables import scan_names
from napari_demix.errors import InputError
from napari_demix.gui.group.roster import Roster, Row, cells_of
from napari_demix.gui.group.sources import VOLUMES, volume_layers
from napari_demix.gui.group.views.controls import show_text
from napari_demix.io.covariates import MOTION, load_covariates
from napari_demix.progress import Progress

if TYPE_CHECKING:
    from napari_demix.gui.group.view import GroupView


class Scans(QObject):
    changed = Signal()
    replaced = Signal()
    """Sent before ``changed`` when the covariates are new ones."""
    found_masks = Signal(list)

    def __init__(self, viewer: ViewerModel, view: "GroupView") -> None:
        super().__init__(view)
        self._viewer, self._view, self._page = viewer, view, view.study
        self.roster = Roster()
        self._sheet: Path | None = None
        self._paths: Sequence[str] = ()
        page, dialogs, tables = view.study, view.dialogs, "Tables (*.csv *.tsv *.txt *.xlsx)"
        page.add_files.clicked.connect(lambda: self.take(dialogs.files("Add scans", VOLUMES)))
        page.add_folder.clicked.connect(
            lambda: self.take([dialogs.folder("Add a folder of scans")])
        )
        page.load_table.clicked.connect(lambda: self.take([dialogs.file("Choose a table", tables)]))
        page.kind.currentIndexChanged.connect(self._choose_kind)
        page.clear.clicked.connect(self._clear)
        page.new_column.returnPressed.connect(self._add_column)
        page.add_column.clicked.connect(self._add_column)
        page.untick.clicked.connect(self._untick_problems)
        page.table.ticked.connect(self._tick)
        page.table.typed.connect(self._type_in)
        for event in ("inserted", "removed", "renamed"):
            getattr(viewer.layers.events, event).connect(self.follow_layers)

    def take(self, paths: Sequence[str], select: str | None = None) -> None:
        """Scans, folders and at most one table, as they are chosen or dropped."""
        if not (paths := [path for path in paths if path]):
            return
        has_scans = bool(self.roster.included) and select is None

        def done(found: Gathered) -> None:
            self._paths = paths if found.kinds else self._paths
            self._use(found, select, any(Path(path).is_dir() for path in paths))

        self._start(lambda progress: gather(paths, has_scans, select, progress), done)

    def restore(self, study: Study) -> None:
        self._forget()
        self.roster.add(study.covariates.assign(path=study.scans))
        self._show(is_new=True)

    def follow_layers(self) -> None:
        """List the open 4D layers. A new one is ticked unless the study is one of files."""
        roster, layers = self.roster, volume_layers(self._viewer, 4)
        before = list(roster.rows)
        roster.rows = [row for row in before if not row.is_layer or row.item in layers]
        is_wanted = all(row.is_layer for row in roster.included)
        paths = {row.item for row in roster.rows if not row.is_layer}
        listed = [row.item for row in roster.rows if row.is_layer]
        for layer in layers:
            row = Row(layer, dict(layer.metadata.get("covariates", {})), is_wanted)
            if layer not in listed and row.name not in paths:
                roster.rows.append(row)
        if roster.rows != before:
            if all(row.is_layer for row in roster.rows):
                roster.rows.sort(key=lambda row: row.name)
            self._show()

    def show_problems(self) -> None:
        roster, page = self.roster, self._page
        page.table.mark([row.problem if row.is_included else "" for row in roster.rows])
        problems = [row.problem for row in roster.included if row.problem]
        more = f" {len(problems) - 1} more are marked." * (len(problems) > 1)
        show_text(page.problems, problems[0] + more if problems else "")
        page.untick.setVisible(bool(problems))

    def _start(self, work: Callable[[Progress], Any], done: Callable[[Any], None]) -> None:
        self._view.tabs.setCurrentWidget(self._page)
        self._view.start("Looking at the files", work, done)

    def _use(self, found: Gathered, select: str | None, has_folder: bool) -> None:
        page = self._page
        if found.is_whole:
            self._forget()
        elif has_folder:
            for row in self.roster.rows:
                row.is_included &= not row.is_layer
        if len(found.kinds) > 1:
            page.kind.offer(
                [("Choose the scans to use…", None), *((k, k) for k in found.kinds)], select
            )
            page.kind.show()
            found.notes += ["This folder has several tasks or spaces. Choose one."] * (not select)
        for table in found.tables:
            self.roster.add(table)
        self.found_masks.emit(found.masks)
        self._sheet = found.covariates or self._sheet
        self._show(is_new=found.is_whole)
        if self.roster.included and not (found.is_whole and self._sheet is None):
            self._join(found.notes, is_new=found.covariates is not None)
        else:
            waiting = self._sheet is not None and not found.kinds
            self._view.panel.say(" ".join(found.notes + ["Now add the scans."] * waiting))

    def _join(self, notes: list[str], is_new: bool) -> None:
        """Fill in what the table and the scans' names tell. A new table overrules the cells."""
        sheet, everyone, ticked = self._sheet, list(self.roster.rows), self.roster.included
        names = {row: row.name for row in everyone}

        def work(progress: Progress) -> tuple[list[Row], pd.DataFrame]:
            if sheet is not None:
                is_named = {"path", "subject"} & set(table := load_covariates(sheet))
                notes.append(f"Covariates are from {sheet.name}.")
                if not is_named:
                    notes.append(
                        "It has no path or subject column, so check the order of its rows."
                    )
            covariates = None if sheet is None else table
            try:
                return everyone, scan_table([*names.values()], covariates, progress=progress)
            except InputError:
                return ticked, scan_table(
                    [names[row] for row in ticked], covariates, progress=progress
                )

        def done(joined: tuple[list[Row], pd.DataFrame]) -> None:
            for row, cells in zip(joined[0], cells_of(joined[1]), strict=True):
                kept = {k: v for k, v in row.cells.items() if k not in joined[1] or not is_new}
                row.cells = cells | kept
            self._view.panel.say(" ".join(notes))
            self._show(is_new)

        self._start(work, done)

    def _choose_kind(self) -> None:
        if self._page.kind.value is not None:
            self.take(self._paths, self._page.kind.value)

    def _forget(self) -> None:
        self.roster.clear()
        self._sheet = None
        self._page.kind.hide()

    def _clear(self) -> None:
        self._forget()
        self._show(is_new=True)

    def _add_column(self) -> None:
        name = self._page.new_column.text().strip()
        if not name:
            self._view.panel.complain("Type the new column's name first.")
        elif name.lower() in ("path", "file", "filename", *map(str.lower, self.roster.columns)):
            self._view.panel.complain(f"The table has a column for {name!r} already.")
        else:
            self.roster.added_columns.append(name)
            self._page.new_column.clear()
            self._show()
            self._page.table.setCurrentCell(0, self.roster.columns.index(name) + 1)

    def _untick_problems(self) -> None:
        self._tick([k for k, row in enumerate(self.roster.rows) if row.problem], False)

    def _tick(self, rows: list[int], is_on: bool) -> None:
        for index in rows:
            self.roster.rows[index].is_included = is_on
        self._show()

    def _type_in(self, cells: list[tuple[int, int, str]]) -> None:
        columns = self.roster.columns
        self.roster.added_columns = columns  # so that one that is emptied stays
        for row, column, text in cells:
            self.roster.rows[row].type_in(columns[column - 1], text)
        self._show()

    def _show(self, is_new: bool = False) -> None:
        roster, columns = self.roster, self.roster.columns
        self._page.show_scans(
            ["motion (mm)" if name == MOTION else name for name in columns],
            scan_names([row.name for row in roster.rows]),
            [[row.text(name) for name in columns] for row in roster.rows],
            [row.is_included for row in roster.rows],
        )
        self.show_problems()
        if is_new:
            self.replaced.emit()
        self.changed.emit()
