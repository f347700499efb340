"""TIFF in its ImageJ, OME and LSM flavours, through tifffile."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_demix.errors import InputError, require_memory
from napari_demix.io.image import Image

# Each unit that these files use, as a multiple of µm or s.
_UNITS = {
    **dict.fromkeys(["µm", "μm", "um", "micron", "microns", "\\u00B5m"], (1.0, "µm")),
    **dict.fromkeys(["s", "sec"], (1.0, "s")),
    **dict.fromkeys(["ms", "msec"], (1e-3, "s")),
    "Å": (1e-4, "µm"),
    "pm": (1e-6, "µm"),
    "nm": (1e-3, "µm"),
    "mm": (1e3, "µm"),
    "cm": (1e4, "µm"),
    "m": (1e6, "µm"),
    "ns": (1e-9, "s"),
    "µs": (1e-6, "s"),
    "min": (60.0, "s"),
    "h": (3600.0, "s"),
}

Steps = dict[str, tuple[Any, Any]]
"""For each axis letter, the step and its unit as the file gives them."""


def scenes(path: Path) -> tuple[str, ...]:
    with tifffile.TiffFile(path) as file:
        return tuple(one.name or f"scene {index}" for index, one in enumerate(_series(file)))


def read(path: Path, scene: int) -> Image:
    with tifffile.TiffFile(path) as file:
        series = _series(file)[scene]
        require_memory(series.nbytes, f"Reading {path}")
        _require_whole(file, series)
        data, axes = series.asarray(), _axes(series.axes)
        steps: Steps = {}
        labels: dict[str, Any] = {}
        if series.kind == "ome":
            steps, labels = _ome(file.ome_metadata, scene)
        elif series.kind == "lsm":
            steps, labels = _lsm(file.lsm_metadata)
        elif file.is_imagej:
            steps, labels = _imagej(file.imagej_metadata, series.keyframe)
    sizes = dict(zip(axes, data.shape, strict=True))
    labels = {
        name: values
        for name, values in labels.items()
        if values is not None and len(values) == sizes.get("T" if name == "times" else "C")
    }
    scale, units = zip(*(_convert(*steps.get(axis, (None, None))) for axis in axes), strict=True)
    return Image(data, axes, scale, units, **labels)


def write(path: Path, image: Image) -> None:
    """Write an OME-TIFF with the image's scale and channel names."""
    metadata: dict[str, Any] = {"axes": _ome_axes(image.axes)}
    for axis, step, unit in zip(image.axes, image.scale, image.units, strict=True):
        if unit and axis in "TZYX":
            key = "TimeIncrement" if axis == "T" else f"PhysicalSize{axis}"
            metadata |= {key: step, f"{key}Unit": unit}
    if image.channel_names:
        metadata["Channel"] = {"Name": list(image.channel_names)}
    data = np.asarray(image.data)
    tifffile.imwrite(path, data, ome=True, photometric="minisblack", metadata=metadata)


def _series(file: Any) -> list[Any]:
    """The file's series, less its thumbnails."""
    series = [one for one in file.series if not one.keyframe.is_reduced] or file.series
    if not series:
        raise InputError(f"{file.filehandle.path} holds no image; it may be truncated.")
    return series


def _require_whole(file: Any, series: Any) -> None:
    """Refuse a file of which tifffile would return a part, or planes filled with zeros."""
    if series.kind == "ome":
        whole = all(page is not None for page in series.pages)
    elif file.is_imagej:
        whole = series.size >= file.imagej_metadata.get("images", 1) * series.keyframe.size
    else:
        # The last page that could be read must say that no other follows.
        handle = file.filehandle
        handle.seek(file.pages.next_page_offset)
        link = handle.read(file.tiff.offsetsize)
        whole = link == bytes(file.tiff.offsetsize) or series.kind == "lsm"
    if not whole:
        raise InputError(f"{file.filehandle.path} is truncated: some of its planes are missing.")


