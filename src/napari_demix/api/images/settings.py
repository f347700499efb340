"""The choices behind a fit, and their record."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_demix.api.images.dynamic import Dynamic
from napari_demix.errors import InputError, require_choice, require_count
from napari_demix.io import Image

METHODS = ("robust", "direct", "indirect", "fastica", "nica", "nmf")
_TAKE_FILES = ("mask", "known", "autofluorescence", "t1", "arterial_input")


@dataclass(frozen=True, eq=False)
class Settings:
    """The arguments of ``unmix`` that change its result."""

    n_sources: int | None = None
    channel_axis: int | str | None = None
    exclude: Sequence[int | str] | int | str | None = None
    mask: Any = None
    method: str = "robust"
    known: Any = None
    autofluorescence: Any = None
    offset: Any = None
    dynamic: Dynamic | bool | None = None
    nonnegative: bool = True
    names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require_count("The number of sources", self.n_sources)
        if self.method != "robust" and not (self.known is None and self.autofluorescence is None):
            raise InputError("Only the robust method can hold known spectra fixed.")

    def record(self) -> "Record":
        return Record(self)


class Record:
    """Settings as plain values, less those that are at their default."""

    def __init__(self, settings: Settings) -> None:
        self.paths: list[Path] = []
        """The files that the settings name."""
        self.is_complete = True
        """False if a setting is an image or a table in memory, of which only the shape is kept."""
        self.values: dict[str, Any] = self._plain(settings, False)

    def _plain(self, value: Any, takes_files: bool) -> Any:
        if takes_files and isinstance(value, str | os.PathLike):
            self.paths.append(Path(value).expanduser().absolute())
            return str(self.paths[-1])
        if isinstance(value, Image):
            value = value.data
        if is_dataclass(value):
            given = ((one, getattr(value, one.name)) for one in fields(value))
            return {
                field.name: self._plain(item, field.name in _TAKE_FILES)
                for field, item in given
                if item is not None and not (np.isscalar(item) and item == field.default)
            }
        if isinstance(value, Mapping):
            return {str(name): self._plain(item, takes_files) for name, item in value.items()}
        if isinstance(value, np.generic | np.ndarray) and value.ndim < 2:
            value = value.tolist()
        if isinstance(value, list | tuple | range):
            return [self._plain(item, takes_files) for item in value]
        if value is None or isinstance(value, str | int | float):
            return value
        self.is_complete = False
        return f"values of shape {np.shape(value)}"
