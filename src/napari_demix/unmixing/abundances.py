"""Each pixel's sources, given the spectra."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from napari_demix.errors import require_memory
from napari_demix.progress import Progress, one_blas_thread, silent, threaded

_CHUNK = 1 << 16
_BLOCK_EXCHANGES = 6
LARGE = 1e9
"""The bytes above which a result is computed only where it is looked at or written."""


class Solver:
    """Least squares for x = offset + mixing @ s, by default with s ≥ 0.

    The non-negative solution is exact, by block principal pivoting (Júdice and Pires 1994). All
    pixels that hold the same sources at zero share one matrix, so each step is a few products.
    """

    def __init__(self, mixing: np.ndarray, offset: np.ndarray, nonnegative: bool = True) -> None:
        self._mixing, self._offset, self._nonnegative = mixing, offset, nonnegative
        self._demixing = np.linalg.pinv(mixing)
        self._inverse_gram = self._demixing @ self._demixing.T
        # A pixel's sources are one row, of a length that NumPy moves and packs quickly.
        self._width = next(width for width in (4, 8, 16) if width >= mixing.shape[1])
        codes = np.arange(1 << mixing.shape[1])[:, None]
        self._is_free = (~codes >> np.arange(self._width) & 1).astype(np.float32)
        self._operators: dict[tuple[int, np.dtype], np.ndarray] = {}

    def sources(self, pixels: np.ndarray) -> np.ndarray:
        """(sources, n) from (channels, n). A pixel with a value that is not finite gives NaN."""
        dtype, n = float_type(pixels), len(self._demixing)
        centred = np.subtract(pixels, self._offset.astype(dtype)[:, None], dtype=dtype)
        if pixels.dtype.kind == "f":
            centred[:, ~np.isfinite(centred).all(axis=0)] = np.nan
        if not self._nonnegative:
            return self._demixing.astype(dtype) @ centred
        if n == 1 or (n == 2 and self._inverse_gram[0, 1] <= 0):
            return self._project(self._demixing.astype(dtype) @ centred)
        padded = np.pad(self._demixing, ((0, self._width - n), (0, 0))).astype(dtype)
        return self._pivot(centred.T @ padded.T).T[:n]

    def residual(self, pixels: np.ndarray) -> np.ndarray:
        """(1, n) root mean square over the channels of what the sources leave unexplained."""
        error = pixels - self._offset[:, None] - self._mixing @ self.sources(pixels)
        return np.sqrt((error * error).mean(axis=0, keepdims=True))

    def _project(self, linear: np.ndarray) -> np.ndarray:
        """Two sources at an acute angle need no search: one that is negative debits the other."""
        debits = -self._inverse_gram / np.diag(self._inverse_gram)
        linear += debits.astype(linear.dtype) @ np.minimum(linear, 0)
        return np.maximum(linear, 0, out=linear)

    def _operator(self, code: int, dtype: np.dtype) -> np.ndarray:
        """Maps a row of the linear solution to the free sources, and the held ones' multipliers."""
        if (code, dtype) not in self._operators:
            inverse_gram, n = self._inverse_gram, len(self._inverse_gram)
            held = np.flatnonzero(code >> np.arange(n) & 1)
            multipliers = -np.linalg.inv(inverse_gram[np.ix_(held, held)])
            operator = np.eye(self._width)
            operator[:n, held] += inverse_gram[:, held] @ multipliers
            operator[np.ix_(held, held)] = np.diag(inverse_gram)[held, None] * multipliers
            self._operators[code, dtype] = operator.T.astype(dtype, order="C")
        return self._operators[code, dtype]

    def _pivot(self, linear: np.ndarray) -> np.ndarray:
        """On (pixels, width) rows. A pixel's code has a bit for each source held at zero."""
        n, row = len(self._demixing), f"V{linear.itemsize * self._width}"
        is_free = self._is_free.astype(linear.dtype, copy=False)
        solution, codes, pending = np.empty_like(linear), _negatives(linear), None
        # Only rounding can outlast this many steps, and then the values are right already.
        for step in range(_BLOCK_EXCHANGES + 8 * n if len(linear) else 0):
            order = np.argsort(codes, kind="stable")
            pending, codes = order if pending is None else pending.take(order), codes.take(order)
            given = linear.take(pending, axis=0)
            values = np.empty_like(given)
            starts = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist()]
            stops = [*starts[1:], len(codes)]
            for start, stop, code in zip(starts, stops, codes[starts].tolist(), strict=True):
                np.dot(given[start:stop], self._operator(code, linear.dtype), values[start:stop])
            wrong = _negatives(values)
            values *= is_free.take(codes, axis=0)
            solution.view(row)[:, 0][pending] = values.view(row)[:, 0]
            if step >= _BLOCK_EXCHANGES:
                wrong &= -wrong  # exchanging one at a time cannot cycle
            if not len(left := np.flatnonzero(wrong != 0)):
                return solution
            pending, codes = pending.take(left), (codes ^ wrong).take(left)
        return np.maximum(solution, 0)


