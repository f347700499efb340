"""The nLCA paper's comparison methods. Each maps (channels, pixels) to spectra."""

import warnings

import numpy as np

from napari_demix.unmixing.sampling import SEED


def fastica(pixels: np.ndarray, n_sources: int) -> np.ndarray:
    """Independent sources, by scikit-learn."""
    from sklearn.decomposition import FastICA

    with warnings.catch_warnings(action="ignore"):
        return FastICA(n_sources, random_state=SEED).fit(pixels.T).mixing_


def nmf(pixels: np.ndarray, n_sources: int) -> np.ndarray:
    """Lee and Seung's factorisation under the Kullback–Leibler loss, by scikit-learn."""
    from sklearn.decomposition import NMF

    model = NMF(
        n_sources, init="nndsvda", solver="mu", beta_loss="kullback-leibler", random_state=SEED
    )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(np.maximum(pixels.T, 0)).components_.T


def nica(pixels: np.ndarray, n_sources: int) -> np.ndarray:
    """Oja and Plumbley's non-negative ICA.

    Whiten without removing the mean, then follow the gradient of the sources' negative energy
    along rotations.
    """
    from scipy.linalg import expm

    variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(pixels)))
    colouring = vectors[:, -n_sources:] * np.sqrt(variances[-n_sources:])
    colouring *= np.where(pixels.mean(axis=1) @ colouring < 0, -1, 1)
    white = np.linalg.pinv(colouring) @ pixels

    def energy(rotation: np.ndarray) -> float:
        return float((np.minimum(rotation @ white, 0) ** 2).mean())

    rotation, rate = np.eye(n_sources), 1.0
    current = energy(rotation)
    for _ in range(300):
        sources = rotation @ white
        gradient = np.minimum(sources, 0) @ sources.T / sources.shape[1]
        step = rate * (gradient.T - gradient)
        if np.abs(step).max() < 1e-7:
            break
        turned = expm(step) @ rotation
        if (trial := energy(turned)) < current:
            rotation, current, rate = turned, trial, 1.5 * rate
        else:
            rate /= 3
    return colouring @ rotation.T


METHODS = {"fastica": fastica, "nica": nica, "nmf": nmf}
