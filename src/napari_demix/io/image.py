"""An image with what its file says about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_demix.errors import InputError


@dataclass(frozen=True, eq=False)
class Image:
    """Pixel values, in the order in which the file stores them, and their meaning.

    Attributes
    ----------
    data
        A NumPy array, or a lazy array.
    axes
        A letter for each axis: T, C, Z, Y, X, and Q or another letter for the rest.
    scale, units
        The step along each axis, and its unit or None. Microscopy lengths are in µm,
        MRI lengths in mm, and times in s.
    affine
        For MRI, the 4 × 4 map from the indices along X, Y and Z to RAS world coordinates in mm.
    channel_names, wavelengths
        For each index of C, its name and its emission wavelength in nm, or None.
    times
        For each index of T, the seconds since the first frame, or None.
    scenes, scene
        The names of all the scenes in the file, and that of this one.
    header
        For NIfTI, the file's header, which exports inherit.
    levels
        For a multiscale image, ``data`` and then its ever coarser copies.
    files
        The files or folders that it was read from, which are never written to.
    """

    data: Any = field(repr=False)
    axes: str
    scale: tuple[float, ...] = ()
    units: tuple[str | None, ...] = ()
    affine: np.ndarray | None = field(default=None, repr=False)
    channel_names: tuple[str, ...] | None = None
    wavelengths: np.ndarray | None = field(default=None, repr=False)
    times: np.ndarray | None = field(default=None, repr=False)
    scenes: tuple[str, ...] = ()
    name: str = "image"
    path: Path | None = None
    header: Any = field(default=None, repr=False)
    levels: tuple[Any, ...] = field(default=(), repr=False)
    files: tuple[Path, ...] = field(default=(), repr=False)
    scene: str | None = None

    def __post_init__(self) -> None:
        ndim = self.data.ndim
        object.__setattr__(self, "scale", tuple(map(float, self.scale)) or (1.0,) * ndim)
        object.__setattr__(self, "units", tuple(self.units) or (None,) * ndim)
        if not len(self.axes) == len(self.scale) == len(self.units) == ndim:
            raise InputError(
                f"An image of shape {self.data.shape} needs {ndim} axis letters, steps and units; "
                f"got {self.axes!r}, {self.scale} and {self.units}."
            )
        if len(self.levels) < 2 or self.levels[0] is not self.data:
            object.__setattr__(self, "levels", ())
        if self.times is None and "T" in self.axes:
            axis = self.axes.index("T")
            if self.units[axis] == "s":
                times = np.arange(self.data.shape[axis]) * self.scale[axis]
                object.__setattr__(self, "times", times)

    def labels(self, axis: int) -> tuple[str, ...]:
        """Name each index of an axis, as well as the metadata allow."""
        letter = self.axes[axis]
        names = self.channel_names or ()
        # A spectral detector's bands are often named by their bare wavelength.
        is_bare = self.wavelengths is not None and all(name.isdecimal() for name in names)
        if letter == "C" and names and not is_bare:
            return names
        if letter == "C" and self.wavelengths is not None:
            return tuple(f"{wavelength:.0f} nm" for wavelength in self.wavelengths)
        if letter == "T" and self.times is not None:
            return tuple(f"{time:g} s" for time in self.times)
        noun = "frame" if letter == "T" else "channel"
        return tuple(f"{noun} {index + 1}" for index in range(self.data.shape[axis]))


def arranged(image: Image, order: Sequence[int | str]) -> Image:
    """The image with its axes in this order. A letter stands for that axis, or a new one."""
    new = "".join(axis for axis in order if isinstance(axis, str) and axis not in image.axes)
    axes = image.axes + new
    scale, units = image.scale + (1.0,) * len(new), image.units + (None,) * len(new)
    places = [axes.index(axis) if isinstance(axis, str) else axis for axis in order]
    levels = tuple(
        level[(..., *[None] * len(new))].transpose(places)
        for level in image.levels or (image.data,)
    )
    return replace(
        image,
        data=levels[0],
        levels=levels,
        axes="".join(axes[place] for place in places),
        scale=tuple(scale[place] for place in places),
        units=tuple(units[place] for place in places),
    )


def reoriented(image: Image, like: np.ndarray) -> Image:
    """A volume with X, Y and Z first, flipped and swapped to run most like an affine's axes."""
    from nibabel import affines, orientations

    image = arranged(image, [*"XYZ", *other_axes(image, "XYZ")])
    turn = orientations.ornt_transform(*map(orientations.io_orientation, (image.affine, like)))
    affine = image.affine @ orientations.inv_ornt_aff(turn, image.data.shape[:3])
    data = image.data[tuple(slice(None, None, int(direction)) for direction in turn[:, 1])]
    data = data.transpose(*np.argsort(turn[:, 0]), *range(3, data.ndim))
    scale, units = (*affines.voxel_sizes(affine), *image.scale[3:]), ("mm",) * 3 + image.units[3:]
    return replace(image, data=data, scale=scale, units=units, affine=affine)


def other_axes(image: Image, letters: str) -> list[int]:
    """The axes that are not the first with one of these letters."""
    taken = {image.axes.find(letter) for letter in letters}
    return [axis for axis in range(len(image.axes)) if axis not in taken]


def stack(images: Sequence[Image]) -> Image:
    """One image from one per channel, in a type that holds the values of all."""
    if len({image.data.shape for image in images}) != 1:
        shapes = ", ".join(f"{image.name} {image.data.shape}" for image in images)
        raise InputError(f"The channels must have one shape; got {shapes or 'no channels'}.")
    first, names = images[0], tuple(image.name for image in images)
    for image in images[1:]:
        are_placed = image.affine is not None and first.affine is not None
        if are_placed and not np.allclose(
            np.asarray(image.affine), np.asarray(first.affine), 0, 1e-2
        ):
            raise InputError(
                f"{first.name} and {image.name} differ in position or orientation. "
                "Bring them to one grid first."
            )
    lengths = [np.ravel(image.wavelengths) for image in images if image.wavelengths is not None]
    is_each_known = [len(one) for one in lengths] == [1] * len(images)
    return replace(
        first,
        data=np.stack([image.data for image in images]),
        axes="C" + first.axes.replace("C", "Q"),
        scale=(1.0, *first.scale),
        units=(None, *first.units),
        channel_names=names if len(set(names)) == len(names) else None,
        wavelengths=np.concatenate(lengths) if is_each_known else None,
        files=tuple(file for image in images for file in image.files),
    )


def distinguishing(names: Sequence[str]) -> list[str]:
    """Names without the words that all of them begin or end with. One may become empty.

    >>> distinguishing(["C1-day 2.tif", "C2-day 2.tif"]), distinguishing(["a_Cy3.5", "a_Cy5.5"])
    (['C1', 'C2'], ['Cy3.5', 'Cy5.5'])
    """
    words = [re.split(r"((?:[\s_:-]|\.(?!\d))+)", name) for name in names]
    for _ in range(2):
        are_same = [len(set(column)) == 1 for column in zip(*words, strict=False)]
        words = [one[[*are_same, False].index(False) :][::-1] for one in words]
    return ["".join(one).strip(" _.:-") for one in words]
