"""The principal components of one scan."""

from dataclasses import dataclass

import numpy as np

MOST_AUTOMATIC = 30


@dataclass(frozen=True)
class Reduction:
    """One scan, weighted by voxel, as ``loadings @ basis``. The basis is large, and kept apart."""

    loadings: np.ndarray
    """(frames, kept), with orthogonal columns."""
    reliability: np.ndarray
    """The share of each kept component's variance that is above the noise."""
    rank: int
    """How many components stand out of the noise."""
    n_free: int
    """The frames, less the nuisance regressors."""
    spectrum: np.ndarray
    """The sum of squares over frames, per voxel, of every principal component."""
    noise_level: float
    """What a component's must exceed to count in ``rank``."""


def reduce_scan(
    series: np.ndarray, n_free: int, n_components: int | None, kept_per_component: int
) -> tuple[Reduction, np.ndarray]:
    """PCA of clean (frames, voxels) series that span at most ``n_free`` dimensions.

    A scan's own artefacts take some of its leading components, so it keeps more than it must.
    """
    n_voxels = series.shape[1]
    variances, vectors = np.linalg.eigh((series @ series.T).astype(float) / n_voxels)
    variances, vectors = variances[::-1][: min(n_free, n_voxels)], vectors[:, ::-1]
    n_real = int((variances > 1e-6 * variances[0]).sum())
    # The hard threshold for unknown noise of Gavish and Donoho (2014).
    aspect = len(variances) / max(len(series), n_voxels)
    level = float(np.polyval([0.56, -0.95, 1.82, 1.43], aspect) ** 2 * np.median(variances))
    rank = int(np.clip((variances > level).sum(), 1, n_real))
    kept = min(kept_per_component * (n_components or min(rank, MOST_AUTOMATIC)), n_real)
    noise = variances[kept:].mean() if kept < len(variances) else 0.5 * variances[-1]
    sizes, vectors = np.sqrt(variances[:kept]), vectors[:, :kept]
    basis = (vectors / sizes).T.astype(np.float32) @ series
    reliability = 1 - noise / variances[:kept]
    return Reduction(vectors * sizes, reliability, rank, n_free, variances, level), basis
