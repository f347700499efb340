"""Arrays that wait on disk, in files that have no name and so end with the process."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np


class SpillFile:
    """It lives for as long as any of its arrays."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._end = folder, 0
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, array: np.ndarray) -> "Spilled":
        start = self._end + -self._end % mmap.ALLOCATIONGRANULARITY
        rest = np.ascontiguousarray(array).ravel().view(np.uint8).data
        try:
            self._file.seek(start)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise OSError(
                error.errno,
                f"What exceeds the memory budget cannot be put in {self._folder}: "
                f"{error.strerror}. Raise the budget, or set DEMIX_CACHE to another folder.",
            ) from error
        self._end = start + array.nbytes
        return Spilled(self, start, array.shape, array.dtype, array.nbytes)

    def mapped(self, start: int, n_bytes: int) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), n_bytes, access=mmap.ACCESS_READ, offset=start)


@dataclass(frozen=True, eq=False)
class Spilled:
    """``np.asarray`` gives a read-only view, which takes memory only until it is dropped."""

    file: SpillFile
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype
    nbytes: int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        values = np.frombuffer(self.file.mapped(self.start, self.nbytes), self.dtype)
        return np.array(values.reshape(self.shape), dtype, copy=copy)


class SpilledStack:
    """Equal arrays along a new first axis. Indexing reads only what it picks."""

    def __init__(self, parts: list[Spilled]) -> None:
        self._parts = parts
        self.shape, self.dtype = (len(parts), *parts[0].shape), parts[0].dtype

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(np.asarray, self._parts)

    def __getitem__(self, index: Any) -> np.ndarray:
        first, *rest = index if isinstance(index, tuple) else (index,)
        chosen = np.arange(len(self))[first]
        picked = np.empty(chosen.shape + np.asarray(self._parts[0])[*rest].shape, self.dtype)
        for place, k in np.ndenumerate(chosen):
            picked[place] = np.asarray(self._parts[k])[*rest]
        return picked

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def write_npy(self, file: IO[bytes]) -> None:
        """What ``np.save`` would write of the whole."""
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": self.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for part in self:
            file.write(part.data)
