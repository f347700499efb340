"""Tables as spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from napari_demix.errors import InputError
from napari_demix.io.output import inert
from napari_demix.io.reading import PathLike, reading

_MISSING = {"", "n/a", "na", "nan", "#n/a"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def read_table(path: PathLike, text_columns: Iterable[str] = ()) -> pd.DataFrame:
    """Read a UTF-8 CSV or TSV file, or the first table in an ``.xlsx`` workbook.

    Blank rows and columns, a title above the header and spaces around cells are dropped.
    A column of numbers, with decimal points or commas, becomes numeric unless its lower-case
    name is among ``text_columns``.
    """
    path = Path(path).expanduser()
    with reading(path):
        rows, separator = _cells(path)
    rows = [row for row in ([cell.strip() for cell in row] for row in rows) if any(row)]
    if len(rows) < 2:
        raise InputError(f"{path} needs a header and at least one row.")
    rows = [[cell[1:] if cell[:1] == "'" and _acts(cell) else cell for cell in row] for row in rows]
    start = _header_row(rows)
    has_commas = any("," in cell and _NUMBER.fullmatch(cell) for row in rows for cell in row)
    table: dict[str, pd.Series] = {}
    for position, (name, *values) in enumerate(zip_longest(*rows[start:], fillvalue="")):
        is_row_number = values in ([str(i + n) for i in range(len(values))] for n in (0, 1))
        if not name and any(values) and not is_row_number:
            raise InputError(f"Column {position + 1} of {path.name} has values but no header.")
        if name in table:
            raise InputError(f"{path.name} has two columns named {name!r}.")
        if name:
            column = pd.Series([None if v.lower() in _MISSING else v for v in values], name=name)
            keep_text = name.lower() in text_columns
            table[name] = column if keep_text else _numbers(column, separator, has_commas, path)
    return pd.DataFrame(table)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file in which no text can act as a spreadsheet formula."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [f"'{cell}" if _acts(cell) else cell for cell in row] for row in [header, *rows]
        )


def _acts(cell: Any) -> bool:
    """Whether text is written after an apostrophe; one of its own gets another, to be kept."""
    return isinstance(cell, str) and inert(cell.lstrip("'")) != cell.lstrip("'")


def _header_row(rows: list[list[str]]) -> int:
    """The first row of several cells, unless a fuller row of words lies between it and numbers."""
    filled = [sum(map(bool, row)) for row in rows]
    start = next(i for i, count in enumerate(filled) if count > 1 or max(filled) == 1)
    numeric = (i for i, row in enumerate(rows) if i > start and any(map(_NUMBER.fullmatch, row)))
    last = next(numeric, start + 1) - 1
    return last if filled[start] < filled[last] == max(filled) and last <= start + 2 else start


def _cells(path: Path) -> tuple[list[list[str]], str]:
    """The cells as text, and the separator between them."""
    if path.suffix.lower() == ".xlsx":
        options: dict[str, Any] = {"header": None, "dtype": str, "keep_default_na": False}
        sheets = list(pd.read_excel(path, None, engine="openpyxl", **options).values())
        # A cover sheet has one column. A cell with an error has no value.
        sheet = next((sheet for sheet in sheets if sheet.shape[1] > 1), sheets[0])
        return sheet.fillna("").to_numpy().tolist(), ""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None
    text = re.sub(r"\Asep=.\n", "", text)
    splits = {
        separator: list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
        for separator in "\t;,"
    }

    def regularity(separator: str) -> int:
        widths = Counter(len(row) for row in splits[separator] if len(row) > 1)
        return max(widths.values(), default=0)

    separator = max(splits, key=regularity)
    return splits[separator], separator


def _numbers(column: pd.Series, separator: str, has_commas: bool, path: Path) -> pd.Series:
    """The column as numbers if all its cells are; ``has_commas`` says if any cell is like 1,5."""
    digits = column.map(_compact, na_action="ignore")
    values = digits.dropna()
    # Codes such as (1) and (2) are not negative numbers.
    are_codes = len(values) and all(cell[0] == "(" or cell[-1] == "-" for cell in column.dropna())
    if are_codes or not all(_NUMBER.fullmatch(value) for value in values):
        return column
    if any(cell.endswith("%") for cell in column.dropna()):
        is_share = all(cell.endswith("%") for cell in column.dropna())
        return _numbers(digits, separator, has_commas, path) / 100 if is_share else column
    doubtful = "." if has_commas and separator != "," else ""
    for mark in doubtful + "," * (separator != ";"):
        marked = [value for value in values if mark in value]
        if marked and all(_THOUSANDS.fullmatch(value) for value in marked):
            raise InputError(
                f"In column {column.name!r} of {path.name}, the {mark!r} of {marked[0]!r} could "
                "mark decimals or thousands. Use decimal points and no thousands marks."
            )
    return pd.to_numeric(digits.map(lambda value: value.replace(",", "."), na_action="ignore"))


def _compact(cell: str) -> str:
    """Plain digits and signs, without a percent sign or the marks that surely group thousands.

    >>> [_compact(cell) for cell in ("1 250,5", "1.250,5", "1,250,000", "1,250", "(0.5)", "2-")]
    ['1250,5', '1250,5', '1250000', '1,250', '-0.5', '-2']
    """
    plain = unicodedata.normalize("NFKC", cell).replace("−", "-").removesuffix("%").rstrip()
    plain = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", plain)
    if negative := re.fullmatch(r"\(([\d.,]+)\)|([\d.,]+)-", plain):
        plain = f"-{negative[1] or negative[2]}"
    grouped = re.fullmatch(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", plain)
    return plain.replace(grouped[1], "") if grouped and (grouped[2] or grouped[3]) else plain
