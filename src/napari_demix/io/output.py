"""Write a set of result files so that none is left half written and none is replaced."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from napari_demix.errors import InputError


def file_name(text: str) -> str:
    """Turn the user's text into a name that is no path on any system.

    >>> file_name("../group:visit <b>")
    'group_visit_b'
    """
    return re.sub(r"[^\w+-]+", "_", text).strip("_")[:80] or "unnamed"


def refuse_existing(folder: Path, names: Iterable[str]) -> None:
    """Raise unless all the named files can be made new in the folder."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the results need a folder.")
    for name in names:
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name} exists already. Choose another output folder.")


def write_files(folder: Path, writers: Mapping[str, Callable[[Path], None]]) -> list[Path]:
    """Have each writer write its file aside, and move them into the folder when all are done."""
    refuse_existing(folder, writers)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".demix-") as staging:
        for name, write in writers.items():
            write(Path(staging, name))
        refuse_existing(folder, writers)
        return [Path(staging, name).rename(folder / name) for name in writers]
