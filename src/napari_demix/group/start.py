"""The starting maps: ICA of the temporally concatenated scans (TC-GICA)."""

from collections.abc import Sequence

import numpy as np

from napari_demix.group.reduction import Reduction
from napari_demix.progress import Progress

_PCA_PASSES = 6
_RESTARTS = 5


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
    scans: Sequence[Reduction], n_components: int, rng: np.random.Generator, progress: Progress
) -> np.ndarray:
    """The maps that the scans' subspaces share most, by subspace iteration.

    A scan's components count by their reliability, not their variance, so that a strong
    artefact of one scan does not outweigh a weak network of all.
    """
    n_voxels = scans[0].basis.shape[1]
    width = min(2 * n_components + 10, n_voxels, sum(len(scan.basis) for scan in scans))
    maps = rng.standard_normal((width, n_voxels), np.float32)
    for step in range(_PCA_PASSES):
        total = np.zeros_like(maps)
        for k, scan in enumerate(scans):
            progress("Finding a start", (step + k / len(scans)) / _PCA_PASSES)
            overlap = maps @ scan.basis.T * (scan.reliability / n_voxels)
            total += overlap.astype(np.float32) @ scan.basis
        maps = whiten(total)
    return maps[:n_components]


def quartimax(maps: np.ndarray, rotation: np.ndarray) -> tuple[np.ndarray, float]:
    """Rotate white maps to the nearest maximum of their mean fourth power; also return that."""
    score = 0.0
    for _ in range(200):
        rotated = rotation.astype(np.float32) @ maps
        gradient = ((rotated * rotated * rotated) @ maps.T).astype(float) / maps.shape[1]
        previous, score = score, float((gradient * rotation).sum())
        rotation = polar(gradient)
        if score - previous < 1e-6 * score:
            break
    return rotation.astype(np.float32) @ maps, score


def starting_maps(
    scans: Sequence[Reduction], n_components: int, seed: int, progress: Progress
) -> np.ndarray:
    """The sparsest rotation of the group's principal maps, each with its long tail positive."""
    rng = np.random.default_rng(seed)
    principal = group_pca(scans, n_components, rng, progress)
    tries = []
    for _ in range(_RESTARTS):
        progress("Finding a start", 1.0)
        tries.append(quartimax(principal, polar(rng.standard_normal((n_components,) * 2))))
    maps, _ = max(tries, key=lambda one: one[1])
    return maps * tail_signs(maps)[:, None]


def tail_signs(maps: np.ndarray) -> np.ndarray:
    """For each map, the sign of its third moment."""
    return np.where((maps * maps * maps).sum(axis=1) < 0, -1, 1).astype(maps.dtype)
