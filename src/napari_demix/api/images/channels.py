"""Whatever users hand to ``unmix``, as an image with a known channel axis."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_demix.api.images.bands import Bands
from napari_demix.errors import InputError
from napari_demix.io import Image, read_image, stack
from napari_demix.io.image import arranged, other_axes, reoriented

_MOST_GUESSED_CHANNELS = 64
_JOINING = "Give separate channels as one list, or on the command line with --as-channels."


@dataclass(frozen=True, eq=False)
class Channels:
    """An image, and the axis along which its sources are mixed."""

    image: Image
    axis: int
    excluded: tuple[int, ...] = ()

    @property
    def data(self) -> Any:
        """(channels, *the other axes)"""
        return np.moveaxis(self.image.data, self.axis, 0)

    @property
    def letter(self) -> str:
        return self.image.axes[self.axis]

    @property
    def source(self) -> str:
        """The image's file and scene, or else its name."""
        image = self.image
        if image.path is None:
            return image.name
        return str(image.path.absolute()) + f" ({image.name})" * (len(image.scenes) > 1)

    @property
    def used(self) -> np.ndarray:
        return ~np.isin(np.arange(self.image.data.shape[self.axis]), self.excluded)

    @cached_property
    def bands(self) -> Bands:
        image, is_spectral = self.image, self.letter == "C"
        names = image.channel_names if is_spectral else None
        names = names if names and len(set(names)) == len(names) else None
        wavelengths = image.wavelengths if is_spectral else None
        return Bands(image.labels(self.axis), names, wavelengths, self.used, image.axes, self.axis)

    def without(self, exclude: Sequence[int | str] | int | str | None) -> "Channels":
        """Leave out channels by name or index."""
        labels, indices = self.bands.labels, set()
        for one in () if exclude is None else [exclude] if np.isscalar(exclude) else exclude:  # type: ignore[union-attr]
            if one in labels:
                indices.add(labels.index(str(one)))
            elif (index := _index(one, len(labels))) is not None:
                indices.add(index)
            else:
                raise InputError(
                    f"{self.image.name} has no channel {one!r} to leave out. "
                    f"It has {', '.join(labels)}, or indices from 0 to {len(labels) - 1}."
                )
        if len(labels) - len(indices) < 2:
            raise InputError("Unmixing needs at least two channels. Leave out fewer.")
        return replace(self, excluded=tuple(sorted(indices)))

    def covered_by(self, values: Any) -> bool:
        """Whether an array has the shape of one channel, apart from axes of length one."""
        return np.squeeze(values).shape == tuple(size for size in self.data.shape[1:] if size > 1)

    def on_grid(self, other: Image, what: str) -> Any:
        """The values of a mask or a map, with its axes running as those of a volume do."""
        own = self.image
        if other.affine is None or own.affine is None or self.letter in "XYZ":
            return other.data
        other = reoriented(other, own.affine)
        steps = np.linalg.solve(own.affine, np.asarray(other.affine)) - np.eye(4)
        if (np.abs(steps) @ [*np.subtract(other.data.shape[:3], 1), 1]).max() > 0.5:
            raise InputError(f"{what} does not lie on the grid of {own.name}. Resample it first.")
        letters = [letter for letter in own.axes if letter in "XYZ"]
        return arranged(other, [*letters, *other_axes(other, "".join(letters))]).data

    def region(self, source: Any, what: str) -> np.ndarray:
        """A mask over the other axes. A 2D mask stands for every plane of a stack."""
        values = np.asarray(self.on_grid(_load(source), what) if is_image(source) else source)
        shape = self.data.shape[1:]
        if self.covered_by(values):
            values = values.reshape(shape)
        elif values.shape != shape[max(len(shape) - values.ndim, 0) :] or values.ndim < 2:
            raise InputError(f"{what} has shape {values.shape}; the image's channels have {shape}.")
        if not (values > 0).any():
            raise InputError(f"{what} is empty.")
        return np.broadcast_to(values > 0, shape).copy()


def as_channels(source: Any, channel_axis: int | str | None) -> Channels:
    """Take an array, an Image, a path, or a list of them with one for each channel."""
    image = _load(source)
    if image.data.dtype.kind not in "buif":
        raise InputError(f"{image.name} holds values of type {image.data.dtype}, not real numbers.")
    axis = _axis(image, channel_axis)
    if image.data.shape[axis] < 2 or image.data.ndim < 2:
        raise InputError(f"{image.name} has one channel. Unmixing needs at least two.")
    if image.data.size == 0:
        raise InputError(f"{image.name} has no pixels.")
    return Channels(image, axis)


