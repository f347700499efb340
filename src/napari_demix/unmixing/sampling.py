"""Draw a bounded sample from an image of any size, so that a fit costs the same for all.

Images here are (channels, ..., y, x), and masks are (..., y, x). All draws are seeded. An image
that is one of several in a fit gives only its ``share`` of the sample.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_demix.errors import InputError

SEED = 0
TILE = 16
_TILE_VALUES = 8_000_000
_MOST_TILES = 1200
_MOST_SURVEYED = 30_000
_LOADED_VALUES = 40_000_000
_WINDOW = 512
_LONG = 256


@dataclass(frozen=True)
class Tiles:
    """Square patches, kept whole because neighbours tell signal from noise."""

    values: np.ndarray
    """(channels, TILE, TILE, tiles) float32"""
    valid: np.ndarray
    """(TILE, TILE, tiles)"""


def in_memory(
    image: Any, mask: np.ndarray | None, share: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The image and its mask as arrays with the axes of its planes last.

    Of a large lazy image, only a stack of windows is loaded.
    """
    mask = np.broadcast_to(True, image.shape[1:]) if mask is None else mask
    is_loaded = isinstance(image, np.ndarray) or image.size <= _LOADED_VALUES
    # The longest two, but a long series of large planes is still those planes.
    lengths = np.minimum(mask.shape if is_loaded else image.chunksize[1:], _LONG)
    plane = sorted(np.argsort(lengths, kind="stable")[-2:].tolist())
    order = [axis for axis in range(mask.ndim) if axis not in plane] + plane
    image, mask = image.transpose(0, *(axis + 1 for axis in order)), mask.transpose(order)
    if is_loaded:
        return np.asarray(image), mask
    sizes = [1] * (mask.ndim - 2) + [min(side, _WINDOW) for side in mask.shape[-2:]]
    wanted = max(int(share * _LOADED_VALUES) // (len(image) * int(np.prod(sizes))), 4)
    grid = -(-np.array(mask.shape) // sizes)
    windows = []
    for cell in np.random.default_rng(SEED).permutation(grid.prod()):
        corner = np.minimum(
            np.unravel_index(cell, grid) * np.array(sizes), np.subtract(mask.shape, sizes)
        )
        window = tuple(map(slice, corner, corner + sizes))
        if mask[window].any():
            windows.append(window)
        if len(windows) == wanted:
            break
    parts = np.stack([image[:, *window] for window in windows], axis=1)
    return np.asarray(parts), np.stack([mask[window] for window in windows])


def draw_pixels(image: np.ndarray, mask: np.ndarray, share: float = 1.0) -> np.ndarray:
    """(channels, pixels) finite values from the mask, each pixel with the same chance."""
    wanted = max(int(share * min(250_000, _TILE_VALUES // len(image))), 100)
    rng = np.random.default_rng(SEED)
    if mask.size > wanted and not any(mask.strides):
        chosen = rng.choice(mask.size, wanted, replace=False, shuffle=False)
    else:
        chosen = np.flatnonzero(mask)
        chosen = rng.choice(chosen, wanted, replace=False) if len(chosen) > wanted else chosen
    pixels = _pick(image, np.unravel_index(np.sort(chosen), mask.shape), float)
    finite = np.isfinite(pixels).all(axis=0)
    if not finite.any():
        raise InputError("No pixel is finite in all channels.")
    return pixels.compress(finite, axis=1)


def draw_tiles(image: np.ndarray, mask: np.ndarray, share: float = 1.0) -> Tiles:
    """All tiles of a small image. Of a large one, random tiles and the most unusual ones."""
    if mask.ndim < 2 or min(mask.shape[-2:]) < 4:
        image, mask = _folded(image, mask)
    corners = _corners(mask)
    wanted = max(int(share * np.clip(_TILE_VALUES // (len(image) * TILE**2), 64, _MOST_TILES)), 8)
    if corners.shape[1] > wanted:
        unusual = _unusualness(_gather(image, mask, corners, np.arange(1, TILE, 4)))
        unusual[np.argsort(-unusual)[: wanted // 4]] = np.inf
        order = np.argsort(~np.isinf(unusual), kind="stable")
        corners = corners[:, order[:wanted]]
    return _gather(image, mask, corners, np.arange(TILE))


def _folded(image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay a list of pixels out in rows."""
    padding = -mask.size % TILE
    image = np.pad(image.reshape(len(image), -1), ((0, 0), (0, padding)))
    return image.reshape(len(image), -1, TILE), np.pad(mask.ravel(), (0, padding)).reshape(-1, TILE)


def _corners(mask: np.ndarray) -> np.ndarray:
    """(dimensions, tiles) first pixels of tiles that touch the mask, in random order."""
    grid = (*mask.shape[:-2], *(-(-side // TILE) for side in mask.shape[-2:]))
    candidates: Any = int(np.prod(grid))
    if any(mask.strides):
        for axis in (-2, -1):
            mask = np.logical_or.reduceat(mask, np.arange(0, mask.shape[axis], TILE), axis)
        candidates = np.flatnonzero(mask)
    n_tiles = min(len(candidates) if np.ndim(candidates) else candidates, _MOST_SURVEYED)
    chosen = np.random.default_rng(SEED).choice(candidates, n_tiles, replace=False)
    corners = np.array(np.unravel_index(chosen, grid))
    corners[-2:] *= TILE
    return corners


def _gather(image: np.ndarray, mask: np.ndarray, corners: np.ndarray, steps: np.ndarray) -> Tiles:
    corners = corners[:, : max(4 * _TILE_VALUES // (len(image) * len(steps) ** 2), 64)]
    rows, columns = corners[-2] + steps[:, None, None], corners[-1] + steps[:, None]
    height, width = mask.shape[-2:]
    index = (*corners[:-2], np.minimum(rows, height - 1), np.minimum(columns, width - 1))
    values = _pick(image, index, np.float32)
    valid = mask[index] & (rows < height) & (columns < width) & np.isfinite(values).all(axis=0)
    values[:, ~valid] = 0
    return Tiles(values, valid)


def _pick(image: np.ndarray, index: tuple[np.ndarray, ...], dtype: type) -> np.ndarray:
    """``image[:, *index]``, several times faster where each channel is one block of memory."""
    if image[0].flags.c_contiguous:
        flat = np.ravel_multi_index(index, image.shape[1:])
        return np.stack([one.ravel().take(flat) for one in image], dtype=dtype, casting="unsafe")
    return np.stack([channel[index] for channel in image], dtype=dtype, casting="unsafe")


def _unusualness(tiles: Tiles) -> np.ndarray:
    """Each tile's leverage, which is high where a rare source is."""
    means = tiles.values.sum(axis=(1, 2)) / np.maximum(tiles.valid.sum(axis=(0, 1)), 1)
    means = means - means.mean(axis=1, keepdims=True, dtype=float)
    variances, vectors = np.linalg.eigh(means @ means.T)
    leading = (variances > 1e-9 * variances[-1]) & (np.arange(len(means)) >= len(means) - 10)
    return ((vectors[:, leading].T @ means) ** 2 / variances[leading, None]).sum(axis=0)
