"""The methods with which the poster compares itself, on the same reduced scans."""

import warnings
from collections.abc import Sequence

import numpy as np

from napari_demix.group import start
from napari_demix.group.reduction import Reduction
from napari_demix.progress import Progress

Separation = tuple[np.ndarray, np.ndarray]
"""For a scan reduced to L Z: the U that gives maps U Z, and the M that gives time courses L M."""


def _spatial_ica(maps: np.ndarray, seed: int) -> np.ndarray:
    """The matrix that turns (components, voxels) maps into independent ones, by FastICA."""
    from sklearn.decomposition import FastICA

    with warnings.catch_warnings(action="ignore"):
        return FastICA(random_state=seed, max_iter=500).fit(maps.T.astype(float)).components_


def dual_regression(
    scans: Sequence[Reduction], n_components: int, seed: int, progress: Progress
) -> list[Separation]:
    """TC-GICA; then each scan's time courses from the group's maps, and its maps from those."""
    weights = [(scan.loadings**2).sum(axis=0) for scan in scans]
    principal = start.group_pca(scans, weights, n_components, seed, progress)[:n_components]
    inverse = np.linalg.pinv(_spatial_ica(principal, seed) @ principal).astype(np.float32)
    mixings = [scan.basis @ inverse for scan in scans]
    return [
        (np.linalg.pinv(scan.loadings @ mixing) @ scan.loadings, mixing)
        for scan, mixing in zip(scans, mixings, strict=True)
    ]


def single_scans(
    scans: Sequence[Reduction], n_components: int, seed: int, progress: Progress
) -> list[Separation]:
    """ICA of each scan alone, with components matched to the mean of those matched so far."""
    from scipy.optimize import linear_sum_assignment

    separations, template = [], None
    for k, scan in enumerate(scans):
        progress("Separating scans", k / len(scans))
        unmixing = _spatial_ica(scan.basis[:n_components], seed)
        maps = unmixing @ scan.basis[:n_components]
        template = 1e-6 * maps if template is None else template
        likeness = np.corrcoef(template, maps)[:n_components, n_components:]
        rows, order = linear_sum_assignment(-np.abs(likeness))
        signs = np.where(likeness[rows, order] < 0, -1, 1)[:, None]
        template = template + signs * maps[order]
        unmixing = signs * unmixing[order] @ np.eye(n_components, len(scan.basis))
        separations.append((unmixing, np.linalg.pinv(unmixing)))
    return separations


METHODS = {"tc-gica": dual_regression, "single": single_scans}