def _axes(letters: str) -> str:
    """Emission wavelengths, or else colour samples, are the channels of a file that has none."""
    for letter in "ES":
        if "C" not in letters:
            letters = letters.replace(letter, "C")
    return letters.replace("I", "Q")


def _ome_axes(axes: str) -> str:
    """OME-TIFF has only T, C, Z, Y and X, so other axes take the free ones of Z and T."""
    free = [letter for letter in "ZT" if letter not in axes]
    return "".join(axis if axis in "TCZYX" or not free else free.pop(0) for axis in axes)


def _convert(step: Any, unit: Any) -> tuple[float, str | None]:
    if not step or not float(step) > 0:
        return 1.0, None
    factor, base = _UNITS.get(unit, (1.0, None))
    return float(step) * factor, base


def _names(names: Sequence[str | None]) -> tuple[str, ...] | None:
    if not any(names):
        return None
    return tuple(name or f"channel {index + 1}" for index, name in enumerate(names))


def _ome(xml: str, scene: int) -> tuple[Steps, dict[str, Any]]:
    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[scene]
    steps: Steps = {
        axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    }
    steps["T"] = pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")
    channels = pixels.findall("{*}Channel")
    labels: dict[str, Any] = {"channel_names": _names([one.get("Name") for one in channels])}
    emission = [
        _convert(one.get("EmissionWavelength"), one.get("EmissionWavelengthUnit", "nm"))
        for one in channels
    ]
    if all(unit for _, unit in emission):
        labels["wavelengths"] = np.array([1e3 * length for length, _ in emission])
    starts: dict[int, float] = {}
    for plane in pixels.findall("{*}Plane[@DeltaT]"):
        factor, _ = _convert(1, plane.get("DeltaTUnit", "s"))
        starts.setdefault(int(plane.attrib["TheT"]), factor * float(plane.attrib["DeltaT"]))
    return _with_times(steps, labels, [starts[frame] for frame in sorted(starts)])


def _lsm(info: dict[str, Any]) -> tuple[Steps, dict[str, Any]]:
    steps: Steps = {axis: (info[f"VoxelSize{axis}"], "m") for axis in "ZYX"}
    steps["T"] = info["TimeIntervall"], "s"
    labels: dict[str, Any] = {
        "channel_names": _names(info.get("ChannelColors", {}).get("ColorNames", []))
    }
    bands = np.asarray(info.get("ChannelWavelength", []))
    if bands.size and bands.all():
        labels["wavelengths"] = 1e9 * bands.mean(axis=1)
    return _with_times(steps, labels, info.get("TimeStamps", []))


def _with_times(
    steps: Steps, labels: dict[str, Any], stamps: Sequence[float]
) -> tuple[Steps, dict[str, Any]]:
    """Add recorded frame times, and their typical step where the file states none."""
    if len(stamps) > 1 and (np.diff(stamps) > 0).all():
        labels["times"] = np.asarray(stamps, float) - stamps[0]
        if not steps["T"][0]:
            steps["T"] = np.median(np.diff(stamps)), "s"
    return steps, labels


def _imagej(info: dict[str, Any], page: Any) -> tuple[Steps, dict[str, Any]]:
    unit = info.get("unit")
    steps: Steps = {"T": (info.get("finterval"), info.get("tunit", "s"))}
    if unit in _UNITS or "spacing" in info:
        per_x, per_y = page.resolution
        steps["X"] = per_x and 1 / per_x, unit
        steps["Y"] = per_y and 1 / per_y, info.get("yunit", unit)
        steps["Z"] = info.get("spacing", 1.0), info.get("zunit", unit)
    # There is a label for each plane, with channels varying fastest.
    planes = np.atleast_1d(info.get("Labels", []))[: info.get("channels", 1)]
    return steps, {"channel_names": _names([str(label).partition("\n")[0] for label in planes])}
