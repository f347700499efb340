"""Tables of spectra and of time curves."""

import re
from typing import Any

import numpy as np
import pandas as pd

from napari_demix.errors import InputError
from napari_demix.io.reading import PathLike
from napari_demix.io.tables import read_table

_WAVELENGTH = re.compile(r"(?i)^\W*(nm|λ)\W*$|^\W*(wavelength|lambda|emission)")
_CHANNEL = re.compile(r"(?i)^(channel|frame|band)s?( name)?$")


def read_spectra(source: Any) -> tuple[dict[str, np.ndarray], Any, tuple[str, ...] | None]:
    """A column for each source; also the rows' wavelengths in nm and channel names, or None.

    Those two come from a column headed ``nm`` or ``wavelength``, and one headed ``channel`` or a
    first column of text. Other columns of words, such as remarks, are left out.
    """
    table = source if isinstance(source, pd.DataFrame) else read_table(source)
    if table.index.name or not pd.api.types.is_numeric_dtype(table.index):
        table = table.rename_axis(table.index.name or "channel").reset_index()
    spectra, wavelengths, channels = {}, None, None
    for position, (name, column) in enumerate(table.items()):
        is_text = pd.to_numeric(column, errors="coerce").isna().all()
        words = [str(cell) for cell in column.dropna()]
        if wavelengths is None and _is_wavelengths(str(name), column):
            wavelengths = _numbers(column)
        elif _CHANNEL.match(str(name)) or (position == 0 and is_text):
            channels = tuple(map(str, column)) if is_text else None
        elif not words or not all(word[:1].isalpha() for word in words) or not is_text:
            spectra[str(name)] = _numbers(column)
    if not spectra:
        raise InputError("The table of spectra has no column of values.")
    return spectra, wavelengths, channels


def _is_wavelengths(name: str, column: pd.Series) -> bool:
    """A column headed "emission" may as well be a dye's spectrum, so its values decide."""
    if "emission" not in name.lower() or re.search(r"(?i)wavelength|\bnm\b", name):
        return bool(_WAVELENGTH.search(name))
    values = pd.to_numeric(column, errors="coerce")
    is_sorted = values.is_monotonic_increasing or values.is_monotonic_decreasing
    return bool(_WAVELENGTH.search(name) and is_sorted and values.between(200, 2000).all())


def read_curve(path: PathLike, times: np.ndarray) -> np.ndarray:
    """A curve at the given seconds, from a table of seconds and values or of values alone."""
    columns = [_numbers(column) for _, column in read_table(path).items()]
    if len(columns) == 1:
        return columns[0]
    seconds = columns[0]
    step = np.diff(times).max()
    covers = seconds[0] <= times[0] + step and seconds[-1] >= times[-1] - step
    if len(columns) != 2 or not covers or not (np.diff(seconds) > 0).all():
        raise InputError(
            f"{path} needs two columns: seconds, rising from {times[0]:g} to {times[-1]:g}, "
            "and the concentration."
        )
    return np.interp(times, seconds, columns[1])


def _numbers(column: pd.Series) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float)
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        found = "nothing" if pd.isna(column.iloc[row]) else repr(column.iloc[row])
        raise InputError(f"Column {column.name!r} has {found} in data row {row + 1}, not a number.")
    return values
