"""Views of the cone on a plane: the paper's scatter plot, for any number of sources.

A view is fixed when it is made, so that the pixels stay where they are while an edge is dragged.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_demix.api.images.density import Density, density, enclosure
from napari_demix.api.images.fit import Fit

APEX = -1
"""The handle that is no source's."""

_LEAST_OPENING = np.radians(1)
_MOST_INWARD = 2.0  # degrees
_DIM = 0.2  # of a bright pixel: dimmer ones have no direction to speak of


@dataclass(frozen=True)
class Outline:
    """A cone in a view. Points are columns."""

    sources: list[int]
    corners: np.ndarray
    """For each of these sources, its corner of the simplex, or the direction of its edge."""
    doubts: list[np.ndarray]
    """For each, other corners or directions that its uncertainty allows."""
    apex: np.ndarray | None
    """None in the simplex."""
    holds_apex: bool
    """Whether the apex can be dragged."""


class Plane(ABC):
    labels: tuple[str, str]
    _fit: Fit
    _sources: list[int]

    @abstractmethod
    def project(self, pixels: np.ndarray) -> np.ndarray:
        """(2, n) places of (channels, n) pixels; NaN for those that are not shown."""

    @abstractmethod
    def moved(self, fit: Fit, handle: int, point: np.ndarray) -> Fit:
        """The fit with a source's edge, or the apex, taken to a point."""

    @abstractmethod
    def _place(self, spectra: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _apex(self, fit: Fit) -> np.ndarray | None: ...

    @cached_property
    def density(self) -> Density:
        points, apex = self.project(self._fit.sample), self._apex(self._fit)
        if apex is None:
            return density(points, 1.1 * self._place(self._fit.mixing), 1)
        return density(points, apex[:, None], 0.04)

    def outline(self, fit: Fit) -> Outline:
        doubts = [self._place(_turned_spectra(fit, source)) for source in self._sources]
        corners, apex = self._place(fit.mixing[:, self._sources]), self._apex(fit)
        return Outline(self._sources, corners, doubts, apex, not fit.observed.baseline)

    def selector(self, polygon: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """What says, as (1, n), which of (channels, n) pixels lie inside a polygon."""
        contains = enclosure(polygon)
        return lambda pixels: contains(self.project(pixels))[None]

    def _linear(self, rows: np.ndarray, pixels: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Channels that play no part may hold anything, even NaN."""
        needed = rows.any(axis=0)
        return rows[:, needed] @ (pixels[needed] - origin[needed, None])


class LinearPlane(Plane):
    """Two weighted sums of the channels, in which the cone is a fan of rays."""

    def __init__(
        self,
        fit: Fit,
        rows: np.ndarray,
        origin: np.ndarray,
        sources: list[int],
        labels: tuple[str, str],
    ) -> None:
        self._fit, self._rows, self._origin = fit, rows, origin
        self._sources, self.labels = sources, labels
        # A drag makes the least change that stays among mixtures of these sources.
        span = np.linalg.qr(fit.mixing[:, sources])[0]
        span = span if np.linalg.matrix_rank(rows @ span, rtol=1e-3) == 2 else rows.T
        self._lift = span @ np.linalg.pinv(rows @ span)

    @classmethod
    def of_channels(cls, fit: Fit, first: int, second: int) -> "LinearPlane":
        rows, labels = np.eye(len(fit.mixing))[[first, second]], fit.bands.labels
        sources = list(range(fit.n_sources))
        return cls(fit, rows, 0 * fit.offset, sources, (labels[first], labels[second]))

    @classmethod
    def of_sources(cls, fit: Fit, first: int, second: int) -> "LinearPlane":
        """Before negative values are ruled out, so that over-subtraction shows."""
        labels = f"{fit.names[first]} unmixed", f"{fit.names[second]} unmixed"
        return cls(fit, fit.demixing[[first, second]], fit.offset, [first, second], labels)

    def project(self, pixels: np.ndarray) -> np.ndarray:
        return self._linear(self._rows, pixels, self._origin)

    def moved(self, fit: Fit, handle: int, point: np.ndarray) -> Fit:
        reach = point - self._apex(fit)
        if handle == APEX:
            return fit.adjusted(fit.mixing, fit.offset + self._lift @ reach)
        edges = self._place(fit.mixing)
        angles, angle = np.arctan2(edges[1], edges[0]), np.arctan2(reach[1], reach[0])
        if len(self._sources) == 2:  # one edge may not pass the other
            other = angles[sum(self._sources) - handle]
            side = np.sign(angles[handle] - other)
            angle = other + side * np.clip(side * (angle - other), _LEAST_OPENING, 0.9 * np.pi)
        target = np.linalg.norm(edges[:, handle]) * np.array([np.cos(angle), np.sin(angle)])
        return _with_spectrum(fit, handle, self._lift @ (target - edges[:, handle]))

    def _place(self, spectra: np.ndarray) -> np.ndarray:
        return self._rows @ spectra

    def _apex(self, fit: Fit) -> np.ndarray:
        return self.project(fit.offset[:, None])[:, 0]


class Simplex(Plane):
    """Each pixel's shares of the sources, as a place between the corners of a regular polygon.

    Sources count by their brightness, so that a dim one has as much room as any.
    """

    labels = "", ""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._sources = fit, list(range(fit.n_sources))
        self._rows = fit.demixing / fit.brightness[:, None]
        turns = np.pi / 2 + 2 * np.pi * np.arange(fit.n_sources) / fit.n_sources
        self._corners = np.array([np.cos(turns), np.sin(turns)])

    def project(self, pixels: np.ndarray) -> np.ndarray:
        amounts = self._linear(self._rows, pixels, self._fit.offset)
        total = amounts.sum(axis=0)
        return self._corners @ amounts / np.where(total > _DIM, total, np.nan)

    def moved(self, fit: Fit, handle: int, point: np.ndarray) -> Fit:
        """The corner takes up or sheds its two neighbours, and stays in its half of the polygon."""
        near = (handle + np.arange(-1, 2)) % fit.n_sources
        triangle = np.vstack([self._corners[:, near], np.ones(3)])
        if np.linalg.solve(triangle, [*point, 1])[1] < 0.2:
            return fit
        spectrum = fit.mixing[:, [handle]]
        shares = np.linalg.solve(triangle, [*(point - self._place(spectrum)[:, 0]), 0])
        bright = self._fit.mixing[:, near] * self._fit.brightness[near]
        return _with_spectrum(fit, handle, bright @ shares * (self._rows @ spectrum).sum())

    def _place(self, spectra: np.ndarray) -> np.ndarray:
        amounts = self._rows @ spectra
        return self._corners @ amounts / np.maximum(amounts.sum(axis=0), 0.3 * amounts.max(axis=0))

    def _apex(self, fit: Fit) -> None:
        return None


def overview(fit: Fit) -> Plane:
    """The simplex of three or more sources. For fewer, the channels as two groups."""
    if fit.n_sources > 2:
        return Simplex(fit)
    fitted, is_first = fit.observed.seen.fitted, fit.mixing[:, 0] > fit.mixing[:, -1]
    if fit.n_sources == 1:
        is_first = np.cumsum(fit.mixing[:, 0]) - fit.mixing[:, 0] / 2 < 0.5
    rows = np.array([is_first, ~is_first]) & fitted
    if fitted.sum() == 2 or not rows.any(axis=1).all():
        return LinearPlane.of_channels(fit, *telling_channels(fit))
    first, second = (_group_label(fit, np.flatnonzero(row)) for row in rows)
    means = rows / rows.sum(axis=1, keepdims=True)
    return LinearPlane(fit, means, 0 * fit.offset, list(range(fit.n_sources)), (first, second))


def telling_channels(fit: Fit) -> tuple[int, int]:
    """The two channels that best tell the first source from the next."""
    a, b = fit.mixing[:, 0], fit.mixing[:, min(1, fit.n_sources - 1)]
    areas = np.abs(np.outer(a, b) - np.outer(b, a)) + 1e-6 * np.outer(a + 1e-6, a + 1e-6)
    areas = np.triu(areas * np.outer(fit.bands.used, fit.bands.used), 1)
    first, second = np.unravel_index(areas.argmax(), areas.shape)
    return int(first), int(second)


def _group_label(fit: Fit, channels: np.ndarray) -> str:
    first, last = (fit.bands.labels[channels[end]] for end in (0, -1))
    if len(channels) == 1:
        return first
    if np.ptp(channels) == len(channels) - 1:
        return f"mean of {first} to {last}"
    return f"mean of {len(channels)} {'frames' if fit.dynamic else 'channels'} from {first}"


def _with_spectrum(fit: Fit, source: int, change: np.ndarray) -> Fit:
    """No dye emits less than nothing."""
    mixing = fit.mixing.copy()
    mixing[:, source] = np.maximum(mixing[:, source] + change, 0)
    return fit.adjusted(mixing)


def _turned_spectra(fit: Fit, source: int) -> np.ndarray:
    """A spectrum, turned by its uncertainty away from each other source, and toward it.

    Toward another source it soon cuts into the pixels, however open it is the other way.
    """
    own = fit.mixing[:, [source]] / np.linalg.norm(fit.mixing[:, source])
    across = np.delete(fit.mixing - own @ (own.T @ fit.mixing), source, axis=1)
    across /= np.linalg.norm(across, axis=0) + 1e-30
    degrees = np.minimum(np.nan_to_num(fit.uncertainty[source]), [_MOST_INWARD, 45])
    turned = [np.cos(turn) * own + np.sin(turn) * across for turn in np.radians(degrees) * [1, -1]]
    return np.maximum(np.hstack([own, *turned]), 0)
