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
        self.untick_layers()

    def untick_layers(self) -> None:
        for row in self.rows:
            row.is_included &= not row.is_layer

    def add(self, table: pd.DataFrame, overrule: bool) -> None:
        """Scans by ``path``, in that order. One that is listed keeps its cells unless overruled."""
        listed = {row.name: row for row in self.rows}
        added = [listed.pop(path, Row(path)) for path in table["path"]]
        for row, cells in zip(added, cells_of(table), strict=True):
            row.is_included, row.cells = True, cells if overrule else cells | row.cells
        rows = [row for row in self.rows if row not in added] + added
        self.rows = sorted(rows, key=lambda row: row.is_layer and not row.is_included)

    def follow(self, layers: list[Any]) -> None:
        """List just these layers. A new one is ticked unless the study is one of files."""
        self.rows = [row for row in self.rows if not row.is_layer or row.item in layers]
        is_wanted = all(row.is_layer for row in self.included)
        listed = [row.item for row in self.rows]
        for layer in layers:
            row = Row(layer, dict(layer.metadata.get("covariates", {})), is_wanted)
            if layer not in listed and row.name not in listed:
                self.rows.append(row)
        if len(self.rows) > len(listed) and all(row.is_layer for row in self.rows):
            self.rows.sort(key=lambda row: row.name)


def _filled(rows: Iterable[Row]) -> dict[str, None]:
    return dict.fromkeys(name for row in rows for name in row.cells)
