"""A scatter plot as a 2D histogram."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_BINS = 160


@dataclass(frozen=True)
class Density:
    """log(1 + pixels) as [x, y], and the (2, 2) low and high end of each axis."""

    values: np.ndarray
    limits: np.ndarray


def density(points: np.ndarray, landmarks: np.ndarray, tail: float) -> Density:
    """Bin (2, n) points, within limits that hold (2, k) landmarks and all but a ``tail`` in %."""
    points = points[:, np.isfinite(points).all(axis=0)]
    some = np.hstack([points[:, :: max(points.shape[1] // 30_000, 1)], landmarks])
    low, high = np.percentile(some, [tail, 100 - tail], axis=1)
    low, high = np.minimum(low, landmarks.min(axis=1)), np.maximum(high, landmarks.max(axis=1))
    margin = 0.08 * np.where(high > low, high - low, 1)
    low, step = low - margin, (high - low + 2 * margin) / _BINS
    if (points[:, :1000] % 1 == 0).all():  # bins that split whole numbers unevenly show stripes
        low, step = np.floor(low) - 0.5, np.ceil(step)
    sizes = np.ceil((high + margin - low) / step).astype(int)
    x, y = np.floor((points - low[:, None]) / step[:, None]).astype(int)
    inside = (x >= 0) & (x < sizes[0]) & (y >= 0) & (y < sizes[1])
    counts = np.bincount(x[inside] * sizes[1] + y[inside], minlength=sizes.prod())
    return Density(np.log1p(counts).reshape(sizes), np.column_stack([low, low + sizes * step]))


def enclosure(outline: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """What says which of (2, n) points lie inside a (2, corners) polygon."""
    from skimage.draw import polygon2mask

    low, size = outline.min(axis=1, keepdims=True), np.ptp(outline, axis=1, keepdims=True)
    step = np.where(size > 0, size, 1) / 511
    inside = polygon2mask((514, 514), ((outline - low) / step + 1).T)

    def contains(points: np.ndarray) -> np.ndarray:
        cells = np.nan_to_num((points - low) / step + 1.5, nan=0).clip(0, 513).astype(np.intp)
        return inside[cells[0], cells[1]]

    return contains
