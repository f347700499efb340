"""The list of scans in the Study tab, and its editing."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtCore import QObject, Signal

from napari_demix.api.studies.viewing.tables import scan_names
from napari_demix.gui.group.roster import Roster
from napari_demix.gui.widgets import show_text
from napari_demix.io.covariates import MOTION

if TYPE_CHECKING:
    from napari_demix.gui.group.view import GroupView


class Scans(QObject):
    changed = Signal()
    replaced = Signal()
    """Sent before ``changed`` when the covariates are new ones."""
    ticked = Signal()

    def __init__(self, view: "GroupView") -> None:
        super().__init__(view)
        self._view, self._page = view, view.study
        self.roster, page = Roster(), view.study
        page.new_column.returnPressed.connect(self._add_column)
        page.add_column.clicked.connect(self._add_column)
        page.untick.clicked.connect(self._untick_problems)
        page.table.ticked.connect(self._tick)
        page.table.typed.connect(self._type_in)

    def show(self, is_new: bool = False) -> None:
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

    def show_problems(self) -> None:
        roster, page = self.roster, self._page
        page.table.mark([row.problem if row.is_included else "" for row in roster.rows])
        problems = [row.problem for row in roster.included if row.problem]
        more = f" {len(problems) - 1} more are marked." * (len(problems) > 1)
        first, names = "".join(problems[:1]), [row.name for row in roster.included]
        with suppress(ValueError):  # no folder is common to all
            folder = os.path.commonpath([Path(name).parent for name in names])
            first = first.replace(folder + os.sep, "") if folder.strip(os.sep) else first
        show_text(page.problems, first + more)
        page.untick.setVisible(bool(problems))

    def _add_column(self) -> None:
        name = self._page.new_column.text().strip()
        if not name:
            self._view.panel.complain("Type the new column's name first.")
        elif name.lower() in ("path", "file", "filename", *map(str.lower, self.roster.columns)):
            self._view.panel.complain(f"The table has a column for {name!r} already.")
        else:
            self.roster.added_columns.append(name)
            self._page.new_column.clear()
            self.show()
            self._page.table.setCurrentCell(0, self.roster.columns.index(name) + 1)

    def _untick_problems(self) -> None:
        self._tick([k for k, row in enumerate(self.roster.rows) if row.problem], False)

    def _tick(self, rows: list[int], is_on: bool) -> None:
        for index in rows:
            self.roster.rows[index].is_included = is_on
        self.show()
        self.ticked.emit()

    def _type_in(self, cells: list[tuple[int, int, str]]) -> None:
        columns = self.roster.columns
        self.roster.added_columns = columns  # so that one that is emptied stays
        for row, column, text in cells:
            self.roster.rows[row].type_in(columns[column - 1], text)
        self.show()
