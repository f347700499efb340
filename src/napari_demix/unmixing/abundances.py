"""Each pixel's sources, given the spectra."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from napari_demix.errors import require_memory
from napari_demix.progress import Progress, silent, threaded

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
        self._operator = cache(self._make_operator)

    def sources(self, pixels: np.ndarray) -> np.ndarray:
        """(sources, n) from (channels, n). A pixel with a value that is not finite gives NaN."""
        dtype = float_type(pixels)
        with np.errstate(invalid="ignore"):
            centred = np.subtract(pixels, self._offset[:, None], dtype=dtype, casting="unsafe")
            linear = self._demixing.astype(dtype) @ centred
        if pixels.dtype.kind == "f":
            linear[:, ~np.isfinite(linear).all(axis=0)] = np.nan
        return self._pivot(linear) if self._nonnegative else linear

    def residual(self, pixels: np.ndarray) -> np.ndarray:
        """(1, n) root mean square over the channels of what the sources leave unexplained."""
        error = pixels - self._offset[:, None] - self._mixing @ self.sources(pixels)
        return np.sqrt((error * error).mean(axis=0, keepdims=True))

    def _make_operator(self, code: int) -> np.ndarray:
        """Maps the linear solution to the free sources, and to the held ones' multipliers."""
        inverse_gram = self._demixing @ self._demixing.T
        held = np.flatnonzero(code >> np.arange(len(inverse_gram)) & 1)
        multipliers = -np.linalg.inv(inverse_gram[np.ix_(held, held)])
        operator = np.eye(len(inverse_gram))
        operator[:, held] += inverse_gram[:, held] @ multipliers
        operator[np.ix_(held, held)] = np.diag(inverse_gram)[held, None] * multipliers
        return operator

    def _pivot(self, linear: np.ndarray) -> np.ndarray:
        n = len(linear)
        bits = (1 << np.arange(n)).astype(np.min_scalar_type(1 << n - 1))[:, None]
        codes = ((linear < 0) * bits).sum(axis=0, dtype=bits.dtype)
        pending = np.flatnonzero(codes)
        codes, solution = codes[pending], linear.copy()
        # Only rounding can outlast this many steps, and then the values are right already.
        for step in range(_BLOCK_EXCHANGES + 8 * n):
            if not len(pending):
                break
            order = np.argsort(codes, kind="stable")
            pending, codes = pending[order], codes[order]
            values = linear.take(pending, axis=1)
            starts = [0, *np.flatnonzero(np.diff(codes)) + 1]
            for start, stop in zip(starts, [*starts[1:], None], strict=True):
                operator = self._operator(int(codes[start])).astype(linear.dtype)
                values[:, start:stop] = operator @ values[:, start:stop]
            wrong = ((values < 0) * bits).sum(axis=0, dtype=bits.dtype)
            values = np.maximum(values, 0) * (codes & bits == 0)
            for row, found in zip(solution, values, strict=True):
                row[pending] = found
            if step >= _BLOCK_EXCHANGES:
                wrong &= -wrong  # exchanging one at a time cannot cycle
            pending, codes = pending[wrong > 0], (codes ^ wrong)[wrong > 0]
        return solution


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
        whole = image.rechunk({0: -1})
        return whole.map_blocks(
            lambda block: map_pixels(function, np.asarray(block), n_outputs, dtype),
            chunks=((n_outputs,), *whole.chunks[1:]),
            meta=np.empty((0,) * image.ndim, dtype),
        )
    pixels = image.reshape(len(image), -1)
    require_memory(n_outputs * pixels.shape[1] * dtype.itemsize, "Holding the sources")
    result = np.empty((n_outputs, pixels.shape[1]), dtype)

    def work(start: int) -> None:
        result[:, start : start + _CHUNK] = function(pixels[:, start : start + _CHUNK])

    for _ in threaded(work, range(0, pixels.shape[1], _CHUNK), "Separating", progress):
        pass
    return result.reshape(n_outputs, *image.shape[1:])
