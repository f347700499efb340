"""Choose the adapter that writes an image."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from napari_demix.errors import InputError
from napari_demix.io.extras import require_library
from napari_demix.io.image import Image, other_axes
from napari_demix.io.output import write_files
from napari_demix.progress import Progress, silent

FORMATS = {"ome-tiff": ".ome.tif", "ome-zarr": ".ome.zarr", "nifti": ".nii.gz"}
"""The usual suffix of each format that is written."""

_ADAPTERS = {
    **dict.fromkeys([".tif", ".tiff"], "ome_tiff"),
    **dict.fromkeys([".nii", ".nii.gz"], "nifti"),
    ".zarr": "ome_zarr",
}
WRITTEN_SUFFIXES = tuple(_ADAPTERS)

# Types that not every format has, and the next that holds their values.
_WIDER = {"bool": np.uint8, "float16": np.float32}


def write_image(
    path: str | os.PathLike[str],
    image: Image,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Path:
    """Write an image as OME-TIFF (``.ome.tif``), OME-Zarr (``.ome.zarr``) or NIfTI (``.nii.gz``).

    The file appears only when it is complete. Every value is kept exactly, and a lazy image is
    written a few chunks at a time.

    Raises
    ------
    InputError
        If the path exists and ``overwrite`` is not set, is a folder, or is what the image was
        read from; or if the format or the disk cannot hold the image.
    """
    path = Path(path).expanduser()
    _adapter(path)
    if not isinstance(image, Image):
        raise InputError('Expected an Image. Name the axes of an array so: Image(array, "CYX").')
    _refuse_inputs(path, image.files)
    writers = {path.name: partial(encode_image, image=image, progress=progress)}
    return write_files(path.parent, dict(writers), overwrite and not path.is_dir())[0]


def encode_image(path: Path, image: Image, progress: Progress = silent) -> None:
    """Write an image in the format that its suffix names; a writer for ``write_files``."""
    adapter = import_module(f"napari_demix.io.writers.{_adapter(path)}")
    adapter.write(path, _prepared(image), progress)


def with_plane_axes(image: Image) -> Image:
    """If no axis is Y or X, the last ones that have no meaning become X, Y and Z."""
    axes = list(image.axes)
    if not {"X", "Y"} & set(axes):
        free = [letter for letter in "XYZ" if letter not in axes]
        for axis, letter in zip(other_axes(image, "TCZ")[::-1], free, strict=False):
            axes[axis] = letter
    return replace(image, axes="".join(axes))


def _adapter(path: Path) -> str:
    for suffix, adapter in _ADAPTERS.items():
        if path.name.lower().endswith(suffix):
            require_library(adapter, path.name)
            return adapter
    raise InputError(f"Cannot write {path.name}: end it in {', '.join(FORMATS.values())}.")


def _refuse_inputs(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a path that is one of the inputs, or lies within one that is a Zarr folder."""
    target = path.resolve()
    for source in (Path(one).resolve() for one in inputs if Path(one).exists()):
        is_inside = source.suffix.lower() == ".zarr" and source in target.parents
        if is_inside or (target.exists() and target.samefile(source)):
            raise InputError(f"{source} is an input, and is never changed. Choose another name.")


def _prepared(image: Image) -> Image:
    """With NumPy or dask data of a type that files have, and only labels that have an axis."""
    data = image.data
    if data.dtype.kind not in "buifc" or data.dtype.char in "gG" or 0 in data.shape:
        raise InputError(f"Cannot write {image.name}: it has shape {data.shape} of {data.dtype}.")
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.result_type(data, np.float32)), np.nan)
    if not isinstance(data, np.ndarray):
        import dask.array

        data = dask.array.asarray(data)
    if data.dtype.name in _WIDER:
        data = data.astype(_WIDER[data.dtype.name])
    image = with_plane_axes(replace(image, data=data))
    sizes = dict(zip(image.axes[::-1], data.shape[::-1], strict=True))
    unfit: dict[str, Any] = {
        field: None
        for field, axis in (("channel_names", "C"), ("wavelengths", "C"), ("times", "T"))
        if np.shape(getattr(image, field)) != (sizes.get(axis, 1 if axis == "C" else None),)
    }
    return replace(image, **unfit)
