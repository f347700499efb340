"""The scans of a study: opened without reading, checked, and read on one common grid."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from napari_demix.errors import InputError
from napari_demix.io import nifti
from napari_demix.io.image import Image
from napari_demix.io.reading import reading

_SAME_PLACE = 0.02  # of a voxel: headers round their affines


@dataclass(frozen=True, eq=False)
class Volume:
    """A scan or a mask whose voxels may still be on disk."""

    name: str
    source: Any
    """A nibabel image."""
    is_placed: bool = True
    """False for a bare array, whose affine is only a stand-in."""
    is_named: bool = True
    """False when the name is only a position in a list."""

    @property
    def affine(self) -> np.ndarray:
        return nifti.world_affine(self.source)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def read(self) -> np.ndarray:
        if (path := self.source.get_filename()) is None or not nib.is_proxy(self.source.dataobj):
            return nifti.voxels(self.source)
        with reading(Path(path)):
            return nifti.voxels(self.source)


def open_volume(item: Any, name: str) -> Volume:
    """Open a path, a nibabel image, an Image or an array, called ``name`` if it has none."""
    if isinstance(item, str | os.PathLike):
        path = Path(item).expanduser()
        with reading(path):
            return Volume(str(path), nib.load(path))
    if isinstance(item, nib.spatialimages.SpatialImage):
        return Volume(item.get_filename() or name, item, is_named=bool(item.get_filename()))
    if isinstance(item, Image):
        if item.affine is None or not "XYZT".startswith(item.axes):
            raise InputError(f"{item.name} is not a NIfTI volume; its axes are {item.axes}.")
        seconds = item.scale[3] if item.units[3:] == ("s",) else None
        volume = nifti.to_nifti(_storable(item.data), item.affine, item.header, seconds)
        return Volume(str(item.path or item.name), volume)
    data = _storable(item if hasattr(item, "dtype") else np.asarray(item))
    return Volume(name, nifti.to_nifti(data, np.eye(4)), is_placed=False, is_named=False)


def _storable(data: Any) -> Any:
    """The same values in a type that NIfTI has."""
    return data.astype(np.float32) if data.dtype in (bool, np.float16) else data


def list_scans(scans: Any) -> list[Any]:
    """Expand a folder or a glob pattern into sorted paths; leave a list of scans as it is."""
    if not isinstance(scans, str | os.PathLike):
        single = isinstance(scans, Image) or getattr(scans, "ndim", 0) == 4
        return [scans] if single else list(scans)
    path = Path(scans).expanduser()
    if path.is_file():
        return [path]
    pattern = str(path)
    found = path.iterdir() if path.is_dir() else map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    suffixes = (".nii", ".nii.gz", ".hdr")
    paths = sorted(p for p in found if p.name.lower().endswith(suffixes) and p.name[0] != ".")
    if not paths:
        raise InputError(f"Found no NIfTI scans at {scans}.")
    return paths


class Scans:
    """4D scans that share the grid of the first, up to flipped and permuted axes."""

    def __init__(self, items: Sequence[Any]) -> None:
        if not items:
            raise InputError("There are no scans.")
        self.volumes = [open_volume(item, f"scan {k + 1}") for k, item in enumerate(items)]
        self.names = [volume.name for volume in self.volumes]
        seen = set()
        for volume in self.volumes:
            if len(volume.shape) != 4 or volume.shape[3] < 2:
                raise InputError(
                    f"{volume.name} has shape {volume.shape}; a scan must be 4D (x, y, z, time)."
                )
            if path := volume.source.get_filename():
                if Path(path).resolve() in seen:
                    raise InputError(f"{volume.name} is listed twice.")
                seen.add(Path(path).resolve())
        first = self.volumes[0]
        self.shape, self.affine, self.header = first.shape[:3], first.affine, first.source.header
        self.frames = [volume.shape[3] for volume in self.volumes]
        self.frame_times = [nifti.frame_time(volume.source) for volume in self.volumes]
        self._turns = [self._turn(volume) for volume in self.volumes]
        for volume, turn in zip(self.volumes, self._turns, strict=True):
            if turn is None:
                raise InputError(
                    f"{volume.name} is not on the grid of {first.name}: their shapes are "
                    f"{volume.shape[:3]} and {self.shape}, their first voxels lie at "
                    f"{volume.affine[:3, 3].round(1)} and {self.affine[:3, 3].round(1)} mm. "
                    "Register all scans to one template first."
                )

    def read(self, index: int) -> np.ndarray:
        """One scan as (x, y, z, t) on the common grid."""
        return nib.orientations.apply_orientation(self.volumes[index].read(), self._turns[index])

    def on_grid(self, volume: Volume) -> np.ndarray:
        """A 3D volume on the common grid, resampled if it has another. NaN becomes zero."""
        if any(size != 1 for size in volume.shape[3:]):
            raise InputError(f"{volume.name} has shape {volume.shape}; expected a 3D volume.")
        data = np.nan_to_num(volume.read().astype(np.float32))
        data = data.reshape((*volume.shape, 1, 1)[:3])
        if (turn := self._turn(volume)) is not None:
            return nib.orientations.apply_orientation(data, turn)
        if not (volume.is_placed and self.volumes[0].is_placed):
            raise InputError(f"{volume.name} has shape {data.shape}; the scans have {self.shape}.")
        from scipy.ndimage import affine_transform

        to_source = np.linalg.solve(volume.affine, self.affine)
        return affine_transform(
            data, to_source, output_shape=self.shape, order=0, mode="grid-constant"
        )

    def _turn(self, volume: Volume) -> np.ndarray | None:
        """The flips and swaps that put a volume on the common grid, if any do."""
        shape = (*volume.shape, 1, 1)[:3]
        placed = volume.is_placed and self.volumes[0].is_placed
        to_common = np.linalg.solve(self.affine, volume.affine) if placed else np.eye(4)
        turn = nib.orientations.io_orientation(to_common)
        if np.isnan(turn).any() or tuple(np.take(shape, turn[:, 0].argsort())) != self.shape:
            return None
        error = to_common @ nib.orientations.inv_ornt_aff(turn, shape) - np.eye(4)
        return turn if (np.abs(error) @ [*self.shape, 1]).max() < _SAME_PLACE else None
