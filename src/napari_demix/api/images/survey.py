"""One look at an image before the fit: a sample of it, and which channels are worth fitting."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from napari_demix.errors import InputError
from napari_demix.unmixing import defects, sampling
from napari_demix.unmixing.robust import Evidence


@dataclass(frozen=True, eq=False)
class Survey:
    """Arrays have a row for every channel, fitted or not."""

    pixels: np.ndarray
    """A uniform sample of the finite pixels in the mask."""
    tiles: sampling.Tiles
    saturation: np.ndarray
    fitted: np.ndarray
    """False for constant channels and baseline frames."""
    baseline: int

    @cached_property
    def evidence(self) -> Evidence:
        tiles = sampling.Tiles(self.tiles.values[self.fitted], self.tiles.valid)
        tiles = defects.without_defects(tiles, self.saturation[self.fitted])
        return Evidence(tiles, shared_noise=1 / (1 + self.baseline) if self.baseline else 0.0)


def survey(data: Any, mask: np.ndarray | None, baseline: int = 0) -> Survey:
    """Look at (channels, ...) data, from which the mean of ``baseline`` frames has been taken."""
    image, region = sampling.in_memory(data, mask)
    pixels, tiles = sampling.draw_pixels(image, region), sampling.draw_tiles(image, region)
    values = tiles.values[:, tiles.valid]
    if baseline:
        fitted = np.arange(len(data)) >= baseline
        return Survey(pixels, tiles, np.full(len(data), np.inf), fitted, baseline)
    return Survey(pixels, tiles, defects.saturation_levels(values), np.ptp(values, axis=1) > 0, 0)


def require_distinct_channels(seen: Survey, labels: tuple[str, ...]) -> None:
    """Refuse an image that has fewer than two channels to tell apart, or the same one twice."""
    if seen.fitted.sum() < 2:
        constant = ", ".join(np.array(labels)[~seen.fitted])
        raise InputError(
            f"Unmixing needs two channels that vary, and these are constant or empty: {constant}."
        )
    first: dict[bytes, int] = {}
    for channel in np.flatnonzero(seen.fitted).tolist() if not seen.baseline else ():
        twin = first.setdefault(seen.tiles.values[channel].tobytes(), channel)
        if twin != channel:
            raise InputError(f"{labels[twin]} and {labels[channel]} are identical. Leave one out.")
