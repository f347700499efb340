"""Means over blocks of pixels, which have less noise, and differences, which are mostly noise.

A mean of pixels inside the cone is inside the cone, and a mean of pixels on a face is on that face.
Coarse bins find dim sources and fine ones find thin structures, so the fit takes all sizes.
"""

from dataclasses import dataclass

import numpy as np

from napari_demix.unmixing.sampling import TILE, Tiles

SIDES = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Bins:
    means: np.ndarray
    """(channels, bins)"""
    counts: np.ndarray
    """(bins,) pixels in each."""


@dataclass(frozen=True)
class Details:
    """Diagonal Haar differences of 2 × 2 blocks, which have the noise variance of one pixel."""

    differences: np.ndarray
    """(channels, blocks)"""
    means: np.ndarray
    """(channels, blocks) the blocks' own means."""
    surroundings: np.ndarray
    """(blocks,) the index of each block's 4 × 4 bin."""


def _quarters(values: np.ndarray) -> list[np.ndarray]:
    return [values[..., row::2, column::2, :] for row in (0, 1) for column in (0, 1)]


def pyramid(tiles: Tiles) -> tuple[dict[int, Bins], Details]:
    """Bins of every side in ``SIDES``, and the finest details."""
    levels = {}
    sums, counts = tiles.values, tiles.valid.astype(np.float32)
    for side in SIDES:
        kept = counts > side * side / 4
        flat = sums.reshape(len(sums), -1).compress(kept.ravel(), axis=1)
        levels[side] = Bins(flat / counts[kept], counts[kept])
        if side == 2:
            whole, block_sums = counts == 4, sums
        elif side == 4:
            numbers = np.where(kept, kept.cumsum().reshape(kept.shape) - 1, -1)
            parents = numbers.repeat(2, axis=0).repeat(2, axis=1)
        if side < TILE:
            sums, counts = np.add.reduce(_quarters(sums)), np.add.reduce(_quarters(counts))
    whole &= parents >= 0
    a, b, c, d = _quarters(tiles.values)
    differences, means = (
        part.reshape(len(part), -1).compress(whole.ravel(), axis=1)
        for part in ((a - b - c + d) / 2, block_sums / 4)
    )
    return levels, Details(differences, means, parents[whole])
