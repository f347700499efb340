"""The scans of the next run, with their covariates as the user has edited them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from napari_demix.group.cells import label
from napari_demix.io.covariates import MOTION

_ROLES = ("subject", "visit")
# A comma before exactly three digits could mark thousands, so that stays text, and is refused.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|0,\d+|\d+,(?!\d{3}$)\d+)([eE][+-]?\d+)?")


@dataclass(eq=False)
class Row:
    item: Any
    """A path as text, or a layer."""
    cells: dict[str, Any] = field(default_factory=dict)
    """Without those that are empty."""
    is_included: bool = True
    problem: str = ""

    @property
    def is_layer(self) -> bool:
        return not isinstance(self.item, str)

    @property
    def name(self) -> str:
        if not self.is_layer:
            return self.item
        return self.item.metadata.get("path") or self.item.source.path or self.item.name

    def text(self, column: str) -> str:
        if column not in self.cells:
            return ""
        value = self.cells[column]
        return f"{value:.2f}" if column == MOTION and isinstance(value, float) else label(value)

    def type_in(self, column: str, text: str) -> None:
        text = text.strip()
        if text.lower() in ("", "n/a", "na", "nan"):
            self.cells.pop(column, None)
        elif column != "subject" and _NUMBER.fullmatch(text):
            self.cells[column] = float(text.replace(",", "."))
        else:
            self.cells[column] = text


def cells_of(table: pd.DataFrame) -> list[dict[str, Any]]:
    records = table.drop(columns="path", errors="ignore").to_dict("index").values()
    return [{name: value for name, value in one.items() if pd.notna(value)} for one in records]


class Roster:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.added_columns: list[str] = []

    @property
    def included(self) -> list[Row]:
        return [row for row in self.rows if row.is_included]

    @property
    def columns(self) -> list[str]:
        names = [*_ROLES, *_filled(self.rows), *self.added_columns]
        return sorted(dict.fromkeys(names), key=lambda name: name == MOTION)

    def table(self) -> pd.DataFrame:
        """The included scans' covariates, without the columns that are empty."""
        rows = self.included
        columns = [name for name in self.columns if name in _filled(rows)]
        return pd.DataFrame([row.cells for row in rows], range(len(rows)), columns)

    def clear(self) -> None:
        """Open layers stay on the list, unticked."""
        self.rows, self.added_columns = [row for row in self.rows if row.is_layer], []
        for row in self.rows:
            row.is_included = False

    def add(self, table: pd.DataFrame) -> None:
        """Scans by ``path``. One that is listed already is ticked, and keeps what it has."""
        listed = {row.name: row for row in self.rows}
        new = []
        for path, cells in zip(table["path"], cells_of(table), strict=True):
            if (row := listed.pop(path, None)) is None:
                new.append(Row(path, cells))
            else:
                row.is_included, row.cells = True, cells | row.cells
        self.rows = sorted(self.rows + new, key=lambda row: row.is_layer and not row.is_included)


def _filled(rows: Iterable[Row]) -> dict[str, None]:
    return dict.fromkeys(name for row in rows for name in row.cells)
