"""OME-Zarr 0.4, the version that most programs read."""

from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import zarr

from napari_demix.errors import InputError
from napari_demix.io.image import Image, arranged
from napari_demix.io.metadata import OWN_KEY, UNIT_NAMES, own_record
from napari_demix.io.writers.ome import with_ome_axes
from napari_demix.io.writers.streaming import pour
from napari_demix.progress import Progress

_TILE = 1024
_COLOURS = ("00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "FF8000", "0080FF", "8000FF")
_TYPES = {"T": "time", "C": "channel"}


def write(path: Path, image: Image, progress: Progress) -> None:
    """Write compressed chunks, and copies with every other pixel until a plane fits in one."""
    image = with_ome_axes(image)
    if "Q" in image.axes:
        raise InputError(
            f"OME-Zarr cannot hold the {len(image.axes)} axes of {image.name}. Save it as OME-TIFF."
        )
    image = arranged(image, [letter for letter in "TCZYX" if letter in image.axes])
    n_levels = 1 + max(int(np.ceil(np.log2(max(image.data.shape[-2:]) / _TILE))), 0)
    group = zarr.create_group(zarr.storage.LocalStore(path), zarr_format=2)
    ranges, data = _Ranges(image), image.data
    for level in range(n_levels):
        array = group.create_array(
            str(level),
            shape=data.shape,
            dtype=data.dtype.newbyteorder("<"),
            chunks=_chunks(data, image.axes),
            chunk_key_encoding={"name": "v2", "separator": "/"},
            compressors={"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1},
            # Blank chunks are written too, so that one which is missing is known to be lost.
            config={"write_empty_chunks": True},
        )

        def put(region: Any, block: np.ndarray, array: Any = array, level: int = level) -> None:
            array[region] = block
            if level == 0:
                ranges.widen(region, block)

        def report(stage: str, share: float, level: int = level) -> None:
            progress(stage, (1 - 0.25**level * (1 - 0.75 * share)) / (1 - 0.25**n_levels))

        pour(data, put, report)
        chunks = (*array.chunks[:-2], 2 * _TILE, 2 * _TILE)
        data = dask.array.from_array(array, chunks, name=False)[..., ::2, ::2]
    group.attrs.update(_attributes(image, n_levels, ranges))


def _chunks(data: Any, axes: str) -> tuple[int, ...]:
    """Tiles of a plane, or a few small planes; within the chunks of a lazy array if they allow."""
    blocks = getattr(data, "chunksize", data.shape)[-2:]
    plane = [
        min(size, block if 256 <= block < _TILE else _TILE)
        for size, block in zip(data.shape[-2:], blocks, strict=True)
    ]
    depth = max(2**18 // (plane[0] * plane[1]), 1)
    outer = zip(axes[:-2], getattr(data, "chunksize", data.shape), strict=False)
    return (*(min(size, depth) if axis == "Z" else 1 for axis, size in outer), *plane)


class _Ranges:
    """The least and the greatest value of each channel, which viewers take for their contrast."""

    def __init__(self, image: Image) -> None:
        self._axis = image.axes.find("C")
        count = image.data.shape[self._axis] if self._axis >= 0 else 1
        self._low, self._high = np.full(count, np.nan), np.full(count, np.nan)

    def widen(self, region: Any, block: np.ndarray) -> None:
        others = tuple(axis for axis in range(block.ndim) if axis != self._axis)
        part = region[self._axis] if self._axis >= 0 else slice(None)
        self._low[part] = np.fmin(self._low[part], np.fmin.reduce(block, others).real)
        self._high[part] = np.fmax(self._high[part], np.fmax.reduce(block, others).real)

    def windows(self) -> list[dict[str, float]]:
        limits = np.nan_to_num([self._low, self._high]).T.tolist()
        return [{"min": low, "max": high, "start": low, "end": high} for low, high in limits]


def _attributes(image: Image, n_levels: int, ranges: _Ranges) -> dict[str, Any]:
    axes = [
        {"name": axis.lower(), "type": _TYPES.get(axis, "space")}
        | ({"unit": UNIT_NAMES[unit]} if unit in UNIT_NAMES else {})
        for axis, unit in zip(image.axes, image.units, strict=True)
    ]
    datasets = []
    for level in range(n_levels):
        scale = (np.abs(image.scale) * [*[1] * (len(axes) - 2), 2**level, 2**level]).tolist()
        steps = [{"type": "scale", "scale": scale}]
        datasets.append({"path": str(level), "coordinateTransformations": steps})
    channels = [
        {"color": _COLOURS[index % len(_COLOURS)], "window": window, "active": True}
        | ({"label": image.channel_names[index]} if image.channel_names else {})
        for index, window in enumerate(ranges.windows())
    ]
    return {
        "multiscales": [{"version": "0.4", "name": image.name, "axes": axes, "datasets": datasets}],
        "omero": {"version": "0.4", "channels": channels},
        OWN_KEY: own_record(image),
    }
