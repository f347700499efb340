"""Methods 1 and 2 of the nLCA paper: two sources in two channels, exact without noise.

Both read the cone's edges off the two most extreme pixels. Edges are kept as angles, not as the
paper's ratios x₂/x₁, so that a zero in the first channel is no special case.
"""

from typing import Any

import numpy as np

from napari_demix.errors import InputError


def extreme_angles(image: Any, mask: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Equations 11 and 12 after Remark 2, which divides each channel by its sum.

    Returns the largest and the smallest angle φ of any pixel of a (2, ...) image, and the sums.
    Negative values, which the model does not have, count as zero.
    """
    image = image.astype(float)
    usable = np.isfinite(image).all(axis=0) & (True if mask is None else mask)
    first, second = (np.where(usable, np.maximum(channel, 0), 0) for channel in image)
    sums = np.array([float(first.sum()), float(second.sum())])
    if not sums.all():
        raise InputError("The closed form needs positive values in both channels.")
    # The mean pixel is at 45° and inside the cone, so dark pixels may as well lie there.
    angles = np.where(first + second > 0, np.arctan2(second / sums[1], first / sums[0]), np.pi / 4)
    extremes = np.array([float(angles.max()), float(angles.min())])
    if extremes[0] - extremes[1] < 1e-6:
        raise InputError("The two channels are proportional, so they hold only one source.")
    return extremes, sums


def direct_demixing(angles: np.ndarray) -> np.ndarray:
    """Method 1, equation 10: the W with rows that sum to one and least correlated sources.

    >>> direct_demixing(np.arctan([3, 1 / 3])).round(3).tolist()
    [[1.5, -0.5], [-0.5, 1.5]]
    """
    sine, cosine = np.sin(angles), np.cos(angles)
    return np.column_stack([-sine, cosine]) / (cosine - sine)[:, None]


def indirect_mixing(angles: np.ndarray) -> np.ndarray:
    """Method 2, equations 16 and 17: the A with rows that sum to one and columns on the edges.

    >>> indirect_mixing(np.arctan([3, 1 / 3])).round(3).tolist()
    [[0.25, 0.75], [0.75, 0.25]]
    """
    length = (np.cos(angles[1]) - np.sin(angles[1])) / np.sin(angles[0] - angles[1])
    first = length * np.array([np.cos(angles[0]), np.sin(angles[0])])
    return np.column_stack([first, 1 - first])


def closed_form_mixing(image: Any, mask: np.ndarray | None, method: str) -> np.ndarray:
    """The mixing matrix of the channels as given, by ``"direct"`` or ``"indirect"``."""
    angles, sums = extreme_angles(image, mask)
    mixing = (
        np.linalg.inv(direct_demixing(angles)) if method == "direct" else indirect_mixing(angles)
    )
    return sums[:, None] * np.maximum(mixing, 0)
