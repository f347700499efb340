"""The starting maps: ICA of the temporally concatenated scans (TC-GICA)."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from napari_demix.group.reduction import Reduction
from napari_demix.progress import Progress, threaded

_PCA_PASSES = 6
_RESTARTS = 5
_RESAMPLES = 10
_LEAST_SHARE = 0.05


def polar(matrix: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def whiten(maps: np.ndarray) -> np.ndarray:
    """Orthogonal rows of mean square one that span the same space, strongest first."""
    variances, vectors = np.linalg.eigh(maps.astype(float) @ maps.T / maps.shape[1])
    variances = np.maximum(variances, 1e-12 * variances[-1])
    return (vectors / np.sqrt(variances)).T[::-1].astype(maps.dtype) @ maps


def group_pca(
    scans: Sequence[Reduction],
    weights: Sequence[np.ndarray],
    n_components: int,
    seed: int,
    progress: Progress,
) -> np.ndarray:
    """The leading maps of all scans' weighted components, and some more, by subspace iteration."""
    n_voxels = scans[0].basis.shape[1]
    width = min(2 * n_components + 10, n_voxels, sum(len(scan.basis) for scan in scans))
    maps = np.random.default_rng(seed).standard_normal((width, n_voxels), np.float32)

    def project(k: int) -> np.ndarray:
        overlap = maps @ scans[k].basis.T * (weights[k] / n_voxels)
        return overlap.astype(np.float32) @ scans[k].basis

    def report(step: int, stage: str, fraction: float) -> None:
        progress(stage, (step + fraction) / _PCA_PASSES)

    for step in range(_PCA_PASSES):
        parts = threaded(project, range(len(scans)), "Finding a start", partial(report, step))
        maps = whiten(reduce(operator.iadd, parts))
    return maps


def quartimax(
    maps: np.ndarray, rotation: np.ndarray, tolerance: float = 1e-6
) -> tuple[np.ndarray, float]:
    """Rotate white maps to the nearest maximum of their mean fourth power; also return that."""
    score = 0.0
    for _ in range(200):
        rotated = rotation.astype(np.float32) @ maps
        gradient = ((rotated * rotated * rotated) @ maps.T).astype(float) / maps.shape[1]
        previous, score = score, float((gradient * rotation).sum())
        rotation = polar(gradient)
        if score - previous < tolerance * score:
            break
    return rotation.astype(np.float32) @ maps, score


@dataclass(frozen=True)
class Restarts:
    """The group's leading maps and each scan's share in them: enough to start again."""

    principal: np.ndarray
    """(width, voxels)"""
    shares: np.ndarray
    """(scans, width, width)"""
    seed: int

    def maps(self, counts: np.ndarray, random: np.ndarray) -> tuple[np.ndarray, float]:
        """From a random square matrix, with each scan counted that often; also their sparsity."""
        vectors = np.linalg.eigh(np.tensordot(counts, self.shares, 1))[1][:, -len(random) :]
        return quartimax(vectors.T.astype(np.float32) @ self.principal, polar(random))

    def shared_only(self, maps: np.ndarray) -> np.ndarray:
        """Drop the maps of which most scans hold next to nothing: those are artefacts."""
        places = self.principal @ maps.T / maps.shape[1]
        typical = np.median(np.einsum("wq,kwq->kq", places, self.shares @ places), axis=0)
        return maps[typical >= min(_LEAST_SHARE, typical.max() / 2)]

    def stability(self, maps: np.ndarray, progress: Progress) -> np.ndarray:
        """For each map, the mean correlation of its best match over restarts on resampled scans."""
        rng, n_scans, n = np.random.default_rng(self.seed), len(self.shares), len(maps)
        draws = [
            (rng.multinomial(n_scans, np.ones(n_scans) / n_scans), rng.standard_normal((n, n)))
            for _ in range(_RESAMPLES)
        ]

        def match(draw: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            return np.abs(np.corrcoef(maps, self.maps(*draw)[0])[:n, n:]).max(axis=1)

        return np.mean(list(threaded(match, draws, "Measuring stability", progress)), axis=0)


def starting_maps(
    scans: Sequence[Reduction], n_components: int, seed: int, progress: Progress
) -> tuple[np.ndarray, Restarts]:
    """The sparsest rotation of the maps that the scans share most, with long tails positive.

    A scan's components count by their reliability, not their variance, so that a strong artefact
    of one scan does not outweigh a weak network of all.
    """
    principal = group_pca(scans, [scan.reliability for scan in scans], n_components, seed, progress)
    overlaps = [
        principal @ scan.basis.T * (scan.reliability**0.5 / principal.shape[1]) for scan in scans
    ]
    restarts = Restarts(principal, np.array([one @ one.T for one in overlaps]), seed)
    draws = np.random.default_rng(seed).standard_normal((_RESTARTS, n_components, n_components))
    rotate = partial(restarts.maps, np.ones(len(scans)))
    tries = threaded(rotate, list(draws), "Rotating the start", progress)
    maps, _ = max(tries, key=lambda one: one[1])
    return maps * tail_signs(maps)[:, None], restarts


def tail_signs(maps: np.ndarray) -> np.ndarray:
    """For each map, the sign of its third moment."""
    return np.where((maps * maps * maps).sum(axis=1) < 0, -1, 1).astype(maps.dtype)
