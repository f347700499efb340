"""Move an array into a file a block at a time."""

import math
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Lock
from typing import IO, Any

import numpy as np

from napari_demix.cluster import client, spread
from napari_demix.errors import InputError
from napari_demix.progress import Progress

Region = tuple[slice, ...]
Put = Callable[[Region, np.ndarray], None]

_SLAB_BYTES = 2**24
_THREADS = min(os.cpu_count() or 1, 4)


def pour(data: Any, put: Put, progress: Progress) -> None:
    """Hand all of an array to ``put``, one block at a time.

    A NumPy array comes in order. A lazy one comes in any order from a single computation, so work
    that its chunks share is done once; or, from a cluster, chunk by chunk.
    """
    progress("Writing", 0.0)
    counter = _Counter(put)
    if isinstance(data, np.ndarray):
        for region in _slabs(data.shape, data.itemsize):
            counter[region] = data[region]
            progress("Writing", counter.done / data.size)
        return
    import dask.array

    if client() is not None:
        regions = dask.array.core.slices_from_chunks(data.chunks)
        blocks = spread(partial(_block, data), [*np.ndindex(data.numblocks)], "Writing", progress)
        for region, block in zip(regions, blocks, strict=True):
            put(region, block)
        return

    def report(*_: Any) -> None:
        progress("Writing", counter.done / data.size)

    # A pool of our own, so that nothing is still writing after an error or a cancellation.
    with ThreadPoolExecutor(_THREADS) as pool:
        hooks = [(None, None, None, report, None)]
        dask.array.store(data, counter, lock=False, scheduler="threads", pool=pool, callbacks=hooks)


def _block(data: Any, index: tuple[int, ...]) -> np.ndarray:
    return np.asarray(data.blocks[index].compute(scheduler="synchronous"))


class _Counter:
    """What dask stores into: passes blocks on, one at a time, and counts their values."""

    def __init__(self, put: Put) -> None:
        self._put, self._lock, self.done = put, Lock(), 0

    def __setitem__(self, region: Region, block: np.ndarray) -> None:
        with self._lock:
            self._put(region, np.asarray(block))
            self.done += block.size

    def __dask_tokenize__(self) -> int:
        return id(self)


def _slabs(shape: tuple[int, ...], itemsize: int) -> Iterator[Region]:
    sizes = [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    axis = next(axis for axis, size in enumerate(sizes) if size <= _SLAB_BYTES)
    step, whole = _SLAB_BYTES // sizes[axis], [slice(0, size) for size in shape[axis + 1 :]]
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            part = slice(start, min(start + step, shape[axis]))
            yield (*(slice(at, at + 1) for at in outer), part, *whole)


def fill(file: IO[bytes], offset: int, data: Any, dtype: np.dtype, progress: Progress) -> None:
    """Write values where a C-ordered array that starts at ``offset`` has them.

    A memory map would do the same, but crashes the process when the disk is full.
    """
    shape, is_large = data.shape, not isinstance(data, np.ndarray) and data.nbytes > 2**30
    if not isinstance(data, np.ndarray):
        # Each row of a chunk is a write of its own, unless the chunk spans the whole width.
        count = max(_SLAB_BYTES // (math.prod(data.chunksize) * dtype.itemsize), 1)
        widths = data.chunks[-1]
        joined = tuple(sum(widths[k : k + count]) for k in range(0, len(widths), count))
        data = data.rechunk({data.ndim - 1: joined}, method="tasks")
    strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]

    def put(region: Region, block: np.ndarray) -> None:
        block = np.ascontiguousarray(block, dtype)
        cut = max((axis for axis, size in enumerate(shape) if block.shape[axis] < size), default=0)
        corner = offset + sum(part.start * step for part, step in zip(region, strides, strict=True))
        for index in np.ndindex(block.shape[:cut]):
            file.seek(corner + sum(at * step for at, step in zip(index, strides, strict=False)))
            file.write(block[index].reshape(-1).view(np.uint8).data)
        if is_large and hasattr(os, "posix_fadvise"):
            # Starts the disk on what has been written, so that it works while we compute.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    pour(data, put, progress)


def require_space(path: Path, n_bytes: int) -> None:
    """Refuse a file that the disk has no room for."""
    free = shutil.disk_usage(path.parent).free
    if n_bytes > free:
        raise InputError(
            f"Writing {path.name} needs {n_bytes / 1e9:,.1f} GB of disk space; "
            f"{free / 1e9:,.1f} GB is free."
        )
