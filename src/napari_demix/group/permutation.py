"""Family-wise error control by resampling whole subjects (Freedman and Lane).

A contrast that varies within subjects is tested on each subject's deviations from its own mean,
whose signs are flipped subject by subject. Any other is tested on one value per subject, and the
subjects are permuted. Either way the random effect is gone, and what is resampled are the
residuals of the nuisance covariates.
"""

import numpy as np
from scipy import linalg, sparse, special

from napari_demix.errors import InputError
from napari_demix.group.inference import uncorrelated
from napari_demix.group.strata import Units, stratum_of
from napari_demix.group.unequal import UnequalVariances
from napari_demix.progress import Progress, threaded

_BATCH_VALUES = 4_000_000
_VOXELS_AT_ONCE = 4096


class _Resampler:
    """The share of the nuisance residuals that the contrast explains, under any relabelling."""

    def __init__(self, maps: np.ndarray, units: Units, contrast: np.ndarray) -> None:
        stratum = stratum_of(units, contrast)
        tested = linalg.orth((stratum.contrast @ np.linalg.pinv(stratum.design)).T)
        nuisance = stratum.design @ linalg.null_space(stratum.contrast)
        nuisance = linalg.orth(nuisance) if nuisance.size else nuisance
        self.h, self._basis = tested.shape[1], np.hstack([tested, nuisance]).astype(np.float32)
        self.dof = len(tested) - stratum.n_lost - self._basis.shape[1]
        if self.dof < 1:
            raise InputError("There are too few subjects to permute for this model.")
        clear = stratum.combine - nuisance @ (nuisance.T @ stratum.combine)
        self._residuals = (clear @ units.averaging).astype(np.float32) @ maps.reshape(len(maps), -1)
        self._residuals /= np.linalg.norm(self._residuals, axis=0) + np.float32(1e-30)
        self._blocks = np.unique(stratum.blocks, return_inverse=True)[1]
        # Permuting cannot change a mean, so a contrast that involves the mean flips signs too.
        self.flips = stratum.n_lost > 0 or np.abs(tested.sum(axis=0)).max() > 1e-6

    def relabelled(self, rng: np.random.Generator | None) -> np.ndarray:
        if rng is None:
            return self._basis
        if self.flips:
            signs = rng.choice(np.array([-1, 1], np.float32), self._blocks.max() + 1)
            return self._basis * signs[self._blocks, None]
        return rng.permutation(self._basis)

    def scores(self, bases: np.ndarray) -> np.ndarray:
        """(relabellings, values) of sqrt(F h / (F h + dof)), with the sign of t if h = 1."""
        flat = bases.transpose(2, 0, 1).reshape(-1, bases.shape[1])
        scores = np.empty((len(bases), self._residuals.shape[1]), np.float32)
        for first in range(0, scores.shape[1], _VOXELS_AT_ONCE):
            part = slice(first, first + _VOXELS_AT_ONCE)
            fitted = (flat @ self._residuals[:, part]).reshape(-1, *scores[:, part].shape)
            tested, nuisance = fitted[: self.h], fitted[self.h :]
            size = tested[0] if self.h == 1 else np.linalg.norm(tested, axis=0)
            rest = np.maximum(1 - np.einsum("pbv,pbv->bv", nuisance, nuisance), 1e-6)
            np.divide(size, np.sqrt(rest), out=scores[:, part])
        return scores


def _neighbours(mask: np.ndarray) -> np.ndarray:
    """(3, voxels) the next voxel along each axis, or −1. Voxels are numbered x fastest."""
    numbers = np.full(np.add(mask.T.shape, 1), -1)
    numbers[:-1, :-1, :-1][mask.T] = np.arange(mask.sum())
    return np.array([np.roll(numbers, -1, axis)[:-1, :-1, :-1][mask.T] for axis in range(3)])


def _cluster_masses(
    scores: np.ndarray, threshold: float, neighbours: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of (maps, voxels) scores above a threshold, and their clusters' masses.

    A cluster's voxels share faces and a sign. Few voxels pass, so they are linked as a graph.
    """
    found = np.flatnonzero(np.abs(scores) > threshold)
    if not len(found):
        return found, np.empty(0)
    values, voxels = scores.ravel()[found], found % scores.shape[1]
    targets = found - voxels + neighbours[:, voxels]
    ends = np.minimum(np.searchsorted(found, targets), len(found) - 1)
    linked = (neighbours[:, voxels] >= 0) & (found[ends] == targets) & (values[ends] * values > 0)
    links = (np.ones(linked.sum()), (np.nonzero(linked)[1], ends[linked]))
    labels = sparse.csgraph.connected_components(sparse.coo_array(links, (len(found),) * 2))[1]
    return found, np.bincount(labels, np.abs(values))[labels]


def family_wise_p(
    maps: np.ndarray,
    units: Units,
    contrast: np.ndarray,
    clusters: tuple[np.ndarray, float] | None,
    per_component: bool,
    n_permutations: int,
    seed: int,
    progress: Progress,
    zones: np.ndarray | None = None,
) -> np.ndarray:
    """(components, voxels) corrected p-values, from the distribution of the largest statistic.

    ``clusters`` is the (x, y, z) mask and the uncorrected p that forms clusters, whose masses are
    then the statistic. Without it, each voxel's own is.
    ``zones`` are as for ``contrast_statistics``.
    """
    resampler, rng = _Resampler(maps, units, contrast), np.random.default_rng(seed)
    bases = np.stack([resampler.relabelled(rng if k else None) for k in range(n_permutations)])
    if clusters:
        neighbours = _neighbours(clusters[0])
        threshold = np.sqrt(special.betainccinv(resampler.h / 2, resampler.dof / 2, clusters[1]))

    actual = resampler.scores(bases[:1])[0]
    if zones is not None and not resampler.flips:
        # Permuting mixes the groups, so it would hide what their variances add to the effect's.
        unequal = UnequalVariances(units, uncorrelated(contrast, units.design))
        pairs = zip(maps.transpose(1, 0, 2), zones, strict=True)
        factors = np.ravel([unequal.factors(units.averaging @ one, zone) for one, zone in pairs])
        actual = actual / np.sqrt(factors + (1 - factors) * actual**2)

    def statistics(chosen: slice) -> np.ndarray:
        scores = resampler.scores(bases[chosen])
        if not chosen.start:
            scores[0] = actual
        scores = scores.reshape(-1, maps.shape[2])
        if clusters:
            found, masses = _cluster_masses(scores, threshold, neighbours)
            scores[:] = 0
            scores.ravel()[found] = masses
        return np.abs(scores, out=scores).reshape(-1, *maps.shape[1:])

    size = int(np.clip(_BATCH_VALUES // maps[0].size, 8, 64))
    batches = [slice(first, first + size) for first in range(0, n_permutations, size)]
    largest = np.vstack(
        list(threaded(lambda one: statistics(one).max(axis=2), batches, "Permuting", progress))
    )
    largest = (
        largest if per_component else np.repeat(largest.max(axis=1)[:, None], maps.shape[1], 1)
    )
    observed = statistics(slice(1))[0] * (1 - 1e-5)  # so that rounding breaks no tie
    below = [np.searchsorted(*pair) for pair in zip(np.sort(largest.T), observed, strict=True)]
    return 1 - np.array(below) / n_permutations
