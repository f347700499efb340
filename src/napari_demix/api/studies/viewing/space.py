"""Volumes on a grid that is square with the world, so that a picture's axes are RAS millimetres."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from nibabel import affines, orientations
from scipy import ndimage

from napari_demix.errors import InputError
from napari_demix.io.scans import open_volume

_MOST_VOXELS = 8e6


class Grid:
    """Flips and swaps axes to RAS. An oblique volume is resampled, to its nearest voxels."""

    def __init__(self, shape: tuple[int, ...], affine: np.ndarray) -> None:
        self._shape, self._source = shape, affine
        self._turn = orientations.io_orientation(affine)
        self.affine = affine @ orientations.inv_ornt_aff(self._turn, shape)
        """Of the square grid: diagonal and positive."""
        self._nearest: np.ndarray | None = None
        steps = np.diag(self.affine)[:3]
        if np.abs(self.affine[:3, :3] - np.diag(steps)).max() * max(shape) > 0.05 * steps.min():
            self._resample()

    def square(self, volume: np.ndarray) -> np.ndarray:
        """An (x, y, z) volume on the square grid, with NaN where it does not reach."""
        if self._nearest is None:
            return orientations.apply_orientation(volume.astype(np.float32, copy=False), self._turn)
        padded = np.append(volume.ravel(order="F"), np.nan).astype(np.float32)
        return padded.take(self._nearest).T

    def voxel_at(self, place: Any) -> tuple[int, ...] | None:
        """The volume's own indices at world coordinates, if it reaches there."""
        voxel = affines.apply_affine(np.linalg.inv(self._source), place).round().astype(int)
        return tuple(voxel.tolist()) if ((voxel >= 0) & (voxel < self._shape)).all() else None

    def place_of(self, voxel: Any) -> np.ndarray:
        return affines.apply_affine(self._source, voxel)

    def _resample(self) -> None:
        corners = self.place_of(list(itertools.product(*((-0.5, n - 0.5) for n in self._shape))))
        low, span = corners.min(axis=0), np.ptp(corners, axis=0)
        # At this step every voxel holds a point of the new grid, however it is turned.
        step = affines.voxel_sizes(self._source).min() / np.sqrt(3)
        step = max(step, (span.prod() / _MOST_VOXELS) ** (1 / 3))
        self.affine = affines.from_matvec(step * np.eye(3), low + step / 2)
        numbers = np.arange(np.prod(self._shape)).reshape(self._shape, order="F")
        nearest = ndimage.affine_transform(
            numbers,
            np.linalg.solve(self._source, self.affine),
            output_shape=tuple(np.ceil(span / step).astype(int)),
            order=0,
            mode="grid-constant",
            cval=numbers.size,
        )
        self._nearest = np.ascontiguousarray(nearest.T)


@dataclass(frozen=True, eq=False)
class Underlay:
    """A grey picture under the maps, on a square grid of its own."""

    name: str
    values: np.ndarray
    affine: np.ndarray
    limits: tuple[float, float]

    @classmethod
    def of(cls, name: str, volume: np.ndarray, grid: Grid) -> "Underlay":
        lit = volume[np.isfinite(volume) & (volume != 0)]
        some = lit[:: len(lit) // 100_000 + 1] if len(lit) else [1]
        low, middle, high = np.percentile(some, [1, 50, 99])
        low = min(low, 0)
        # Typical tissue is no brighter than mid grey, so that the colours on top stand out.
        limits = float(low), float(low + (max(high - low, 2 * (middle - low)) or 1))
        return cls(name, np.nan_to_num(grid.square(volume), nan=low), grid.affine, limits)


def read_underlay(source: Any, name: str) -> Underlay:
    """A 3D anatomical image, from a path or an Image."""
    volume = open_volume(source, name)
    if any(size != 1 for size in volume.shape[3:]):
        raise InputError(f"{volume.name} has shape {volume.shape}; anatomy must be a 3D volume.")
    values = volume.read().reshape((*volume.shape, 1, 1)[:3])
    return Underlay.of(name, values, Grid(values.shape, volume.affine))


def describe_place(place: Any) -> str:
    """
    >>> describe_place([-47.5, 0.04, 12])
    '−47.5, 0, 12 mm'
    """
    return ", ".join(map(millimetres, place)) + " mm"


def millimetres(value: float) -> str:
    return f"{round(float(value), 1) + 0:g}".replace("-", "−")
