"""What files say about their axes, in this project's units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_demix.io.image import Image

Steps = dict[str, tuple[Any, Any]]
"""For each axis letter, the step and its unit as the file gives them."""

OWN_KEY = "napari-demix"
"""Under which a file that we write keeps what its format has no field for."""

UNIT_NAMES = {"µm": "micrometer", "mm": "millimeter", "s": "second"}
"""As OME-Zarr and napari spell them."""

RGB = ("red", "green", "blue")
BGR = RGB[::-1]

# Each unit that files use, as a multiple of µm or s.
_UNITS = {
    **dict.fromkeys(["Å", "angstrom"], (1e-4, "µm")),
    **dict.fromkeys(["pm", "picometer"], (1e-6, "µm")),
    **dict.fromkeys(["nm", "nanometer"], (1e-3, "µm")),
    **dict.fromkeys(["µm", "μm", "um", "micron", "microns", "\\u00B5m", "micrometer"], (1.0, "µm")),
    **dict.fromkeys(["mm", "millimeter"], (1e3, "µm")),
    **dict.fromkeys(["cm", "centimeter"], (1e4, "µm")),
    **dict.fromkeys(["m", "meter"], (1e6, "µm")),
    **dict.fromkeys(["ns", "nanosecond"], (1e-9, "s")),
    **dict.fromkeys(["µs", "microsecond"], (1e-6, "s")),
    **dict.fromkeys(["ms", "msec", "millisecond"], (1e-3, "s")),
    **dict.fromkeys(["s", "sec", "second"], (1.0, "s")),
    **dict.fromkeys(["min", "minute"], (60.0, "s")),
    **dict.fromkeys(["h", "hour"], (3600.0, "s")),
}


def convert(step: Any, unit: Any) -> tuple[float, str | None]:
    """A step in µm or s, or without a unit if that is unknown.

    >>> convert("250", "nm"), convert(2, "pixel"), convert(None, "µm")
    ((0.25, 'µm'), (2.0, None), (1.0, None))
    """
    if not step or not 0 < float(step) < np.inf:
        return 1.0, None
    factor, base = _UNITS.get(unit, (1.0, None))
    return float(step) * factor, base


def channel_letters(letters: str) -> str:
    """Emission wavelengths (E), or else colour samples (S), are the channels if there are none."""
    for letter in "ES":
        if "C" not in letters:
            letters = letters.replace(letter, "C")
    return letters


def labels(
    sizes: dict[str, int],
    names: Sequence[str | None] | None = None,
    wavelengths: Any = None,
    stamps: Any = None,
) -> dict[str, Any]:
    """The ``Image`` fields for those of the names, nm and seconds that fit the axes' sizes."""
    found: dict[str, Any] = {}
    if names and any(names) and len(names) == sizes.get("C"):
        found["channel_names"] = tuple(
            str(name or f"channel {index + 1}") for index, name in enumerate(names)
        )
    lengths, seconds = np.array(wavelengths, float), np.array(stamps, float)
    if lengths.shape == (sizes.get("C"),) and (lengths > 0).all():
        found["wavelengths"] = lengths
    if seconds.shape == (sizes.get("T"),) and len(seconds) > 1 and (np.diff(seconds) > 0).all():
        found["times"] = seconds - seconds[0]
    return found


def described(
    data: Any, axes: str, steps: Steps, levels: Sequence[Any] = (), **stated: Any
) -> Image:
    """A microscope's image; ``stated`` is for ``labels``. Frame times stand in for a time step."""
    found = labels(dict(zip(axes, data.shape, strict=True)), **stated)
    if "times" in found and not convert(*steps.get("T", (None, None)))[1]:
        steps = steps | {"T": (np.median(np.diff(found["times"])), "s")}
    scale, units = zip(*(convert(*steps.get(axis, (None, None))) for axis in axes), strict=True)
    return Image(data, axes, scale, units, levels=(data, *levels), **found)


def own_record(image: Image) -> dict[str, Any]:
    """The axes' letters and the arguments of ``labels``, for JSON."""
    values = {"names": image.channel_names, "wavelengths": image.wavelengths, "stamps": image.times}
    stated = {key: np.asarray(one).tolist() for key, one in values.items() if one is not None}
    return {"axes": image.axes} | stated


def recorded(record: dict[str, Any]) -> dict[str, Any]:
    """The arguments of ``labels`` that an ``own_record`` holds."""
    return {key: record[key] for key in ("names", "wavelengths", "stamps") if key in record}
