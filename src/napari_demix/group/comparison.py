"""The methods with which the poster compares itself, on the same reduced scans."""

import warnings
from collections.abc import Sequence
from functools import partial
from threading import Lock

import numpy as np

from napari_demix.group import start
from napari_demix.group.passes import Bases
from napari_demix.group.pca import Reduction
from napari_demix.progress import Progress

_QUIET = Lock()  # the filters of warnings are the whole process's

Separation = tuple[np.ndarray, np.ndarray]
"""For a scan reduced to L Z: the U that gives maps U Z, and the M that gives time courses L M."""


def _spatial_ica(maps: np.ndarray, seed: int) -> np.ndarray:
    """The matrix that turns (components, voxels) maps into independent ones, by FastICA."""
    from sklearn.decomposition import FastICA

    with _QUIET, warnings.catch_warnings(action="ignore"):
        return FastICA(random_state=seed, max_iter=500).fit(maps.T.astype(float)).components_


def dual_regression(
    scans: Sequence[Reduction], bases: Bases, n_components: int, seed: int, progress: Progress
) -> list[Separation]:
    """TC-GICA; then each scan's time courses from the group's maps, and its maps from those."""
    weights = [(scan.loadings**2).sum(axis=0) for scan in scans]
    principal = start.group_pca(bases, weights, n_components, seed, progress)[:n_components]
    inverse = np.linalg.pinv(_spatial_ica(principal, seed) @ principal).astype(np.float32)
    mixings = bases.each(partial(_times, inverse), scans, "Regressing scans", progress)
    return [
        (np.linalg.pinv(scan.loadings @ mixing) @ scan.loadings, mixing)
        for scan, mixing in zip(scans, mixings, strict=True)
    ]


def _times(matrix: np.ndarray, basis: np.ndarray, scan: Reduction) -> np.ndarray:
    return basis @ matrix


def _alone(n: int, basis: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    unmixing = _spatial_ica(basis[:n], seed)
    return unmixing, unmixing @ basis[:n]


def single_scans(
    scans: Sequence[Reduction], bases: Bases, n_components: int, seed: int, progress: Progress
) -> list[Separation]:
    """ICA of each scan alone, with components matched to the mean of those matched so far."""
    from scipy.optimize import linear_sum_assignment

    separations, template = [], None
    found = bases.each(
        partial(_alone, n_components), [seed] * len(scans), "Separating scans", progress
    )
    for size, (unmixing, maps) in zip(bases.sizes, found, strict=True):
        template = 1e-6 * maps if template is None else template
        likeness = np.corrcoef(template, maps)[:n_components, n_components:]
        rows, order = linear_sum_assignment(-np.abs(likeness))
        signs = np.where(likeness[rows, order] < 0, -1, 1)[:, None]
        template = template + signs * maps[order]
        unmixing = signs * unmixing[order] @ np.eye(n_components, size)
        separations.append((unmixing, np.linalg.pinv(unmixing)))
    return separations


METHODS = {"tc-gica": dual_regression, "single": single_scans}
