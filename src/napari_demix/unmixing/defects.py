"""Pixels that are no mixture of the sources: saturated, hot, or padding around the image."""

import numpy as np

from napari_demix.unmixing.sampling import Tiles

_FULL_SCALES = 2.0 ** np.array([8, 10, 12, 14, 16]) - 1
_MOST_HOT = 0.02


def saturation_levels(pixels: np.ndarray) -> np.ndarray:
    """For each row of (channels, pixels), the value at which it clips, or infinity.

    A channel clips if its maximum is a detector's full scale, or if values pile up there.
    """
    levels = np.full(len(pixels), np.inf)
    for index, values in enumerate(pixels):
        top, bottom = values.max(), values.min()
        below, counts = np.unique(values[values > top - 0.1 * (top - bottom)], return_counts=True)
        piles_up = len(below) > 5 and counts[-1] >= 5 * counts[-6:-1].mean()
        if piles_up or (top in _FULL_SCALES and (top > bottom)):
            levels[index] = top
    return levels


def without_defects(tiles: Tiles, saturation: np.ndarray) -> Tiles:
    """Mark the defective pixels invalid."""
    saturated = (tiles.values >= saturation[:, None, None, None]).any(axis=0)
    valid = tiles.valid & ~saturated & ~_padding(tiles) & ~_hot(tiles)
    return Tiles(tiles.values * valid, valid)


def _padding(tiles: Tiles) -> np.ndarray:
    """All-zero pixels, if the rest of the image has a flat background well above zero."""
    blank = np.asarray(~tiles.values.any(axis=0))
    rest = tiles.valid & ~blank
    if (blank & tiles.valid).any() and rest.any():
        lowest, low, high = np.percentile(tiles.values[:, rest], [1, 10, 99.9], axis=1)
        is_flat = ((0.5 * low < lowest) & (lowest < low)).all() and low.max() < 3 * low.min()
        if is_flat and (low < 0.5 * high).any():
            return blank
    return np.zeros_like(blank)


def _hot(tiles: Tiles) -> np.ndarray:
    """Pixels far brighter than all but three of their 4 × 4 block: optics blur real points more."""
    side, n_tiles = len(tiles.valid) // 4, tiles.valid.shape[-1]
    blocked = (side, 4, side, 4, n_tiles)
    filled = tiles.valid.reshape(blocked).sum(axis=(1, 3)) >= 8
    hot = np.zeros(blocked, bool)
    if not filled.any():
        return hot.reshape(tiles.valid.shape)
    blocks = tiles.values.reshape(-1, *blocked)
    ranked = np.full((4, len(blocks), *filled.shape), -np.inf, np.float32)
    for row, column in np.ndindex(4, 4):
        value = blocks[:, :, row, :, column]
        for rank in ranked:
            rank[:], value = np.maximum(rank, value), np.minimum(rank, value)
    _, second, _, fourth = ranked
    dark = np.percentile(fourth[:, filled], 5, axis=1)[:, None, None, None]
    # The usual lead of a block's second pixel over its fourth measures noise and texture.
    lead = np.percentile((second - fourth)[:, filled], 95, axis=1)
    margin = 7 * np.maximum(lead, np.median(lead))[:, None, None, None]
    limits = np.where(filled, fourth + 2 * np.maximum(fourth - dark, 0) + margin, np.inf)
    for block, limit in zip(blocks, limits, strict=True):
        found = block > limit[:, None, :, None]
        # Where such pixels abound, they are the image.
        if found.sum() < _MOST_HOT * tiles.valid.sum():
            hot |= found
    return hot.reshape(tiles.valid.shape)
