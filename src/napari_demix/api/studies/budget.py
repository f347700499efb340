"""The memory that a study may take. What exceeds it waits on disk."""

import math
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from numbers import Real
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import psutil

from napari_demix.errors import InputError
from napari_demix.group.passes import Held, Maps
from napari_demix.io.cache import cache_folder, gigabytes_in
from napari_demix.io.spill import Spilled, SpilledStack, SpillFile

LIBRARIES = 0.3e9
"""The bytes that Python and the libraries take."""
_USUAL_GIGABYTES = 4.0


def budget_bytes(gigabytes: float | None) -> float:
    """As given, or else as the environment says; but never nearly all that the computer has."""
    if gigabytes is None:
        gigabytes = gigabytes_in("DEMIX_MEMORY_GB", _USUAL_GIGABYTES)
    if not (isinstance(gigabytes, Real) and gigabytes > 0):
        raise InputError(f"The memory must be a number of gigabytes above 0, not {gigabytes!r}.")
    return min(1e9 * float(gigabytes), 0.8 * psutil.virtual_memory().total)


class Budget:
    """Half is for what is kept and half for work, unless the largest ``step`` needs more.

    If that is not known, only a quarter is for what is kept.
    """

    def __init__(self, n_bytes: float, step: float | None = None) -> None:
        usable = max(n_bytes - LIBRARIES, 0)
        step = 0.75 * usable if step is None else step
        self.allowance = max(min(usable / 2, usable - step), 0)
        self.room = usable - self.allowance
        self._kept = WeakValueDictionary[int, np.ndarray]()
        self._files = WeakValueDictionary[str, SpillFile]()

    def fits(self, array: np.ndarray) -> bool:
        if fits := array.nbytes <= self._left:
            self._kept[id(array)] = array
        return fits

    def keep(self, array: np.ndarray, kind: str) -> Held:
        return array if self.fits(array) else self._spill(array, kind)

    def stack(self, parts: Iterable[np.ndarray], shape: tuple[int, ...]) -> Maps:
        """Of float32 parts."""
        if 4 * math.prod(shape) > self._left:
            self.require_room(4 * math.prod(shape), "Holding the scans' maps")
            file = SpillFile(_folder())
            return SpilledStack([file.append(part) for part in parts])
        whole = np.empty(shape, np.float32)
        for place, part in zip(whole, parts, strict=True):
            place[:] = part
        return self.keep(whole, "stacks")

    def require_room(self, n_bytes: float, purpose: str) -> None:
        """Refuse what fits neither in memory nor on the disk."""
        if (excess := n_bytes - self.allowance) <= 0:
            return
        if excess > (free := shutil.disk_usage(folder := _folder()).free):
            raise InputError(
                f"{purpose} needs {excess / 1e9:,.1f} GB beyond the memory budget, and the disk "
                f"of {folder} has {free / 1e9:,.1f} GB free. Raise the budget, or set DEMIX_CACHE "
                "to a folder on a larger disk."
            )

    @property
    def _left(self) -> float:
        return self.allowance - sum(array.nbytes for array in self._kept.values())

    def _spill(self, array: np.ndarray, kind: str) -> Spilled:
        self._files[kind] = file = self._files.get(kind) or SpillFile(_folder())
        return file.append(array)


def _folder() -> Path:
    """The cache's if possible, since the system's temporary folder may itself be in memory."""
    with suppress(OSError):
        (folder := cache_folder()).mkdir(0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return Path(tempfile.gettempdir())