def counterpart(
    bands: Bands, other: Any, channel_axis: int | str | None, what: str | None = None
) -> tuple[Channels, np.ndarray]:
    """Another image of the same kind, and the index in it of each channel that ``bands`` uses."""
    other, letter = _load(other), bands.axes[bands.axis]
    if channel_axis is None:
        is_bare = set(other.axes) == {"Q"} and len(other.axes) == len(bands.axes)
        is_alike = is_bare and other.data.shape[bands.axis] == len(bands.used)
        if other.axes == bands.axes or is_alike:
            channel_axis = bands.axis
        elif letter != "Q" and other.axes.count(letter) == 1:
            channel_axis = letter
    found = as_channels(other, channel_axis)
    theirs, count = found.bands, len(found.used)
    names = (
        theirs.labels if bands.names and set(bands.names) <= set(theirs.labels) else theirs.names
    )
    order = bands.match(count, theirs.wavelengths, names, what or found.image.name)
    return found.without(sorted(set(range(count)) - set(order.tolist()))), order


def like(
    bands: Bands, other: Any, channel_axis: int | str | None, what: str | None = None
) -> tuple[Channels, Any]:
    """Another image, and its data with a row for each of ``bands``. Unused rows mean nothing."""
    found, order = counterpart(bands, other, channel_axis, what)
    rows = np.minimum(np.arange(len(bands.used)), len(found.used) - 1)
    rows[bands.used] = order
    return found, found.data if np.array_equal(rows, range(len(found.used))) else found.data[rows]


def likely_axis(axes: str, shape: tuple[int, ...]) -> int | None:
    """The channel axis, if the letters or else the shape leave no doubt.

    >>> likely_axis("TCYX", (9, 2, 64, 64)), likely_axis("QQQ", (64, 64, 4))
    (1, 2)
    >>> likely_axis("QQQQ", (3, 20, 256, 256)) is None
    True
    """
    long = [axis for axis, size in enumerate(shape) if size > 1]
    for letter in "CT":
        for axis in long:
            if axes[axis] == letter:
                return axis
    unknown = [axis for axis in long if axes[axis] not in "ZYX"]
    # A plain TIFF calls its last axis X, even if that is where the channels were put.
    is_narrow = axes == "QYX" and 1 < shape[2] <= min(_MOST_GUESSED_CHANNELS, min(shape[:2]) / 2)
    if is_narrow:
        return 2 if shape[0] == shape[1] else None
    if "X" in axes:
        return unknown[0] if len(unknown) == 1 else None
    fitting = []
    for axis in {long[0], long[-1]} if len(long) in (2, 3) else ():
        plane = [shape[other] for other in long if other != axis]
        is_short = shape[axis] <= min(_MOST_GUESSED_CHANNELS, min(plane) / 2)
        is_square = len(plane) == 2 and plane[0] == plane[1] != shape[axis]
        if (is_short or is_square) and (len(plane) == 2 or shape[axis] < 11):
            fitting.append(axis)
    return fitting[0] if len(fitting) == 1 else None


def is_image(source: Any) -> bool:
    return isinstance(source, Image | str | os.PathLike)


def _load(source: Any) -> Image:
    if isinstance(source, list | tuple):
        are_files = source and all(isinstance(one, str | os.PathLike) for one in source)
        source = read_image(source) if are_files else stack([_load(one) for one in source])
    if not is_image(source):
        data = source if hasattr(source, "dtype") else np.asarray(source)
        source = Image(data, "Q" * data.ndim, name="The image")
    image = source if isinstance(source, Image) else read_image(source)
    if isinstance(image.data, np.ma.MaskedArray):
        return replace(image, data=np.ma.filled(image.data.astype(float), np.nan))
    if isinstance(image.data, np.ndarray):
        return image
    import dask.array

    return replace(image, data=dask.array.asarray(image.data))


def _index(asked: Any, size: int) -> int | None:
    is_index = str(asked).removeprefix("-").isdecimal() and -size <= int(asked) < size
    return int(asked) % size if is_index else None


def _axis(image: Image, asked: int | str | None) -> int:
    axes, shape = image.axes, image.data.shape
    described = f"{image.name} has shape {shape}" + (f" and axes {axes}" if "X" in axes else "")
    if asked is None:
        if (axis := likely_axis(axes, shape)) is not None:
            return axis
        if sum(size > 1 for size in shape) <= 2:
            raise InputError(f"{described}: one channel. Unmixing needs at least two. {_JOINING}")
        raise InputError(f"{described}. Say which is the channel axis: it is not clear.")
    if isinstance(asked, str) and len(asked) == 1 and axes.count(asked.upper()) == 1:
        return axes.index(asked.upper())
    if (axis := _index(asked, len(shape))) is not None:
        return axis
    raise InputError(f"{described}, so it has no axis {asked!r}.")
