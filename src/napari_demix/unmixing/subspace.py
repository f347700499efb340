"""How many sources the data hold, and the subspace in which they lie."""

from dataclasses import dataclass

import numpy as np

from napari_demix.unmixing.binning import Bins, Details
from napari_demix.unmixing.noise import PRECISION, Noise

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
        return np.linalg.eigvalsh(self._about(centre))[::-1] - 1

    def count(self, centre: np.ndarray) -> int:
        """The last direction that stands clear of both the noise and the next direction.

        Real spectra vary a little from place to place, which leaves a tail of weak directions
        above the noise, but with no gap in it.
        """
        strengths = self.strengths(centre)
        if not self.is_smooth and len(strengths) < 4 and strengths[-1] > -0.5:
            return len(strengths)  # noise cannot be told from texture, and there is no tail
        real = (strengths > self.chance) & (strengths > _LEAST_SHARE * strengths[0])
        gaps = real * strengths / np.maximum(np.append(strengths[1:], 0), 1e-3 * self.chance)
        clear = np.flatnonzero(gaps > _GAP) + 1
        # Interpolation or smoothing lifts every direction above the noise of neighbouring pixels.
        if real.all() and len(clear) > 1 and len(strengths) > 2 and self._weakest_is_noise():
            clear = clear[:-1]
        return int(clear[-1]) if len(clear) else (int(gaps.argmax()) + 1) * int(real.any())

    def _weakest_is_noise(self) -> bool:
        """Whether the weakest direction has neither large structures nor bright small ones."""
        direction = np.linalg.eigh(self._covariance)[1][:, 0] @ self._whitener
        fine, coarse = (
            direction @ (bins.means - self.mean[:, None]) * np.sqrt(_precisions(bins, self._noise))
            for bins in (self._levels[4], self._levels[16])
        )
        return bool(
            coarse.size and np.mean(coarse**2) < 3 * np.mean(fine**2) and _kurtosis(fine) < 6
        )

    def most_sources(self, centre: np.ndarray) -> int:
        """How many directions are more than noise."""
        strengths = self.strengths(centre)
        is_featureless = not self.is_smooth and strengths[0] < self.chance
        if is_featureless and np.allclose(_kurtosis(self._levels[1].means), 3, atol=0.3):
            return 0
        least = max(self.chance, 1e-7 * strengths[0]) if self.is_smooth else -0.9
        return max(int((strengths > least).sum()), self.count(centre))

    def is_level(self, n_sources: int) -> bool:
        """Whether the data are that many sources with no offset, whose total is the same everywhere."""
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
