"""Images as layers and layers as images, in the same place.

napari cannot take a file's affine: one that permutes axes aborts it, and obliquity is dropped. So
volumes are turned to RAS and shown as (t, z, y, x), and their true affine stays in the metadata.
"""

from dataclasses import replace
from typing import Any
from uuid import uuid4

import numpy as np

from napari_demix.errors import InputError
from napari_demix.io import Image

LayerData = tuple[Any, dict[str, Any], str]

COLOURS = ("green", "magenta", "cyan", "yellow", "red", "bop orange", "bop blue", "bop purple")
_MOST_SPLIT_CHANNELS = 6
_UNITS = {"micrometer": "µm", "millimeter": "mm", "second": "s"}


def upright(image: Image) -> Image:
    """A volume with its axes flipped and swapped to be as near RAS as they can."""
    from nibabel import affines, orientations

    assert image.affine is not None
    missing = max(3 - image.data.ndim, 0)
    data = image.data[(..., *[None] * missing)]
    turn = orientations.io_orientation(image.affine)
    affine = image.affine @ orientations.inv_ornt_aff(turn, data.shape[:3])
    data = data[tuple(slice(None, None, int(direction)) for direction in turn[:, 1])]
    data = data.transpose(*np.argsort(turn[:, 0]), *range(3, data.ndim))
    scale, units = (*affines.voxel_sizes(affine), *image.scale[3:]), ("mm",) * 3 + image.units[3:]
    return replace(
        image, data=data, axes="XYZ" + image.axes[3:], scale=scale, units=units, affine=affine
    )


def placed(image: Image) -> tuple[Any, dict[str, Any]]:
    """The data of one layer, channels first and Y, X last, and the arguments that place it."""
    translate = np.zeros(max(image.data.ndim, 3))
    metadata: dict[str, Any] = {
        "channel_names": image.channel_names,
        "wavelengths": image.wavelengths,
    }
    metadata |= {"times": image.times, "path": image.path and str(image.path)}
    if image.affine is not None:
        image = upright(image)
        assert image.affine is not None
        # An oblique volume is shown square, with its centre where it belongs.
        centre = (np.array(image.data.shape[:3]) - 1) / 2
        translate[:3] = (image.affine @ [*centre, 1])[:3] - centre * image.scale[:3]
        metadata["affine"] = image.affine
    ranks = {"C": 0, "T": 2, "Z": 3, "Y": 4, "X": 5}
    order = sorted(range(len(image.axes)), key=lambda axis: ranks.get(image.axes[axis], 1))
    return image.data.transpose(order), {
        "name": image.name,
        "rgb": False,
        "scale": [image.scale[axis] for axis in order],
        "translate": translate[order],
        "units": [image.units[axis] or "pixel" for axis in order],
        "axis_labels": [image.axes[axis].lower() for axis in order],
        "metadata": {key: value for key, value in metadata.items() if value is not None},
    }


def as_layers(image: Image) -> list[LayerData]:
    """A coloured layer for each of a few channels, or else one layer with sliders."""
    data, arguments = placed(image)
    if "C" not in image.axes or not 1 < len(data) <= _MOST_SPLIT_CHANNELS:
        return [(data, arguments | {"contrast_limits": contrast_limits(data)}, "image")]
    for key in ("scale", "translate", "units", "axis_labels"):
        arguments[key] = arguments[key][1:]
    shared = {
        key: value for key, value in arguments["metadata"].items() if key in ("times", "affine")
    }
    layers, origin = [], uuid4().hex
    for index, label in enumerate(image.labels(image.axes.index("C"))):
        look = {
            "name": f"{image.name} {label}",
            "colormap": COLOURS[index],
            "blending": "additive",
            "contrast_limits": contrast_limits(data[index]),
            "metadata": shared | {"channel": label, "channel_of": origin},
        }
        layers.append((data[index], arguments | look, "image"))
    return layers


def contrast_limits(data: Any) -> tuple[float, float]:
    """From a sample of the whole array, since napari would look at one plane."""
    index = np.random.default_rng(0).integers(data.size, size=min(data.size, 100_000))
    values = np.asarray(data)[np.unravel_index(index, data.shape)].astype(float)
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values, [0.1, 99.9])
    high = high if high > low else values.max()
    return float(low), float(high if high > low else low + 1)


def finest(layer: Any) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def axes_of(layer: Any) -> str:
    """A letter for each axis of a layer's data, with Q where its label says nothing."""
    known = {"c": "C", "channel": "C", "t": "T", "time": "T", "z": "Z", "y": "Y", "x": "X"}
    letters = "".join(known.get(label.lower(), "Q") for label in layer.axis_labels)
    return letters + "C" * bool(getattr(layer, "rgb", False))


def as_image(layer: Any) -> Image:
    """A layer's data at full resolution, in its own order of axes."""
    data, axes, metadata = finest(layer), axes_of(layer), layer.metadata
    extra = len(axes) - layer.ndim
    sizes = dict(zip(axes, data.shape, strict=True))
    labels = {
        key: metadata[key]
        for key, axis in (("channel_names", "C"), ("wavelengths", "C"), ("times", "T"))
        if np.shape(metadata.get(key)) == (sizes.get(axis),)
    }
    units = tuple(_UNITS.get(str(unit)) for unit in layer.units) + (None,) * extra
    name = metadata.get("channel")
    name = name if isinstance(name, str) else layer.name
    return Image(data, axes, (*layer.scale, *[1] * extra), units, name=name, **labels)


def as_volume(layer: Any) -> Image:
    """A (t, z, y, x) or (z, y, x) layer as an (x, y, z[, t]) volume with an affine."""
    image = as_image(layer)
    affine = layer.metadata.get("affine")
    if affine is None:
        affine = np.diag([*image.scale[::-1][:3], 1.0])
        affine[:3, 3] = layer.translate[::-1][:3]
    data = image.data if isinstance(image.data, np.ndarray) else _lazy(image.data)
    axes, name = "XYZT"[: data.ndim], layer.metadata.get("path") or layer.name
    return Image(data.T, axes, image.scale[::-1], image.units[::-1], affine, name=name)


def _lazy(data: Any) -> Any:
    import dask.array

    return dask.array.asarray(data)


def shared_geometry(layers: list[Any], without: int | None) -> dict[str, Any]:
    """The arguments that put a new layer where these are, less one of their axes."""
    first = layers[0]
    corners = [np.zeros(first.ndim), np.array(finest(first).shape[: first.ndim], float)]
    for layer in layers[1:]:
        if finest(layer).shape != finest(first).shape:
            raise InputError(
                f"The channels must have one shape: {first.name} has {finest(first).shape} "
                f"and {layer.name} has {finest(layer).shape}."
            )
        if not all(np.allclose(layer.data_to_world(c), first.data_to_world(c)) for c in corners):
            raise InputError(f"{first.name} and {layer.name} differ in scale or position.")
    kept = [axis for axis in range(first.ndim) if axis != without]
    shear = np.eye(first.ndim)
    shear[np.triu_indices(first.ndim, 1)] = first.shear
    return {
        "scale": np.take(first.scale, kept),
        "translate": np.take(first.translate, kept),
        "rotate": first.rotate[np.ix_(kept, kept)],
        "shear": shear[np.ix_(kept, kept)][np.triu_indices(len(kept), 1)],
        "affine": first.affine.set_slice(kept).affine_matrix,
        "units": [first.units[axis] for axis in kept],
        "axis_labels": [first.axis_labels[axis] for axis in kept],
    }
