"""How many sources the data hold, and the subspace in which they lie."""

from dataclasses import dataclass

import numpy as np

from napari_demix.unmixing.binning import Bins, Details
from napari_demix.unmixing.noise import PRECISION, Noise

MOST_SOURCES = 12
_GAP = 6.0
_LEAST_SHARE = 2e-4


@dataclass(frozen=True)
class Subspace:
    """Channel values are near ``centre + basis @ z``, with ``z = projector @ (x − centre)``."""

    centre: np.ndarray
    basis: np.ndarray
    projector: np.ndarray
    leftover: float
    """The signal-to-noise ratio of the strongest direction that is left out."""


class Moments:
    """The mean and covariance of the binned pixels, in units of their noise."""

    def __init__(self, levels: dict[int, Bins], details: Details, noise: Noise) -> None:
        bins = levels[4]
        weights = _precisions(bins, noise)
        self._levels, self._noise = levels, noise
        self._strengths: dict[bytes, np.ndarray] = {}
        self.is_smooth = _is_smooth(bins, details)
        weighted = details.differences * np.sqrt(weights[details.surroundings])
        covariance = weighted @ weighted.T / weights[details.surroundings].sum()
        size = np.sqrt((bins.means.astype(float) ** 2).mean(axis=1))
        covariance += np.diag((PRECISION * np.maximum(size, 1e-3 * size.max())) ** 2)
        self._whitener = _whitener(covariance, weighted.shape[1], noise.shared)
        if not self.is_smooth:
            bins, weights = levels[1], np.ones(len(levels[1].counts))
        weights = weights.astype(float) / weights.sum(dtype=float)
        self._whitener /= np.sqrt(weights @ (1 / bins.counts))
        self.mean = bins.means @ weights
        white = self._whitener @ (bins.means - self.mean[:, None])
        self._covariance = (white * weights) @ white.T
        # Marchenko and Pastur's edge, for the signal's sample and for the noise's.
        aspect = len(white) * (weights @ weights)
        self.chance = float((1.03 + 1.5 * np.sqrt(aspect)) ** 2 - 1)
        """The signal-to-noise ratio that noise alone does not reach."""

    def _about(self, centre: np.ndarray) -> np.ndarray:
        shift = self._whitener @ (self.mean - centre)
        return self._covariance + np.outer(shift, shift)

    def strengths(self, centre: np.ndarray) -> np.ndarray:
        """The signal-to-noise ratio of each principal direction about a point, strongest first."""
        if (key := centre.tobytes()) not in self._strengths:
            self._strengths[key] = np.linalg.eigvalsh(self._about(centre))[::-1] - 1
        return self._strengths[key]

    def count(self, centre: np.ndarray) -> int:
        """The last direction that stands clear of both the noise and the next direction.

        Real spectra vary a little from place to place, which leaves a tail of weak directions
        above the noise, but with no gap in it.
        """
        strengths = self.strengths(centre)
        if not self.is_smooth and len(strengths) < 4 and strengths[-1] > -0.5:
            return len(strengths)  # noise cannot be told from texture, and there is no tail
        real = (np.arange(len(strengths)) < self._above_noise(centre)) & (
            strengths > _LEAST_SHARE * strengths[0]
        )
        gaps = real * strengths / np.maximum(np.append(strengths[1:], 0), 1e-3 * self.chance)
        # Smoothing and motion lift every direction above the noise of neighbouring pixels.
        if real.all() and len(strengths) > 2:
            ratio = 1.5 if strengths[-1] < 2 else 3.0  # strongly smoothed noise is broad itself
            is_tail = gaps[:-1].max() > _GAP and not self._has_structure(centre, -1, ratio)
            gaps[-1] *= not is_tail and len(strengths) <= MOST_SOURCES
        clear = np.flatnonzero(gaps[:MOST_SOURCES] > _GAP) + 1
        return int(clear[-1] if len(clear) else gaps[:MOST_SOURCES].argmax() + real.any())

    def _above_noise(self, centre: np.ndarray) -> int:
        """A source that is both faint and rare adds little variance, but shows in a few bins."""
        strengths = self.strengths(centre)
        n = int((strengths > max(self.chance, 1e-7 * strengths[0])).sum())
        is_open = n < len(strengths) and strengths[n] > -0.5
        return n + (is_open and self._has_structure(centre, n, 1.5))

    def _has_structure(self, centre: np.ndarray, index: int, ratio: float) -> bool:
        """Whether a principal direction has large structures, or small ones that stand out."""
        direction = np.linalg.eigh(self._about(centre))[1][:, ::-1][:, index] @ self._whitener
        fine, middle, coarse = (
            (direction @ (bins.means - self.mean[:, None])) ** 2
            * bins.counts
            / (direction**2 @ self._noise.variance(bins.means))
            for bins in (self._levels[4], self._levels[8], self._levels[16])
        )
        is_broad = (
            len(coarse) > 4 and coarse.mean() > (ratio + 6 / len(coarse) ** 0.5) * fine.mean()
        )
        peaks = max((fine > 25 * fine.mean()).sum(), (middle > 20 * fine.mean()).sum())
        return bool(is_broad or peaks >= 3)

    def most_sources(self, centre: np.ndarray) -> int:
        """How many directions are more than noise."""
        if self.is_smooth:
            return self._above_noise(centre)
        strengths = self.strengths(centre)
        if strengths[0] < self.chance and np.allclose(
            _kurtosis(self._levels[1].means), 3, atol=0.3
        ):
            return 0
        return int((strengths > -0.9).sum())

    def is_level(self, n_sources: int) -> bool:
        """Whether the data are that many sources, with no offset and an even total."""
        n_varying = self.most_sources(self.mean)
        lifted = self.strengths(np.zeros_like(self.mean))[n_sources - 1]
        return not self.is_smooth and 0 < n_varying == n_sources - 1 and lifted > 1

    def spans(self, point: np.ndarray, n_sources: int) -> bool:
        """Whether a point lies in the sources' subspace, as the apex must."""
        if n_sources == len(point):
            return True
        last, following = self.strengths(self.mean)[n_sources - 1 : n_sources + 1]
        # Sources that always add up to the same total span one dimension less about their mean.
        limit = 1.5 * following + self.chance
        limit = limit if last < self.chance else min(limit, (last + following) / 2)
        return bool(self.strengths(point)[n_sources] < max(limit, 1e-7 * last))

    def subspace(self, centre: np.ndarray, n_sources: int, known: np.ndarray) -> Subspace:
        """The span of the (channels, k) known spectra and of the strongest other directions."""
        frame = np.linalg.qr(self._whitener @ known, mode="complete")[0]
        taken, rest = np.split(frame, [known.shape[1]], axis=1)
        strengths, vectors = np.linalg.eigh(rest.T @ self._about(centre) @ rest)
        n_free = n_sources - known.shape[1]
        white = np.hstack([taken, rest @ vectors[:, ::-1][:, :n_free]])
        leftover = max(strengths[::-1][n_free:].max(initial=1) - 1, 0)
        basis = np.linalg.solve(self._whitener, white)
        return Subspace(centre, basis, white.T @ self._whitener, float(leftover))


