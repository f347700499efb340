"""The masses of clusters in many maps at once."""

import numpy as np
from scipy import sparse


def neighbours_in(mask: np.ndarray) -> np.ndarray:
    """(3, voxels) the next voxel along each axis, or −1. Voxels are numbered x fastest."""
    numbers = np.full(np.add(mask.T.shape, 1), -1)
    numbers[:-1, :-1, :-1][mask.T] = np.arange(mask.sum())
    return np.array([np.roll(numbers, -1, axis)[:-1, :-1, :-1][mask.T] for axis in range(3)])


def cluster_masses(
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
