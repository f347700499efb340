"""Whatever users hand to ``unmix``, as an image with a known channel axis."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_demix.errors import InputError
from napari_demix.io import Image, read_image

_MOST_GUESSED_CHANNELS = 64


@dataclass(frozen=True, eq=False)
class Channels:
    """An image, and the axis along which its sources are mixed."""

    image: Image
    axis: int

    @property
    def data(self) -> Any:
        """(channels, *the other axes)"""
        return np.moveaxis(self.image.data, self.axis, 0)

    @property
    def letter(self) -> str:
        return self.image.axes[self.axis]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.image.labels(self.axis)

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names that the file gives, if they tell the channels apart."""
        names = self.image.channel_names if self.letter == "C" else None
        return names if names and len(set(names)) == len(names) else None

    @property
    def wavelengths(self) -> np.ndarray | None:
        return self.image.wavelengths if self.letter == "C" else None

    def covered_by(self, values: Any) -> bool:
        """Whether an array has the shape of one channel, apart from axes of length one."""
        return np.squeeze(values).shape == tuple(size for size in self.data.shape[1:] if size > 1)

    def region(self, source: Any, what: str) -> np.ndarray:
        """A mask over the other axes. A 2D mask stands for every plane of a stack."""
        values = np.asarray(_load(source).data if is_image(source) else source)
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
    if isinstance(source, list | tuple):
        source = stack([_load(one) for one in source])
    image = _load(source)
    if image.data.dtype.kind not in "buif":
        raise InputError(f"{image.name} holds values of type {image.data.dtype}, not real numbers.")
    axis = _axis(image, channel_axis)
    if image.data.shape[axis] < 2 or image.data.ndim < 2:
        raise InputError(f"{image.name} has one channel. Unmixing needs at least two.")
    if image.data.size == 0:
        raise InputError(f"{image.name} has no pixels.")
    return Channels(image, axis)


def stack(images: list[Image]) -> Image:
    """One image from one per channel."""
    if len({image.data.shape for image in images}) != 1:
        shapes = ", ".join(f"{image.name} {image.data.shape}" for image in images)
        raise InputError(f"The channels must have one shape; got {shapes or 'no channels'}.")
    first, names = images[0], tuple(image.name for image in images)
    return replace(
        first,
        data=np.stack([image.data for image in images]),
        axes="C" + first.axes.replace("C", "Q"),
        scale=(1.0, *first.scale),
        units=(None, *first.units),
        channel_names=names if len(set(names)) == len(names) else None,
        wavelengths=None,
    )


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


def _axis(image: Image, asked: int | str | None) -> int:
    axes, shape = image.axes, image.data.shape
    described = f"{image.name} has shape {shape}" + (f" and axes {axes}" if "X" in axes else "")
    if asked is None:
        if (axis := likely_axis(axes, shape)) is not None:
            return axis
        if sum(size > 1 for size in shape) <= 2:
            raise InputError(f"{described}: one channel. Unmixing needs at least two.")
        raise InputError(f"{described}. Say which is the channel axis: it is not clear.")
    if isinstance(asked, str) and len(asked) == 1 and axes.count(asked.upper()) == 1:
        return axes.index(asked.upper())
    if str(asked).removeprefix("-").isdecimal() and -len(shape) <= int(asked) < len(shape):
        return int(asked) % len(shape)
    raise InputError(f"{described}, so it has no axis {asked!r}.")
