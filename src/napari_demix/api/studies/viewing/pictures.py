"""Slices of maps over an underlay, as RGB pixels, in the colours of the layers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_demix.api.studies.viewing.colours import Colours
from napari_demix.api.studies.viewing.space import Underlay


@dataclass(frozen=True, eq=False)
class Overlay:
    """An (x, y, z) map on a square grid, whose colours span ±``limit``. NaN is clear."""

    values: np.ndarray
    affine: np.ndarray
    colours: Colours
    limit: float


def limit_of(values: np.ndarray) -> float:
    """The largest magnitude, or 1 for an empty map."""
    return float(np.fmax.reduce(np.abs(values), axis=None, initial=0)) or 1.0


def picture(
    underlay: Underlay,
    overlays: Sequence[Overlay],
    box: np.ndarray,
    axis: int,
    position: float,
    pixels: int,
) -> np.ndarray:
    """The slice at ``position`` mm along an axis, within the (2, 3) corners of ``box``.

    Right, or in a sagittal slice anterior, is on the right. The box's longest side gets ``pixels``.
    """
    step = np.ptp(box, axis=0).max() / pixels
    ticks = [np.arange(low + step / 2, max(high, low + step), step) for low, high in box.T]
    ticks[axis] = np.array([position])
    world = (
        np.stack(np.meshgrid(*ticks, indexing="ij")).squeeze(axis + 1).transpose(0, 2, 1)[:, ::-1]
    )

    def sample(volume: Underlay | Overlay, outside: float) -> np.ndarray:
        indices = ((world.T - volume.affine[:3, 3]) / np.diag(volume.affine)[:3]).T
        return ndimage.map_coordinates(
            volume.values, indices, order=0, mode="grid-constant", cval=outside
        )

    grey = np.interp(sample(underlay, underlay.limits[0]), underlay.limits, (0, 1))
    rgb = np.repeat(grey[..., None], 3, axis=2)
    for overlay in overlays:
        scaled = 0.5 + sample(overlay, np.nan) / (2 * overlay.limit)
        stops, channels = list(overlay.colours), np.transpose(list(overlay.colours.values()))
        rgba = np.nan_to_num(np.dstack([np.interp(scaled, stops, one) for one in channels]))
        rgb += rgba[..., 3:] * (rgba[..., :3] - rgb)
    return np.ascontiguousarray((255 * rgb).round(), np.uint8)