def _precisions(bins: Bins, noise: Noise) -> np.ndarray:
    """Each bin's weight: about one over its noise variance, but bounded for the darkest."""
    variance = noise.variance(bins.means)
    return bins.counts / ((variance / variance.mean(axis=1)[:, None]).mean(axis=0) + 0.3)


def _kurtosis(values: np.ndarray) -> np.ndarray:
    squares = (values - values.mean(axis=-1, keepdims=True, dtype=float)) ** 2
    return (squares**2).mean(axis=-1) / np.maximum(squares.mean(axis=-1) ** 2, 1e-300)


def _is_smooth(bins: Bins, details: Details) -> bool:
    """Whether neighbouring pixels resemble each other at all. In a shuffled list they do not."""
    between = np.average(
        (bins.means - bins.means.mean(axis=1, keepdims=True)) ** 2 * bins.counts, axis=1
    )
    within = (details.differences**2).mean(axis=1)
    return bool(between.sum() > (1.1 + 4 / np.sqrt(len(bins.counts))) * within.sum())


def _whitener(covariance: np.ndarray, n_samples: int, shared: float) -> np.ndarray:
    """A matrix that whitens the noise in the details' covariance, but not their texture."""
    n = len(covariance)
    decorrelate = np.eye(n) - (1 - np.sqrt((1 - shared) / (1 + (n - 1) * shared))) / n
    covariance = decorrelate @ covariance @ decorrelate
    if n_samples < 10 * n:
        return decorrelate / np.sqrt(np.median(np.diag(covariance)))
    # Texture is common to the channels, so what the others cannot predict is a channel's noise.
    spread = 1 / np.sqrt(np.diag(np.linalg.inv(covariance)))
    variances, vectors = np.linalg.eigh(covariance / spread / spread[:, None])
    variances = np.minimum(variances, 4 * variances[n // 4])
    return (vectors / np.sqrt(variances)).T / spread @ decorrelate
