"""An image with what its file says about it."""

from dataclasses import dataclass, field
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
        NIfTI lengths in mm, and times in s.
    affine
        For NIfTI, the 4 × 4 map from the indices (X, Y, Z) to RAS world coordinates in mm.
    channel_names, wavelengths
        For each index of C, its name and its emission wavelength in nm, or None.
    times
        For each index of T, the seconds since the first frame, or None.
    scenes
        The names of all the scenes in the file.
    header
        For NIfTI, the file's header, which exports inherit.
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

    def __post_init__(self) -> None:
        ndim = self.data.ndim
        object.__setattr__(self, "scale", tuple(map(float, self.scale)) or (1.0,) * ndim)
        object.__setattr__(self, "units", tuple(self.units) or (None,) * ndim)
        if not len(self.axes) == len(self.scale) == len(self.units) == ndim:
            raise InputError(
                f"An image of shape {self.data.shape} needs {ndim} axis letters, steps and units; "
                f"got {self.axes!r}, {self.scale} and {self.units}."
            )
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
