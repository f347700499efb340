"""One look at an image before the fit: a sample of it, and which channels are worth fitting."""

from collections.abc import Sequence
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
    """False for channels that are left out or constant, and for baseline frames."""
    baseline: int
    """The number of frames whose mean has been removed."""

    @cached_property
    def evidence(self) -> Evidence:
        tiles = sampling.Tiles(self.tiles.values[self.fitted], self.tiles.valid)
        tiles = defects.without_defects(tiles, self.saturation[self.fitted])
        return Evidence(tiles, shared_noise=1 / (1 + self.baseline) if self.baseline else 0.0)


def survey(
    data: Any, mask: np.ndarray | None, used: np.ndarray, baseline: int, share: float = 1.0
) -> Survey:
    """Look at (channels, ...) data, from which the mean of ``baseline`` frames has been taken."""
    image, region = sampling.in_memory(data, mask, share)
    pixels = sampling.draw_pixels(image, region, share)
    return _assess(pixels, sampling.draw_tiles(image, region, share), used, baseline)


def pooled(surveys: Sequence[Survey], used: np.ndarray, baseline: int) -> Survey:
    """As if several images were one."""
    tiles = sampling.Tiles(
        np.concatenate([one.tiles.values for one in surveys], axis=-1),
        np.concatenate([one.tiles.valid for one in surveys], axis=-1),
    )
    return _assess(np.hstack([one.pixels for one in surveys]), tiles, used, baseline)


def _assess(pixels: np.ndarray, tiles: sampling.Tiles, used: np.ndarray, baseline: int) -> Survey:
    if baseline:
        fitted = used & (np.arange(len(used)) >= baseline)
        return Survey(pixels, tiles, np.full(len(used), np.inf), fitted, int(used[:baseline].sum()))
    values = tiles.values.reshape(len(used), -1).compress(tiles.valid.ravel(), axis=1)
    saturation = np.where(used, defects.saturation_levels(values), np.inf)
    return Survey(pixels, tiles, saturation, used & (np.ptp(values, axis=1) > 0), 0)


def require_distinct_channels(seen: Survey, labels: tuple[str, ...]) -> None:
    """Refuse an image that has fewer than two channels to tell apart, or the same one twice."""
    if seen.fitted.sum() < 2:
        constant = ", ".join(np.array(labels)[~seen.fitted])
        raise InputError(
            "Unmixing needs two channels that vary, and these are left out, constant or empty: "
            f"{constant}."
        )
    first: dict[bytes, int] = {}
    for channel in np.flatnonzero(seen.fitted).tolist() if not seen.baseline else ():
        twin = first.setdefault(seen.tiles.values[channel].tobytes(), channel)
        if twin != channel:
            raise InputError(f"{labels[twin]} and {labels[channel]} are identical. Leave one out.")
