"""Arrays that stay in their file until they are used, and keep no file open."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_demix.errors import InputError, require_memory
from napari_demix.io.damage import reading, require_stored, size_text

Region = tuple[slice, ...]

LARGE = 2**28
"""Bytes above which formats that are quickest to read whole are read lazily too."""

_LARGEST = 1e12
_CHUNK_BYTES = 2**22
_ALL_CHANNELS_BYTES = 2**26
_WIDEST_STRIP = 2048


def lazy(
    path: Path,
    read: Callable[[Region], Any],
    shape: Sequence[int],
    dtype: Any,
    chunks: Sequence[int],
) -> Any:
    """A dask array whose parts come from ``read``, which gets a plain slice for every axis.

    Its last value is read at once, so that most damage shows when the file is opened.
    """
    stored = _Stored(path, read, tuple(map(int, shape)), np.dtype(dtype).newbyteorder("="))
    n_bytes = math.prod(stored.shape) * stored.dtype.itemsize
    require_plausible(path, n_bytes)
    require_memory(math.prod(chunks) * stored.dtype.itemsize, f"Reading {path}")
    try:
        stored[(-1,) * stored.ndim]
    except InputError as error:
        raise InputError(f"{error} Its header needs {size_text(n_bytes)}.") from error
    import dask.array

    meta = np.empty((0,) * stored.ndim, stored.dtype)
    return dask.array.from_array(stored, tuple(chunks), name=False, fancy=False, meta=meta)


def require_plausible(path: Path, n_bytes: float) -> None:
    if not 0 < n_bytes <= _LARGEST:
        raise InputError(
            f"The header of {path} needs {size_text(n_bytes)}; an image can have from one pixel "
            f"to {size_text(_LARGEST)}."
        )


def chunks_for(
    shape: Sequence[int], axes: str, dtype: Any, least: Sequence[int] | None = None
) -> tuple[int, ...]:
    """Multiples of ``least``, grown from the last axis to a few MB, and tiles of a large plane.

    They are smaller where there are many channels or frames, since unmixing holds all at once.

    >>> chunks_for((2, 50, 512, 512), "CZYX", "u2"), chunks_for((9000, 9000), "YX", "f4")
    ((1, 8, 512, 512), (1024, 1024))
    """
    chunks = [min(one, size) for one, size in zip(least or [1] * len(shape), shape, strict=True)]
    mixed = next((axis for letter in "CT" if (axis := axes.find(letter)) >= 0), None)
    n_bytes = _ALL_CHANNELS_BYTES // (1 if mixed is None else max(shape[mixed], 1))
    budget = min(max(n_bytes, 2**18), _CHUNK_BYTES) // np.dtype(dtype).itemsize
    for axis in reversed(range(len(shape))):
        room = budget // max(math.prod(chunks), 1)
        is_wide = axes[axis] == "X" and "Y" in axes[:axis] and shape[axis] > _WIDEST_STRIP
        if is_wide and shape[axis] * shape[axes.find("Y")] > budget:
            room = math.isqrt(budget) // chunks[axis]
        chunks[axis] = min(chunks[axis] * max(room, 1), shape[axis])
    return tuple(chunks)


def raw(path: Path, offset: int, shape: Sequence[int], axes: str, dtype: Any) -> Any:
    """Values that lie uncompressed in C order."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    require_stored(path, n_bytes, path.stat().st_size - offset)

    def read(region: Region) -> np.ndarray:
        return np.array(np.memmap(path, dtype, "r", offset, tuple(shape))[region])

    return lazy(path, read, shape, dtype, chunks_for(shape, axes, dtype))


def gather(
    region: Region, n_outer: int, dtype: Any, part: Callable[[tuple[int, ...]], Any]
) -> np.ndarray:
    """A region, from ``part(index)`` for each index of its first axes."""
    block = np.empty([one.stop - one.start for one in region], dtype)
    for index in np.ndindex(block.shape[:n_outer]):
        block[index] = part(tuple(one.start + at for one, at in zip(region, index, strict=False)))
    return block


class _Stored:
    """What dask indexes. It notices when the file is no longer the one that was opened."""

    def __init__(
        self, path: Path, read: Callable[[Region], Any], shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        self.shape, self.dtype, self.ndim = shape, dtype, len(shape)
        self._path, self._read = path, read
        self._opened = self._stamp()

    def __getitem__(self, key: tuple[int | slice, ...]) -> np.ndarray:
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        picks = [range(size)[one] for size, one in zip(self.shape, key, strict=True)]
        spans = [range(pick, pick + 1) if isinstance(pick, int) else pick for pick in picks]
        if all(spans):
            ends = [sorted((span[0], span[-1])) for span in spans]
            with reading(self._path):
                if self._stamp() != self._opened:
                    raise InputError(f"{self._path} has changed since it was opened.")
                block = self._read(tuple(slice(low, high + 1) for low, high in ends))
                block = np.asarray(block, self.dtype)
        else:
            return np.empty([len(pick) for pick in picks if isinstance(pick, range)], self.dtype)
        return block[tuple(0 if isinstance(p, int) else slice(None, None, p.step) for p in picks)]

    def _stamp(self) -> tuple[int, int] | None:
        status = self._path.stat()
        return (status.st_size, status.st_mtime_ns) if self._path.is_file() else None
