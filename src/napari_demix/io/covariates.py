"""The covariate table of a study, and which of its rows belongs to which scan."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from napari_demix.errors import InputError
from napari_demix.io import naming
from napari_demix.io.tables import read_table

# The columns with a role, and the headers under which people write them.
_ROLES = {
    "path": ("path", "file", "filename"),
    "subject": (
        "subject",
        "participant_id",
        "subject_id",
        "participant",
        "participant id",
        "subject id",
        "subjectid",
        "id",
    ),
    "visit": ("visit", "session_id"),
}
_SCAN_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".img")

MOTION = "mean_motion"
"""The column of mean framewise displacement, in mm."""


def load_covariates(source: Any) -> pd.DataFrame:
    """A copy of a DataFrame, or a file's table with its paths taken from the file's folder.

    The path, subject and visit columns get those names, whatever their case. A table with a
    column of scans for each visit, as HINT takes it, becomes one with a row for each scan.
    """
    in_memory = isinstance(source, pd.DataFrame | dict)
    text_columns = _ROLES["path"] + _ROLES["subject"]
    table = pd.DataFrame(source) if in_memory else read_table(source, text_columns)
    table = table.reset_index(drop=True).rename(columns=lambda name: str(name).strip())
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The covariate table has two columns named {twice!r}.")
    table = _one_scan_per_row(table)
    for role, headers in _ROLES.items():
        found = [name for header in headers for name in table if name.lower() == header]
        if found and role not in table:
            table = table.rename(columns={found[0]: role})
    for role in ("path", "subject"):
        if role in table and table[role].isna().any():
            row = int(table[role].isna().argmax()) + 1
            raise InputError(f"Row {row} of the covariate table has no {role}.")
    if "path" in table:
        folder = Path() if in_memory else Path(source).expanduser().parent
        table["path"] = [_locate(str(path), folder) for path in table["path"]]
    return table


def _one_scan_per_row(table: pd.DataFrame) -> pd.DataFrame:
    """Without a path column, the columns that hold file names are the visits, in their order."""

    def holds_scans(name: str) -> bool:
        return any(str(cell).lower().endswith(_SCAN_SUFFIXES) for cell in table[name])

    headers = {name.lower() for name in table}
    if headers & set(_ROLES["path"]) or not (visits := list(filter(holds_scans, table))):
        return table
    if len(visits) == 1:
        return table.rename(columns={visits[0]: "path"})
    rest = table.drop(columns=visits)
    headers = {name.lower() for name in rest}
    if headers & set(_ROLES["visit"]) or any("mask" in name.lower() for name in visits):
        raise InputError(
            f"The columns {', '.join(visits)} of the covariate table all hold image files. "
            "Name the one with the scans 'path'."
        )
    if not headers & set(_ROLES["subject"]):
        rest.insert(0, "subject", [str(row + 1) for row in rest.index])
    parts = [rest.assign(path=table[name], visit=k + 1) for k, name in enumerate(visits)]
    long = pd.concat(parts).sort_index(kind="stable")[["path", "visit", *rest]]
    return long[long["path"].fillna("") != ""].reset_index(drop=True)


def _locate(text: str, folder: Path) -> str:
    path = Path(text.replace("\\", "/")).expanduser()
    return str(path if path.exists() and not (folder / path).exists() else folder / path)


def rows_for(
    table: pd.DataFrame, names: Sequence[str], named: bool, ordered: bool = True
) -> pd.DataFrame:
    """One row for each scan, in the scans' order.

    Scans with names of their own are joined by the path column, by a column of those names, or by
    the subject IDs in them. Rows count by position only when nothing links them to the scans.
    ``ordered`` is false if the order of the scans is not the user's but that of a folder.
    """
    if "path" in table and list(table["path"]) == list(names):
        rows = list(range(len(table)))
    elif named and (paths := _naming_column(table, names)) is not None:
        rows = _rows_by_path(paths, names)
    elif named and "subject" in table and _names_hold_subjects(table, names, ordered):
        rows = _rows_by_subject(table, names)
    elif len(table) != len(names):
        raise InputError(
            f"The covariate table has {len(table)} rows for {len(names)} scans. "
            "Give one row per scan, or a path column that names each."
        )
    elif not ordered and naming.in_natural_order(names) != list(names):
        raise InputError(
            "Nothing links the covariate table to the scans but their order, in which 10 could "
            "come before or after 2. Add a path column that names each scan."
        )
    else:
        rows = list(range(len(table)))
    return table.iloc[rows].reset_index(drop=True)


def _naming_column(table: pd.DataFrame, names: Sequence[str]) -> pd.Series | None:
    """The paths, or a column of text that has the bare name of every scan."""
    if "path" in table:
        return table["path"]
    stems = {naming.parts(name)[0] for name in names}
    columns = (column for name, column in table.items() if name != "subject")
    named = (column for column in columns if len(stems) == len(names) and stems <= set(column))
    return next(named, None)


def _rows_by_path(paths: pd.Series, names: Sequence[str]) -> list[int]:
    """For each scan, the row whose path ends most like its own."""
    endings: dict[tuple[str, ...], list[int]] = {}
    for row, parts in enumerate(map(naming.parts, map(str, paths))):
        for n in range(len(parts)):
            endings.setdefault(tuple(parts[: n + 1]), []).append(row)
    chosen: dict[int, str] = {}
    for name in names:
        own = tuple(naming.parts(name))
        rows = next((endings[own[:n]] for n in range(len(own), 0, -1) if own[:n] in endings), [])
        if len(rows) != 1:
            found = (
                "Several rows of the covariate table have"
                if rows
                else "No row of the covariate table has"
            )
            raise InputError(f"{found} the path of {name}.")
        if rows[0] in chosen:
            raise InputError(f"{name} and {chosen[rows[0]]} share one row of the covariate table.")
        chosen[rows[0]] = name
    return list(chosen)


def _names_hold_subjects(table: pd.DataFrame, names: Sequence[str], ordered: bool) -> bool:
    """A number in a name may be a mere counter, unless it is marked or mostly names one subject."""
    subjects = naming.Identifiers(table["subject"], naming.SUBJECT)
    found = [table["subject"].iloc[subjects.rows(name)].nunique() for name in names]
    marks = {word for part in naming.parts(names[0])[:3] for word in naming.words(part)}
    if marks & set(naming.SUBJECT):
        return any(found) or not ordered
    return found.count(1) >= 0.75 * len(names)


def _rows_by_subject(table: pd.DataFrame, names: Sequence[str]) -> list[int]:
    subjects = naming.Identifiers(table["subject"], naming.SUBJECT)
    column = visit_column(table)
    visits = naming.Identifiers(table[column] if column else [], naming.VISIT)
    chosen, sessions = [], dict[int, Any]()
    for name in names:
        rows = subjects.rows(name)
        if column and len(rows) > 1:
            rows = sorted(set(rows) & set(visits.rows(name)))
        session = re.findall(r"(?:^|_)ses-([^_]+)", naming.parts(name)[0]) if column else None
        is_single = len(table.iloc[rows].drop_duplicates()) == 1
        if not is_single or sessions.setdefault(rows[0], session) != session:
            raise InputError(
                f"{'No row' if is_single or not rows else 'Several rows'} of the covariate table "
                f"could belong to {name} by subject and visit. Add a path column that names each."
            )
        chosen.append(rows[0])
    return chosen


def visit_column(table: pd.DataFrame) -> str | None:
    found = (name for header in ("visit", "session") for name in table if name.lower() == header)
    return next(found, None)
