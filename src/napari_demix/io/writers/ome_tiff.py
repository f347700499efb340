"""OME-TIFF, laid out by tifffile and then filled."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_demix.errors import InputError
from napari_demix.io.image import Image, arranged, other_axes
from napari_demix.io.writers.ome import with_ome_axes
from napari_demix.io.writers.streaming import fill, require_space
from napari_demix.progress import Progress

_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def write(path: Path, image: Image, progress: Progress) -> None:
    """Write uncompressed planes, with the scale, the frame times and the channels' names."""
    image = with_ome_axes(image)
    axes = image.axes
    if extra := other_axes(image, "TCZYX"):
        if len(extra) > 1:
            raise InputError(f"OME-TIFF cannot hold the {len(axes)} axes of {image.name}.")
        # OME folds a sixth axis into the one before it.
        image = arranged(image, ["T", "C", "Z", *extra, "Y", "X"])
    data = _storable(image)
    dtype = data.dtype.newbyteorder("<")
    require_space(path, data.nbytes)
    offset, _ = tifffile.imwrite(
        path,
        shape=data.shape,
        dtype=dtype,
        byteorder="<",
        bigtiff=data.nbytes + 512 * np.prod(data.shape[:-2]) > 4e9,
        ome=True,
        photometric="minisblack",
        metadata=_metadata(image),
        returnoffset=True,
    )
    with path.open("r+b") as file:
        fill(file, offset, data, dtype, progress)


def _storable(image: Image) -> Any:
    """OME has no 64-bit integers, so they take a type that holds them exactly."""
    data = image.data
    if data.dtype.kind not in "iu" or data.dtype.itemsize < 8:
        return data

    def exact(block: np.ndarray) -> np.ndarray:
        if block.size and max(-int(block.min()), int(block.max())) > 2**53:
            raise InputError(
                f"{image.name} has integers that OME-TIFF cannot hold. Save it as OME-Zarr."
            )
        return block.astype(float)

    if not isinstance(data, np.ndarray):
        return data.map_blocks(exact, dtype=float)
    return data.astype(np.int32) if data.min() >= -(2**31) and data.max() < 2**31 else exact(data)


def _metadata(image: Image) -> dict[str, Any]:
    metadata: dict[str, Any] = {"axes": image.axes, "Name": _NOT_XML.sub(" ", image.name)}
    for axis, step, unit in zip(image.axes, image.scale, image.units, strict=True):
        unit = unit or ("pixel" if step != 1 else None)
        if unit and axis in "TZYX" and (unit == "s") == (axis == "T"):
            key = "TimeIncrement" if axis == "T" else f"PhysicalSize{axis}"
            metadata |= {key: abs(step), f"{key}Unit": unit}
    channels = metadata["Channel"] = {}
    if image.channel_names:
        channels["Name"] = [_NOT_XML.sub(" ", name) for name in image.channel_names]
    if image.wavelengths is not None:
        channels["EmissionWavelength"] = [float(length) for length in image.wavelengths]
    if image.times is not None:
        frames = np.indices(image.data.shape[:-2])[image.axes.index("T")]
        metadata["Plane"] = {"DeltaT": np.asarray(image.times, float)[frames.ravel()].tolist()}
    return metadata
