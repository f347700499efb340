"""Steps, channels and frame times as OME, LSM and ImageJ TIFF files state them."""

from typing import Any
from xml.etree import ElementTree

import numpy as np

from napari_demix.io.metadata import Steps, convert

Stated = tuple[Steps, dict[str, Any]]
"""The steps, and the arguments of ``metadata.labels``."""


def stated(file: Any, series: Any, pixels: Any) -> Stated:
    if pixels is not None:
        return _ome(pixels)
    if series.kind == "lsm":
        return _lsm(file.lsm_metadata)
    return _imagej(file.imagej_metadata, series.keyframe) if file.is_imagej else ({}, {})


def _ome(pixels: ElementTree.Element) -> Stated:
    steps: Steps = {
        axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    }
    steps["T"] = pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")
    channels = pixels.findall("{*}Channel")
    emission = [
        convert(one.get("EmissionWavelength"), one.get("EmissionWavelengthUnit", "nm"))
        for one in channels
    ]
    starts: dict[int, float] = {}
    for plane in pixels.findall("{*}Plane[@DeltaT]"):
        factor, _ = convert(1, plane.get("DeltaTUnit", "s"))
        starts.setdefault(int(plane.attrib["TheT"]), factor * float(plane.attrib["DeltaT"]))
    return steps, {
        "names": [one.get("Name") for one in channels],
        "wavelengths": [1e3 * length if unit else 0 for length, unit in emission],
        "stamps": [starts[frame] for frame in sorted(starts)],
    }


def _lsm(info: dict[str, Any]) -> Stated:
    steps: Steps = {axis: (info[f"VoxelSize{axis}"], "m") for axis in "ZYX"}
    steps["T"] = info["TimeIntervall"], "s"
    bands = np.asarray(info.get("ChannelWavelength", []))
    return steps, {
        "names": info.get("ChannelColors", {}).get("ColorNames"),
        "wavelengths": 1e9 * bands.mean(axis=1) if bands.size and bands.all() else None,
        "stamps": info.get("TimeStamps"),
    }


def _imagej(info: dict[str, Any], page: Any) -> Stated:
    unit = info.get("unit")
    steps: Steps = {"T": (info.get("finterval"), info.get("tunit", "s"))}
    if convert(1, unit)[1] or "spacing" in info:
        per_x, per_y = page.resolution
        steps["X"] = per_x and 1 / per_x, unit
        steps["Y"] = per_y and 1 / per_y, info.get("yunit", unit)
        steps["Z"] = info.get("spacing", 1.0), info.get("zunit", unit)
    # There is a label for each plane, with channels varying fastest.
    planes = np.atleast_1d(info.get("Labels", []))[: info.get("channels", 1)]
    return steps, {"names": [str(label).partition("\n")[0] for label in planes]}
