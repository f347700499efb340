"""The tools that a lab could pick instead. Each maps (channels, y, x) to a mixing matrix."""

import warnings
from functools import partial

import numpy as np
from scipy import linalg, ndimage
from sklearn.decomposition import NMF, FastICA


def pixels(image):
    return image.reshape(len(image), -1).astype(np.float32)


def fastica(image, n):
    with warnings.catch_warnings(action="ignore"):
        mixing = FastICA(n, random_state=0).fit(pixels(image).T).mixing_
    return mixing * np.sign(mixing.sum(axis=0))


def kl_nmf(image, n):
    model = NMF(n, init="nndsvda", solver="mu", beta_loss="kullback-leibler", random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(np.maximum(pixels(image).T, 0)).components_.T


def vca(image, n):
    """Vertex component analysis (Nascimento and Bioucas-Dias 2005), in its projective form.

    Only the brighter pixels take part, since the projection blows up the noise of dark ones.
    """
    x = pixels(image).astype(float)
    x = x[:, x.sum(axis=0) > 0.1 * np.percentile(x.sum(axis=0), 99.9)]
    basis = np.linalg.eigh(x @ x.T)[1][:, -n:]
    reduced = basis.T @ x
    projected = reduced / (reduced.mean(axis=1) @ reduced)
    rng, chosen = np.random.default_rng(0), []
    for _ in range(n):
        known = projected[:, chosen] if chosen else np.eye(n)[:, -1:]
        direction = rng.standard_normal(n)
        direction -= known @ np.linalg.pinv(known) @ direction
        chosen.append(int(np.abs(direction @ projected).argmax()))
    return basis @ reduced[:, chosen]


def smoothed_spa(image, n, scaled):
    """Successive projection, which is pivoted QR, on the 5 × 5 means.

    Scaling bright pixels to unit sum favours pure pixels over bright ones, but lets in more noise.
    """
    x = pixels(ndimage.uniform_filter(image.astype(np.float32), (1, 5, 5))).astype(float)
    if scaled:
        x /= np.maximum(x.sum(axis=0), 0.1 * np.percentile(x.sum(axis=0), 99.9))
    return x[:, linalg.qr(x, mode="r", pivoting=True)[1][:n]]


PEERS = {
    "FastICA": fastica,
    "KL-NMF": kl_nmf,
    "VCA": vca,
    "SPA": partial(smoothed_spa, scaled=False),
    "Scaled SPA": partial(smoothed_spa, scaled=True),
}
