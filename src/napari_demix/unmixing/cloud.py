"""The few thousand points, in the sources' subspace, to which the cone is fitted."""

from dataclasses import dataclass

import numpy as np

from napari_demix.unmixing.binning import Bins
from napari_demix.unmixing.noise import Noise
from napari_demix.unmixing.sampling import SEED
from napari_demix.unmixing.subspace import Subspace

_PER_LEVEL = 3000


@dataclass(frozen=True)
class Cloud:
    """Bins of several sizes. Those that are bright in any source, even a dim one, are favoured."""

    points: np.ndarray
    """(sources, points) coordinates in the subspace."""
    counts: np.ndarray
    """Pixels in each point."""
    clipped: np.ndarray
    """Whether a point has a channel at exactly zero."""
    levels: np.ndarray
    """The index of each point's bin size."""
    weights: np.ndarray
    """Brightness times size, summing to one: how much each point says about the edges."""
    whitener: np.ndarray
    """(sources, sources) makes the sources about equally bright."""
    subspace: Subspace
    noise: Noise


def dark_point(levels: dict[int, Bins], noise: Noise) -> np.ndarray:
    """The channel values of the darkest place, from the bin size that is surest to be darkest."""

    def sigma(bins: Bins) -> np.ndarray:
        return np.sqrt(noise.covariance(noise.dark).sum() / bins.counts)

    def bounds(bins: Bins) -> np.ndarray:
        return bins.means.sum(axis=0) + sigma(bins) * (1 + np.sqrt(2 * np.log(len(bins.counts))))

    bins = min(levels.values(), key=lambda bins: bounds(bins).min())
    totals, darkest = bins.means.sum(axis=0, dtype=float), bounds(bins).argmin()
    centre, reach = totals[darkest], 2 * sigma(bins)[darkest]
    # The darkest bin is dark by chance, so climb to the middle of its cluster.
    for _ in range(10):
        near = np.abs(totals - centre) <= reach
        centre = np.average(totals[near], weights=bins.counts[near])
    return np.average(bins.means[:, near], axis=1, weights=bins.counts[near].astype(float))


def without_losses(bins: Bins, apex: np.ndarray, noise: Noise) -> Bins:
    """Drop the bins that fall clearly below a known apex, as motion makes them do."""
    signal = bins.means - apex[:, None]
    loss = np.linalg.norm(np.minimum(signal, 0), axis=0)
    sigma = np.sqrt(noise.variance(bins.means).sum(axis=0) / bins.counts)
    kept = loss < 2 * sigma + 0.05 * np.linalg.norm(signal, axis=0)
    return Bins(bins.means[:, kept], bins.counts[kept]) if kept.any() else bins


def draw_cloud(
    levels: dict[int, Bins], subspace: Subspace, noise: Noise, dark: np.ndarray
) -> Cloud:
    rng = np.random.default_rng(SEED)
    projector = subspace.projector.astype(np.float32)
    above = [
        projector @ (bins.means - dark[:, None].astype(np.float32)) for bins in levels.values()
    ]
    reference = above[min(2, len(above) - 1)].astype(float)
    moment = reference @ reference.T / reference.shape[1]
    whitener = np.linalg.inv(np.linalg.cholesky(moment + np.eye(len(moment))))
    parts = []
    for level, (points, bins) in enumerate(zip(above, levels.values(), strict=True)):
        brightness = np.linalg.norm(whitener.astype(np.float32) @ points, axis=0)
        chance = brightness + 0.1 * brightness.mean() + 1e-20
        wanted = min(_PER_LEVEL * (1 if len(levels) > 1 else 2), len(chance))
        for _ in range(5):
            chance *= wanted / np.minimum(chance, 1).sum()
        kept = (rng.random(len(chance)) < chance) | (wanted == len(chance))
        clipped, index = ~bins.means[:, kept].all(axis=0), np.full(kept.sum(), level)
        parts.append((points[:, kept], bins.counts[kept], clipped, index, brightness[kept]))
    points, counts, clipped, indices, brightness = (
        np.hstack(part) for part in zip(*parts, strict=True)
    )
    points = points + (subspace.projector @ (dark - subspace.centre))[:, None]
    weights = (brightness * counts).astype(float)
    return Cloud(
        points, counts, clipped, indices, weights / weights.sum(), whitener, subspace, noise
    )
