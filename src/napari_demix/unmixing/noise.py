"""The noise of each channel: variance = floor + gain × signal."""

from dataclasses import dataclass, replace

import numpy as np

from napari_demix.unmixing.binning import Details
from napari_demix.unmixing.metrics import correlation

PRECISION = 1e-5
"""Of the signal. No noise is taken to be less, so that exact data need no special case."""


@dataclass(frozen=True)
class Noise:
    """An upper bound, since fine texture counts as noise. Arrays are (channels,)."""

    floor: np.ndarray
    gain: np.ndarray
    dark: np.ndarray
    """The level from which the signal is counted."""
    shared: float
    """The part of the floor that all channels have in common, as after baseline subtraction."""

    def variance(self, values: np.ndarray) -> np.ndarray:
        """Of single pixels with these (channels, n) values."""
        return (self.floor + self.gain * np.maximum(values.T - self.dark, 0)).T

    def covariance(self, value: np.ndarray) -> np.ndarray:
        """(channels, channels), of one pixel."""
        common = np.sqrt(self.shared * self.floor)
        return np.diag(self.variance(value) - common**2) + np.outer(common, common)

    def variance_along(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(rows, n): of ``rows @ values``."""
        common = np.sqrt(self.shared * self.floor)
        own = self.variance(values) - common[:, None] ** 2
        return rows**2 @ own + ((rows @ common) ** 2)[:, None]

    def without_texture(self, details: Details, basis: np.ndarray) -> "Noise":
        """Lower the bound where the directions outside the sources' span show far less noise."""
        outside = np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :].T
        if not len(outside):
            return self
        step = max(details.means.size // 100_000, 1)
        seen = ((outside @ details.differences[:, ::step]) ** 2).sum()
        expected = ((outside**2).sum(axis=0) @ self.variance(details.means[:, ::step])).sum()
        factor = np.clip(3 * seen / expected, 1e-4, 1)
        return replace(self, floor=self.floor * factor, gain=self.gain * factor)


def estimate_noise(details: Details, shared: float) -> Noise:
    """Gamma regression of the squared differences on the blocks' means, with outliers capped."""
    step = max(details.means.size // 400_000, 1)
    means, squares = details.means[:, ::step], details.differences[:, ::step].astype(float) ** 2
    dark = np.percentile(means, 1, axis=1)
    signal = np.maximum(means - dark[:, None], 0).astype(float)
    mean_square = (means.astype(float) ** 2).mean(axis=1, keepdims=True)
    typical = squares.mean(axis=1, keepdims=True)
    least = 1e-3 * typical + PRECISION**2 * np.maximum(mean_square, 1e-6 * mean_square.max())
    floor, gain = typical / 2, typical / 2 / (signal.mean(axis=1, keepdims=True) + np.sqrt(least))
    for _ in range(8):
        weights = 1 / (floor + least + gain * signal)
        seen = np.minimum(squares * weights, 12) * weights
        floor = floor * (seen.sum(axis=1) / weights.sum(axis=1))[:, None]
        exposure = (weights * signal).sum(axis=1)
        gain = gain * ((seen * signal).sum(axis=1) / np.where(exposure, exposure, 1))[:, None]
    return Noise((floor + least).ravel(), gain.ravel(), dark.astype(float), shared)


def has_texture(details: Details) -> bool:
    """Whether the channels' finest details go together, as those of noise do not."""
    differences = details.differences[:, :: max(details.means.size // 200_000, 1)]
    correlations = correlation(differences[np.ptp(differences, axis=1) > 0])
    aspect = len(differences) / differences.shape[1]
    if not len(correlations) or aspect > 0.25:
        return True
    return bool(np.linalg.eigvalsh(correlations)[0] < 0.5 * (1 - np.sqrt(aspect)) ** 2)
