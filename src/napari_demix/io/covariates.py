"""The covariate table of a study, and which of its rows belongs to which scan."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from napari_demix.errors import InputError
from napari_demix.io.reading import stem
from napari_demix.io.tables import read_table

# The columns with a role, and the headers under which people write them.
_ROLES = {
    "path": ("path", "file", "filename"),
    "subject": ("subject", "participant_id", "subject_id", "participant"),
    "visit": ("visit", "session_id"),
}
_SUBJECT = ("sub", "subj", "subject")
_VISIT = ("ses", "session", "visit", "v")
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


def with_rows(table: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    """Add the other columns of a table of subjects, or of visits. Absent rows leave gaps."""
    if "subject" not in more:
        raise InputError(
            f"The table of {', '.join(more)} needs a subject or participant_id column."
        )
    roles = {"subject": _SUBJECT} | (
        {"visit": _VISIT} if "visit" in table and "visit" in more else {}
    )

    def keys(rows: pd.DataFrame) -> list[tuple[str, ...]]:
        columns = [[" ".join(_id(one, roles[role])) for one in rows[role]] for role in roles]
        return list(zip(*columns, strict=True))

    more = more.drop_duplicates().reset_index(drop=True)
    wanted, places = keys(table), dict[tuple[str, ...], int]()
    for row, key in enumerate(keys(more)):
        if places.setdefault(key, row) != row and key in wanted:
            raise InputError(f"Several rows of covariates belong to {more['subject'][row]}.")
    added = more[[name for name in more if name not in table and name != "visit"]]
    return table.join(added.reindex([places.get(key, -1) for key in wanted]).set_index(table.index))


def _locate(text: str, folder: Path) -> str:
    path = Path(text.replace("\\", "/")).expanduser()
    return str(path if path.exists() and not (folder / path).exists() else folder / path)


def rows_for(table: pd.DataFrame, names: Sequence[str], named: bool) -> pd.DataFrame:
    """One row for each scan, in the scans' order.

    Scans with names of their own are joined by the path column, or else by the subject IDs in
    their names. Rows count by position only when nothing links them to the scans.
    """
    if "path" in table and list(table["path"]) == list(names):
        rows = list(range(len(table)))
    elif named and "path" in table:
        rows = [_row_by_path(table, name) for name in names]
    elif named and "subject" in table and _names_hold_subjects(table, names):
        rows = _rows_by_subject(table, names)
    elif len(table) == len(names):
        rows = list(range(len(table)))
    else:
        raise InputError(
            f"The covariate table has {len(table)} rows for {len(names)} scans. "
            "Give one row per scan, or a path column that names each."
        )
    return table.iloc[rows].reset_index(drop=True)


def _parts(path: str) -> list[str]:
    """The file's bare name, then its folders from the inside out."""
    *folders, name = path.replace("\\", "/").split("/")
    return [stem(name), *reversed(folders)]


def _row_by_path(table: pd.DataFrame, name: str) -> int:
    """The row whose path ends most like the scan's."""
    scan = _parts(name)

    def agreement(path: str) -> int:
        same = [a == b for a, b in zip(scan, _parts(path), strict=False)]
        return [*same, False].index(False)

    scores = [agreement(path) for path in table["path"]]
    if max(scores) == 0:
        raise InputError(f"No row of the covariate table has the path of {name}.")
    if scores.count(max(scores)) > 1:
        raise InputError(f"Several rows of the covariate table have the path of {name}.")
    return scores.index(max(scores))


def _words(text: Any) -> list[str]:
    """Runs of letters and of digits, so that ``sub-007``, ``Sub007`` and ``sub_7`` agree."""
    words = re.findall(r"\d+|[^\W\d_]+", str(text).lower())
    return [str(int(word)) if word.isdecimal() else word for word in words]


def _id(value: Any, prefixes: tuple[str, ...]) -> list[str]:
    """The words of an ID, without a prefix such as ``sub``."""
    words = _words(f"{value:.12g}" if isinstance(value, float) else value)
    return words[1:] if len(words) > 1 and words[0] in prefixes else words


def _mentions(name: str, value: Any, prefixes: tuple[str, ...]) -> bool:
    """Whether a scan's name holds an ID: after one of the prefixes if it has any, or anywhere."""
    wanted = _id(value, prefixes)
    for part in _parts(name)[:3]:
        words = _words(part)
        marked = [i + 1 for i, word in enumerate(words) if word in prefixes]
        if marked:
            return any(words[i : i + len(wanted)] == wanted for i in marked)
    words = _words(stem(name))
    return any(words[i : i + len(wanted)] == wanted for i in range(len(words)))


def _subject_rows(table: pd.DataFrame, name: str) -> list[int]:
    return [row for row, value in enumerate(table["subject"]) if _mentions(name, value, _SUBJECT)]


def _names_hold_subjects(table: pd.DataFrame, names: Sequence[str]) -> bool:
    """A number in a name may be a mere counter, unless it is marked or mostly names one subject."""
    found = [table["subject"].iloc[_subject_rows(table, name)].nunique() for name in names]
    is_marked = any(set(_words(part)) & set(_SUBJECT) for part in _parts(names[0])[:3])
    return any(found) and (is_marked or found.count(1) >= 0.75 * len(names))


def _rows_by_subject(table: pd.DataFrame, names: Sequence[str]) -> list[int]:
    chosen = []
    for name in names:
        rows = _subject_rows(table, name)
        if "visit" in table and len(rows) > 1:
            rows = [row for row in rows if _mentions(name, table["visit"][row], _VISIT)]
        if len(table.iloc[rows].drop_duplicates()) != 1:
            raise InputError(
                f"{'Several rows' if rows else 'No row'} of the covariate table could belong to "
                f"{name} by subject and visit. Add a path column that names each scan."
            )
        chosen.append(rows[0])
    return chosen
