"""The paper's criterion for any number of sources, used when the data prove to be noise-free."""

import numpy as np

from napari_demix.unmixing.cloud import Cloud
from napari_demix.unmixing.faces import Cone

_ROUNDING = 3e-7
_CANDIDATES = 400
_WITNESSES = 4


def exact_cone(cloud: Cloud, near: Cone, apex: np.ndarray, n_known: int) -> Cone | None:
    """Press each face of a cone against the outermost points, by a linear program.

    Noise lets a face touch just n − 1 points. The result stands only if every face runs exactly
    through several more, and not just because the values were clipped at zero.
    """
    from scipy.optimize import linprog

    y = near.demixing @ (cloud.points - apex[:, None])
    # The points have been through float32, and alike spectra magnify its rounding.
    largest = np.abs(cloud.subspace.basis @ cloud.points + cloud.subspace.centre[:, None]).max()
    magnified = np.linalg.norm(near.demixing @ cloud.subspace.projector, 2) * largest
    tolerance = np.clip(_ROUNDING * magnified, 2e-5, 5e-4)
    lengths = np.linalg.norm(y, axis=0)
    bright = lengths > 0.02
    if bright.sum() < _CANDIDATES / 4:
        return None
    directions = y[:, bright] / lengths[bright]
    rows, is_proven = np.eye(len(y)), False
    for face, row in enumerate(rows):
        free = (np.arange(len(y)) >= n_known) & (np.arange(len(y)) != face)
        outer = directions[:, np.argsort(directions[face])[:_CANDIDATES]]
        if free.any():
            tilt = linprog(y[free].mean(axis=1), -outer[free].T, outer[face], bounds=(-1, 1))
            if not tilt.success:
                return None
            row[free] = tilt.x
        heights = row @ y[:, bright]
        on_face = np.abs(heights) < tolerance
        touching = y[:, bright][:, on_face]
        distinct = np.unique(touching.round(3), axis=1).shape[1]
        if heights.min() < -tolerance or distinct < len(y) - 1 + _WITNESSES:
            return None
        if np.linalg.matrix_rank(touching, tol=1e-2) < len(y) - 1:
            return None
        is_proven |= not cloud.clipped[bright][on_face].all()
    if not is_proven or np.linalg.cond(rows) > 1e3:
        return None
    amounts = rows @ y
    absent = (np.abs(amounts) < tolerance).astype(float)
    sigmas = np.full_like(amounts, tolerance)
    return Cone(rows @ near.demixing, apex, np.inf, amounts, sigmas, absent, np.zeros_like(sigmas))