def _negatives(rows: np.ndarray) -> np.ndarray:
    """For each row of 4, 8 or 16 values, a number with bit i set if value i is negative."""
    if rows.shape[1] > 4:
        return np.packbits(rows < 0, bitorder="little").view(f"<u{rows.shape[1] // 8}")
    # The product brings the lowest bit of each of four bytes into the highest byte.
    return ((rows < 0).view("<u4")[:, 0] * np.uint32(0x01020408) >> 24).astype(np.uint8)


def float_type(values: Any) -> np.dtype:
    """float64 for float64 data, which may need it, and float32 for all else."""
    return np.dtype(np.float64 if values.dtype == np.float64 else np.float32)


def lazy_if_large(image: Any, n_outputs: int) -> Any:
    """A (channels, ...) image in chunks of a plane or less, if its results would be large."""
    if n_outputs * 4 * (image.size // len(image)) < LARGE or not isinstance(image, np.ndarray):
        return image
    import dask.array

    chunks = (-1, *[1] * (image.ndim - 3), *[2048] * min(image.ndim - 1, 2))
    return dask.array.from_array(image, chunks, name=False)


def map_pixels(
    function: Callable[[np.ndarray], np.ndarray],
    image: Any,
    n_outputs: int,
    dtype: np.dtype,
    progress: Progress = silent,
) -> Any:
    """Apply a function of (channels, n) to a (channels, ...) image. A lazy image stays lazy."""
    if not isinstance(image, np.ndarray):
        whole = image.rechunk({0: -1}, method="tasks")
        return whole.map_blocks(
            partial(_map_block, function, n_outputs, dtype),
            chunks=((n_outputs,), *whole.chunks[1:]),
            meta=np.empty((0,) * image.ndim, dtype),
            name=f"unmix-{uuid4().hex}",
        )
    require_memory(n_outputs * image[0].size * dtype.itemsize, "Holding the sources")
    return _map_block(function, n_outputs, dtype, image, progress)


def _map_block(
    function: Callable[[np.ndarray], np.ndarray],
    n_outputs: int,
    dtype: np.dtype,
    block: Any,
    progress: Progress | None = None,
) -> np.ndarray:
    """Without ``progress``, the block is one of many that run side by side already."""
    pixels = np.asarray(block).reshape(len(block), -1)
    result = np.empty((n_outputs, pixels.shape[1]), dtype)

    def work(start: int) -> None:
        result[:, start : start + _CHUNK] = function(pixels[:, start : start + _CHUNK])

    starts = range(0, pixels.shape[1], _CHUNK)
    with one_blas_thread():
        list(
            map(work, starts)
            if progress is None
            else threaded(work, starts, "Separating", progress)
        )
    return result.reshape(n_outputs, *block.shape[1:])
