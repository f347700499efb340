"""Two sources of a fit as a cone in the plane of two channels: the paper's scatter plot."""

from dataclasses import dataclass

import numpy as np

from napari_demix.api.images.fit import Fit
from napari_demix.unmixing.metrics import correlation

_BINS = 160
_LEAST_OPENING = np.radians(1)
_MOST_POINTS = 100_000


@dataclass(frozen=True)
class Density:
    """A 2D histogram: log(1 + pixels) as [x, y], and the (2, 2) low and high end of each axis."""

    values: np.ndarray
    limits: np.ndarray


def density(points: np.ndarray, corner: np.ndarray) -> Density:
    """Bin (2, n) points, within limits that hold the corner and all but the most extreme points."""
    low, high = np.percentile(
        points[:, :: max(points.shape[1] // 30_000, 1)], [0.05, 99.97], axis=1
    )
    low, high = np.minimum(low, corner), np.maximum(high, corner)
    margin = 0.05 * np.where(high > low, high - low, 1)
    low, step = low - margin, (high - low + 2 * margin) / _BINS
    if (points[:, :1000] % 1 == 0).all():  # bins that split whole numbers unevenly show stripes
        low, step = np.floor(low) - 0.5, np.ceil(step)
    sizes = np.ceil((high + margin - low) / step).astype(int)
    x, y = np.floor((points - low[:, None]) / step[:, None]).astype(int)
    inside = (x >= 0) & (x < sizes[0]) & (y >= 0) & (y < sizes[1])
    counts = np.bincount(x[inside] * sizes[1] + y[inside], minlength=sizes.prod())
    return Density(np.log1p(counts).reshape(sizes), np.column_stack([low, low + sizes * step]))


@dataclass(frozen=True, eq=False)
class SourcePair:
    """With more channels or sources than two, the other sources and the residual are left out."""

    fit: Fit
    sources: list[int]
    channels: list[int]

    @classmethod
    def of(cls, fit: Fit, first: int, second: int) -> "SourcePair":
        """Show two sources in the two channels that tell them apart best."""
        a, b = fit.mixing[:, first], fit.mixing[:, second]
        areas = np.abs(np.outer(a, b) - np.outer(b, a))
        channels = sorted(map(int, np.unravel_index(areas.argmax(), areas.shape)))
        return cls(fit, [first, second], channels)

    @property
    def apex(self) -> np.ndarray:
        return self.fit.offset[self.channels]

    @property
    def edges(self) -> np.ndarray:
        """(2 channels, 2 sources)"""
        return self.fit.mixing[np.ix_(self.channels, self.sources)]

    @property
    def _sample(self) -> np.ndarray:
        return self.fit.sample[:, :: max(self.fit.sample.shape[1] // _MOST_POINTS, 1)]

    def _linear(self) -> np.ndarray:
        return self.fit.demixing[self.sources] @ (self._sample - self.fit.offset[:, None])

    def mixed(self) -> Density:
        is_whole = self.fit.mixing.shape == (2, 2)
        points = self._sample if is_whole else self.apex[:, None] + self.edges @ self._linear()
        return density(points, self.apex)

    def unmixed(self) -> Density:
        """The sources before negative values are ruled out, so that over-subtraction shows."""
        return density(self._linear(), np.zeros(2))

    def correlations(self) -> tuple[float, float]:
        """Equation 8 of the paper, for the two channels and for the two sources."""
        before = correlation(self._sample[self.channels] - self.apex[:, None])
        after = correlation(self.fit.separate(self._sample)[self.sources])
        return float(before[0, 1]), float(after[0, 1])

    def turned(self, edge: int, point: np.ndarray) -> "SourcePair":
        """Turn one edge toward a point, but not past an axis or the other edge."""
        angles = np.arctan2(self.edges[1], self.edges[0])
        other = angles[1 - edge]
        is_lower = angles[edge] < other
        limits = (0, other - _LEAST_OPENING) if is_lower else (other + _LEAST_OPENING, np.pi / 2)
        angle = np.clip(np.arctan2(*(point - self.apex)[::-1]), *limits)
        shares = np.linalg.solve(self.edges, [np.cos(angle), np.sin(angle)])
        mixing = self.fit.mixing.copy()
        mixing[:, self.sources[edge]] = self.fit.mixing[:, self.sources] @ shares
        return SourcePair(self.fit.adjusted(mixing), self.sources, self.channels)
