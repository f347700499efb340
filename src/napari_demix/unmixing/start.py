"""A first cone, from the clusters of points that are most surely extreme."""

import numpy as np

from napari_demix.unmixing.cloud import Cloud

_CLUSTER = 20
_SIGMAS = 2.5
_HAZE = 0.05


def extreme_edges(cloud: Cloud, apex: np.ndarray, known: np.ndarray, caution: float) -> np.ndarray:
    """(sources, sources) edges from the apex, as columns, with the known ones first.

    Successive projection picks bright points. Then each edge in turn moves to the points that
    hold the largest share of its source, after allowing for their noise and for background haze.
    That maximises the volume of the cone, and treats dim and bright sources alike. The measured
    noise is scaled by ``caution``.
    """
    subspace, points = cloud.subspace, cloud.points - apex[:, None]
    n_sources, n_known = known.shape
    signal = subspace.basis @ points
    totals = np.abs(signal).sum(axis=0) + 1e-300
    values = signal + (subspace.centre + subspace.basis @ apex)[:, None]
    variances = cloud.noise.variance(values) / cloud.counts
    steady = cloud.counts >= min(16, np.median(cloud.counts))

    edges = known
    white = cloud.whitener @ points[:, steady]
    for _ in range(n_known, n_sources):
        taken = np.linalg.qr(cloud.whitener @ edges)[0]
        novelty = np.linalg.norm(white - taken @ (taken.T @ white), axis=0)
        edges = np.column_stack([edges, points[:, steady][:, novelty.argmax()]])

    for _ in range(4):
        for source in range(n_known, n_sources):
            row = np.linalg.inv(edges)[source]
            amounts = row @ points
            sigma = np.sqrt((row @ subspace.projector) ** 2 @ variances)
            doubt = caution * _SIGMAS * sigma
            shares = (amounts - doubt - _HAZE * np.percentile(amounts[steady], 99.9)) / totals
            shares[amounts <= 0.01] = -np.inf  # the edge itself has 1; these would flatten the cone
            best = np.argpartition(-shares, min(_CLUSTER, len(shares) - 1))[:_CLUSTER]
            best = best[shares[best] >= min(shares.max(), 0.5 * shares.max())]
            edges[:, source] = np.average(points[:, best], axis=1, weights=cloud.counts[best])
    return edges


def channel_cone(cloud: Cloud) -> np.ndarray:
    """The edges of a cone that holds all the data, as if nothing bled into some channels.

    Its faces are where the most distinct channels are at their darkest. It finds the true faces
    from outside where no point is near an edge, so that a start from inside would be upside down.
    """
    basis = cloud.subspace.basis
    signal = basis @ cloud.points
    heights = signal.mean(axis=1) - signal.min(axis=1)
    rows = basis @ np.linalg.inv(cloud.whitener) / (heights + 0.1 * heights.max())[:, None]
    chosen = []
    for _ in range(len(cloud.points)):
        chosen.append(int(np.linalg.norm(rows, axis=1).argmax()))
        direction = rows[chosen[-1]] / np.linalg.norm(rows[chosen[-1]])
        rows = rows - np.outer(rows @ direction, direction)
    return np.linalg.inv(basis[chosen])
