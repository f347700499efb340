"""Contrast limits from a sample of a whole image, since napari would look at one plane."""

from typing import Any

import numpy as np

_VALUES = 100_000
_MOST_CHUNKS = 8
_MOST_BYTES = 2**25


def contrast_limits(data: Any) -> tuple[float, float]:
    """Of a lazy array, only a few chunks are read."""
    parts = [data] if isinstance(data, np.ndarray) else _some_chunks(data)
    values = np.concatenate([_sample(part, _VALUES // len(parts)) for part in parts])
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values, [0.1, 99.9])
    high = high if high > low else values.max()
    return float(low), float(high if high > low else low + 1)


def _sample(values: np.ndarray, count: int) -> np.ndarray:
    if values.size > count:
        index = np.random.default_rng(0).integers(values.size, size=count)
        values = values[np.unravel_index(index, values.shape)]
    return values.real.astype(float).ravel()


def _some_chunks(data: Any) -> tuple[np.ndarray, ...]:
    """The middle one, which is the likeliest to hold the specimen, and others at random."""
    import dask.array

    data = dask.array.asarray(data)
    count = np.clip(_MOST_BYTES * data.npartitions // max(data.nbytes, 1), 1, _MOST_CHUNKS)
    drawn = np.random.default_rng(0).choice(data.npartitions, min(count, data.npartitions), False)
    places = [tuple(size // 2 for size in data.numblocks)]
    places += [tuple(map(int, np.unravel_index(one, data.numblocks))) for one in drawn]
    return dask.compute(*(data.blocks[place] for place in list(dict.fromkeys(places))[:count]))
